/* A device's memory, taken from its backend in chunks and handed out in blocks. Any thread may use
 * a pool, except that the reaper's only frees. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/memory/reaper.h"

#define POOL_ALIGNMENT 256
/* Unless a block needs more, or the cap is nearer. */
#define POOL_CHUNK_BYTES (UINT64_C(64) << 20)
#define POOL_BINS 64

typedef struct pool_block {
    uint64_t address, bytes;
    bool free;
    struct pool_block *below, *above; /* its neighbours in the chunk */
    struct pool_block *prev, *next;   /* in a bin while free; otherwise the holder's to use */
} pool_block;

typedef struct pool {
    device *dev;
    reaper *reaper;
    uint64_t cap;
    uint64_t idle_cap; /* the most that empty chunks may hold */
    _Atomic uint64_t reserved, used;
    /* Asked to free a block when `bytes` do not fit; false if it cannot help. May be NULL. */
    bool (*make_room)(void *owner, uint64_t bytes);
    void *owner;

    pthread_mutex_t lock;
    pool_block *bins[POOL_BINS]; /* free blocks, by the logarithm of their size */
    pool_block *spare_records;
    uint64_t idle;
    unsigned growing; /* threads that are asking the backend for a chunk */
    pthread_cond_t grown;
    reaper_job trim;
    bool trim_posted;
} pool;

void pool_init(pool *self, device *dev, reaper *releases, uint64_t cap);

/* Requires that every block is free, and that the reaper has nothing left to do. */
void pool_destroy(pool *self);

/* The block's contents are undefined. Before it fails, it waits for pending releases, gives
 * empty chunks back, and asks for room. */
ck_status pool_allocate(pool *self, uint64_t bytes, pool_block **out, ck_error *err);

/* Never waits for the device. */
void pool_free(pool *self, pool_block *block);

/* Refuses a size that even an empty pool could not hold. */
ck_status pool_check_size(const pool *self, uint64_t bytes, ck_error *err);

/* The size of the block for a size that has passed that check. */
uint64_t pool_rounded(uint64_t bytes);
