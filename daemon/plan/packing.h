/* A layout's fixed stores and tasks for one bucket of sizes: their addresses, and their steps. */
#pragma once

#include "daemon/plan/arena.h"
#include "daemon/plan/draft.h"
#include "daemon/plan/layout.h"

/* For each of a layout's spaces, its product summed over the runs and rounded up. */
typedef struct bucket {
    int64_t totals[LAYOUT_MAX_SPACES];
} bucket;

bucket bucket_of(const layout *plan, run *const *runs, uint32_t count);

/* Fixed tasks that follow one another. */
typedef struct stretch {
    routine routine; /* first, so that its `borrow` can find the rest */
    struct packing *owner;
    uint32_t first_step, end_task;
} stretch;

typedef struct packing {
    bucket bucket;
    uint64_t *offsets; /* of each fixed store, from `address` */
    uint64_t address, bytes;

    /* The rest is for a packing that is kept. */
    arena_tenant owner;
    arena_block *values;
    struct routine_loan *loans;
    draft steps;
    stretch *stretches;
    uint32_t stretch_count;
} packing;

/* Finds offsets, sharing memory between stores whose lives do not overlap. Whatever the outcome,
 * release *out with packing_destroy(). */
ck_status packing_make(const layout *plan, const bucket *sizes, packing *out, ck_error *err);

/* Gives it an address in the arena, and turns each stretch into a routine. If it is too large
 * for the arena, it is not kept, and can only be destroyed. */
ck_status packing_keep(packing *self, const layout *plan, const arena_tenant *owner, bool *is_kept,
                       ck_error *err);

/* Adds the steps of one fixed task. */
ck_status packing_lower(const packing *self, const layout *plan, const task *fixed, draft *to,
                        ck_error *err);

/* Any thread may call it, once no batch uses the packing. */
void packing_destroy(packing *self);
