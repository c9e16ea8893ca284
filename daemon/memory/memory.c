#include "daemon/memory/memory.h"

#include "daemon/memory/residency.h"
#include "proto/error.h"

#include <sys/param.h>
#include <unistd.h>

#define SETTLE_NAP_US 50 /* napping spares the device's thread a signal for every batch */

static bool make_room(void *self, uint64_t bytes)
{
    return residency_make_room(self, bytes);
}

ck_status memory_open(memory *self, device *dev, uint64_t pool_cap, ck_error *err)
{
    *self = (memory){.dev = dev,
                     .constants_lock = PTHREAD_MUTEX_INITIALIZER,
                     .constant_settled = PTHREAD_COND_INITIALIZER,
                     .residents_lock = PTHREAD_MUTEX_INITIALIZER,
                     .residents_changed = PTHREAD_COND_INITIALIZER};
    pool_init(&self->pool, dev, &self->reaper, pool_cap ? pool_cap : dev->memory_total / 10 * 9);
    self->pool.make_room = make_room;
    self->pool.owner = self;
    CK_TRY(reaper_start(&self->reaper, "ckd-reaper", err));
    const ck_status status = reaper_start(&self->porter, "ckd-porter", err);
    if (status != CK_OK)
        reaper_stop(&self->reaper);
    return status;
}

void memory_close(memory *self)
{
    reaper_stop(&self->porter);
    reaper_stop(&self->reaper);
    pool_destroy(&self->pool);
}

void memory_settle(memory *self)
{
    const uint64_t begun = self->batches_begun;
    while (self->batches_retired < MIN(begun, self->batches_begun))
        usleep(SETTLE_NAP_US);
    reaper_flush(&self->reaper);
}

ck_status memory_allocate(memory *self, uint64_t bytes, pool_block **out, ck_error *err)
{
    CK_TRY(pool_check_size(&self->pool, bytes, err));
    if (pool_allocate(&self->pool, bytes, out, NULL) == CK_OK)
        return CK_OK;
    memory_settle(self);
    return pool_allocate(&self->pool, bytes, out, err);
}

ck_status memory_charge(memory *self, quota_account *account, const quota_claim *wanted,
                        quota_charge **out, ck_error *err)
{
    if (quota_take(account, wanted, out, NULL) == CK_OK)
        return CK_OK;
    memory_settle(self);
    return quota_take(account, wanted, out, err);
}
