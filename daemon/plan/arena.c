#include "daemon/plan/arena.h"

#include "daemon/fail.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

#define SHARE_OF_POOL 64

void arena_init(arena_set *self, pool *from)
{
    *self = (arena_set){from, PTHREAD_MUTEX_INITIALIZER};
}

uint64_t arena_limit(const arena_set *self)
{
    return self->pool->cap / SHARE_OF_POOL;
}

ck_status arena_acquire(arena_set *self, const void *planner, arena_use use, uint64_t bytes,
                        arena_block **out, ck_error *err)
{
    pthread_mutex_lock(&self->lock);
    arena_block *newest = self->blocks;
    while (newest && (newest->planner != planner || newest->use != use))
        newest = newest->next;
    const uint64_t before = newest ? newest->memory->bytes : 0;
    *out = newest && before >= bytes ? newest : NULL;
    if (*out)
        newest->references++;
    pthread_mutex_unlock(&self->lock);
    if (*out)
        return CK_OK;

    /* Outgrown blocks stay while older plans use them. Doubling bounds their sum. */
    pool_block *taken = NULL;
    if (pool_allocate(self->pool, MAX(bytes, MIN(2 * before, arena_limit(self))), &taken, NULL) !=
        CK_OK)
        CK_TRY(pool_allocate(self->pool, bytes, &taken, err));
    *out = malloc(sizeof **out);
    if (!*out) {
        pool_free(self->pool, taken);
        return fail_no_host_memory(err);
    }
    **out = (arena_block){NULL, planner, use, 1, taken};
    pthread_mutex_lock(&self->lock);
    LL_PREPEND(self->blocks, *out);
    pthread_mutex_unlock(&self->lock);
    return CK_OK;
}

void arena_release(arena_set *self, arena_block *block)
{
    if (!block)
        return;
    pthread_mutex_lock(&self->lock);
    const bool is_last = --block->references == 0;
    if (is_last)
        LL_DELETE(self->blocks, block);
    pthread_mutex_unlock(&self->lock);
    if (is_last) {
        pool_free(self->pool, block->memory);
        free(block);
    }
}
