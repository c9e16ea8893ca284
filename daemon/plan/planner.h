/* Turns checked runs into a batch for a backend. For one thread. */
#pragma once

#include "daemon/plan/draft.h"
#include "daemon/plan/run.h"

typedef struct planner {
    draft draft; /* the latest plan */
    completion completions[BATCH_MAX_RUNS];
} planner;

void planner_init(planner *self, pool *scratch_pool);
void planner_destroy(planner *self);

/* Plans one run, or several of one program and row class that do not conflict. The plan borrows
 * from the runs, and lasts until the next. Whatever the outcome, take its scratch memory. */
ck_status planner_plan(planner *self, run *const *runs, uint32_t count, ck_error *err);
