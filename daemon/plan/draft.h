/* A batch while it is planned: its steps, what they point to, and its scratch memory. It grows to
 * fit the largest plan so far, so that planning costs no malloc. For one thread. */
#pragma once

#include "daemon/memory/pool.h"

#define DRAFT_MAX_STEPS (1u << 17)

typedef struct draft {
    batch work; /* first, so that `borrow` can find the rest */
    pool *pool;
    pool_block *scratch; /* what the plan and its backend have borrowed */
    uint32_t op_number;  /* of the op that is being planned, from 1 */

    step *steps;
    uint32_t step_capacity;
    struct slab *slabs; /* newest first */
    size_t slab_used;
    struct tenancy *tenancies;
} draft;

void draft_init(draft *self, pool *scratch_pool);
void draft_destroy(draft *self);

/* Drops the last plan, whose scratch memory must have been taken. */
void draft_restart(draft *self);

/* Uninitialised host memory that lasts until the next restart. NULL if memory ran out. */
void *draft_allocate(draft *self, size_t bytes);

ck_status draft_add(draft *self, const step *added, ck_error *err);

/* Both views must last as long as the plan. */
ck_status draft_add_copy(draft *self, const view *from, const view *to, ck_error *err);

/* Scratch memory from the current op until op number `last_use`: that of a value which no op needs
 * any more, if one is large enough. */
ck_status draft_place(draft *self, uint64_t bytes, uint32_t last_use, uint64_t *address,
                      ck_error *err);

/* Hands over the blocks borrowed so far. Give them back once the batch has left the device. */
pool_block *draft_take_scratch(draft *self);
void draft_free_scratch(draft *self, pool_block *scratch);
