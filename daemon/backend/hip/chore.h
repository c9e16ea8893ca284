/* The backend's own work on a GPU: checking a kernel, or tuning. It is on record while it runs, so
 * that its faults count against it and not against a client's program. */
#pragma once

#include "daemon/backend/hip/gpu.h"
#include "daemon/fault/quarantine.h"

suspect chore_suspect(const void *key, size_t bytes);

/* `post` is VITALS_CHECK or VITALS_TUNING. */
void chore_begin(const gpu *on, int post, suspect who, uint64_t allowance_ns);
void chore_end(const gpu *on, int post);

/* After a failure, so that the next run does not find the device lost and take the blame. */
void chore_exit_if_lost(const gpu *on, driver_stream *stream);
