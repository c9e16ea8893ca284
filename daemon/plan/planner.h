/* Turns checked runs into a batch for a backend. For one thread. */
#pragma once

#include "daemon/plan/run.h"

typedef struct planner {
    batch work; /* the latest plan; first, so that `borrow` can find the rest */
    pool *pool;
    pool_block *scratch; /* what that plan and its backend have borrowed */

    /* These grow to fit the largest plan so far, so that planning costs no malloc. */
    size_t capacity;
    step *steps;
    view *views;
    struct tenancy *tenancies;
    size_t tenancy_count;

    ir_op copies[RING_MAX_TENSORS]; /* of staged outputs */
    size_t copy_count;
    completion completions[BATCH_MAX_RUNS];
} planner;

void planner_init(planner *self, pool *scratch_pool);
void planner_destroy(planner *self);

/* Plans one run, or several of one program that batches by rows and that do not conflict. The plan
 * borrows from the runs, and lasts until the next. Whatever the outcome, take its scratch memory.
 */
ck_status planner_plan(planner *self, run *const *runs, uint32_t count, ck_error *err);

/* Hands over the blocks borrowed so far. Give them back once the batch has left the device. */
pool_block *planner_take_scratch(planner *self);
void planner_free_scratch(planner *self, pool_block *scratch);
