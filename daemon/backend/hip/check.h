/* Runs a newly compiled kernel on scratch data and compares it with the cpu backend, so that a GPU
 * or a compiler that we have never seen cannot be silently wrong. */
#pragma once

#include "daemon/backend/hip/queue.h"

#define CHECK_SCRATCH_BYTES (16u << 20)

/* `scratch` is device memory of CHECK_SCRATCH_BYTES. */
ck_status check_kernel(queue *launches, uint64_t scratch, const kernel *code, ck_error *err);
