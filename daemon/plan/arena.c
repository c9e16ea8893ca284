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

static bool serves(const arena_block *block, const arena_tenant *tenant, arena_use use)
{
    return block->planner == tenant->planner && block->use == use &&
           quota_same_user(quota_payer(block->charge), tenant->account);
}

static ck_status fill(arena_block *block, const arena_tenant *tenant, uint64_t bytes, ck_error *err)
{
    pool *from = tenant->set->pool;
    const quota_claim claim = {{[QUOTA_DEVICE] = pool_rounded(bytes)}, from, QUOTA_USER_PAYS};
    CK_TRY(quota_take(tenant->account, &claim, &block->charge, err));
    const ck_status status = pool_allocate(from, bytes, &block->memory, err);
    if (status != CK_OK)
        quota_release(block->charge);
    return status;
}

static void vacate(arena_set *self, const arena_block *block)
{
    pool_free(self->pool, block->memory);
    quota_release(block->charge);
}

ck_status arena_acquire(const arena_tenant *tenant, arena_use use, uint64_t bytes,
                        arena_block **out, ck_error *err)
{
    arena_set *self = tenant->set;
    pthread_mutex_lock(&self->lock);
    arena_block *newest = self->blocks;
    while (newest && !serves(newest, tenant, use))
        newest = newest->next;
    const uint64_t before = newest ? newest->memory->bytes : 0;
    *out = newest && before >= bytes ? newest : NULL;
    if (*out)
        newest->references++;
    pthread_mutex_unlock(&self->lock);
    if (*out)
        return CK_OK;

    /* Outgrown blocks stay while older plans use them. Doubling bounds their sum. */
    arena_block made = {NULL, tenant->planner, use, 1};
    if (fill(&made, tenant, MAX(bytes, MIN(2 * before, arena_limit(self))), NULL) != CK_OK)
        CK_TRY(fill(&made, tenant, bytes, err));
    *out = malloc(sizeof **out);
    if (!*out) {
        vacate(self, &made);
        return fail_no_host_memory(err);
    }
    **out = made;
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
        vacate(self, block);
        free(block);
    }
}
