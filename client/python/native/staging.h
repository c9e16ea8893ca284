/* Shared buffers through which ordinary arrays pass. They are kept between calls, because a new
 * one must be zeroed or pinned, which costs more than the copy. */
#pragma once

#include "client/python/native/module.h"

#define STAGING_KEPT 144 /* for the 128 calls that asyncio may have in flight, and some threads */

typedef struct staging {
    ck_buffer buffer;
    char *memory;
    uint64_t bytes;
    ck_ticket abandoned; /* an interrupted call's run, which may still be using it */
} staging;

typedef struct staging_pool {
    staging idle[STAGING_KEPT]; /* least recently used first */
    unsigned count;
} staging_pool;

bool staging_take(staging_pool *pool, ck_client *client, uint64_t bytes, staging *out);
void staging_give_back(staging_pool *pool, ck_client *client, const staging *used);
void staging_clear(staging_pool *pool, ck_client *client);
