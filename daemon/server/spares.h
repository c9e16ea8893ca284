/* Sessions made ahead of time, so that a new client waits for no pinning. For the loop's thread. */
#pragma once

#include "daemon/sched/session.h"

#include <uv.h>

typedef struct spares {
    memory *home;
    session *ready;
    size_t count;
    uv_timer_t timer;
    uv_work_t work;
    session *made; /* by the work */
    bool refilling, stopped;
} spares;

/* Makes the first ones before it returns. */
ck_status spares_start(spares *self, uv_loop_t *loop, memory *home, ck_error *err);

/* NULL if none is ready. */
session *spares_take(spares *self);

/* Stop first, even after a failed start, and destroy once the loop has ended. */
void spares_stop(spares *self);
void spares_destroy(spares *self);
