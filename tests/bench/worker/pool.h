/* A large device buffer that hands out operands in a circle, so that none is still in a cache when
 * its turn comes again. Start from all zeros. */
#pragma once

#include "tests/bench/worker/side.h"

#define POOL_ALIGNMENT 256

typedef struct pool {
    uint64_t buffer;
    char *mirror; /* what an input pool holds */
    size_t capacity, circle, cursor;
} pool;

/* Makes the circle `bytes` long. If the pool must grow it gets a new buffer, full of random
 * elements of `type` unless that is 0. */
ck_status pool_reserve(pool *ring, ck_type type, size_t bytes, ck_error *error);

/* The next `bytes`, which must fit the circle. At least half of the circle passes between two uses
 * of a place. */
place pool_take(pool *ring, size_t bytes);

/* Host memory. It exits if there is none. */
void *pool_allocate(size_t bytes);
