/* Device memory at addresses that replayed launches can count on. A planner's batches run one after
 * another, so all of one user's programs share it. A block lasts while anything refers to it. */
#pragma once

#include "daemon/memory/quota.h"

/* Each tenant has one block for intermediate tensors, and another for the backend's scratch. */
typedef enum arena_use { ARENA_VALUES, ARENA_SCRATCH } arena_use;

typedef struct arena_set {
    pool *pool;
    pthread_mutex_t lock;
    struct arena_block *blocks;
} arena_set;

typedef struct arena_tenant {
    arena_set *set;
    const void *planner;
    quota_account *account; /* borrowed; its user pays */
} arena_tenant;

typedef struct arena_block {
    struct arena_block *next;
    const void *planner;
    arena_use use;
    uint64_t references;
    pool_block *memory;
    quota_charge *charge;
} arena_block;

void arena_init(arena_set *self, pool *from);

/* More than this is borrowed for each batch instead, so that idle programs hold little. */
uint64_t arena_limit(const arena_set *self);

/* Gives a reference to a block of at least `bytes`. */
ck_status arena_acquire(const arena_tenant *tenant, arena_use use, uint64_t bytes,
                        arena_block **out, ck_error *err);

/* Any thread may call it, once no batch uses the reference. NULL is allowed. */
void arena_release(arena_set *self, arena_block *block);
