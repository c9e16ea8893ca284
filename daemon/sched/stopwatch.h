/* Deals out one run's plan in slices that time its steps. Each step is tried alone, then many times
 * back to back, and last done in earnest. For the device's thread. */
#pragma once

#include "daemon/plan/run.h"

typedef struct stopwatch stopwatch;

/* `work` is the run's plan, and will hold each slice. */
ck_status stopwatch_create(const run *job, batch *work, pool *spare, stopwatch **out,
                           ck_error *err);

/* Requires that no slice is in flight. NULL is allowed. */
void stopwatch_free(stopwatch *self);

/* Makes the batch the next slice, and returns how long it should take. The one before has landed,
 * and took `last_ns`. The last is empty: it has the completion, and the client's peer has the
 * explanation by then. */
uint64_t stopwatch_next(stopwatch *self, uint64_t last_ns);

bool stopwatch_is_done(const stopwatch *self);
