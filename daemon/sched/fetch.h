/* Brings a run's constants to the device, on the porter's thread, while other runs go ahead. */
#pragma once

#include "daemon/plan/run.h"

typedef struct fetch {
    ck_ticket ticket;
    _Atomic bool is_done;
    ck_error outcome; /* once it is. After CK_OK the constants stay until the fetch is freed. */

    reaper_job job;
    size_t count;
    buffer *constants[];
} fetch;

/* It does not depend on the run afterwards. NULL if memory ran out. */
fetch *fetch_start(const run *waiting);

/* Requires that it is done. */
void fetch_free(fetch *self);
