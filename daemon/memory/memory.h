/* All the memory that one device's clients use. */
#pragma once

#include "daemon/memory/pool.h"
#include "daemon/memory/quota.h"

typedef struct memory {
    device *dev;
    reaper reaper;
    reaper porter; /* brings constants to the device for runs that wait for them */
    pool pool;
    _Atomic uint64_t shared_bytes, constant_bytes, constant_saved; /* as in ck_device_info */
    /* Stored by the device's thread. A launch that fails is taken back off the first. */
    _Atomic uint64_t batches_begun, batches_retired;

    pthread_mutex_t constants_lock;
    pthread_cond_t constant_settled;
    struct constant *arriving; /* in order */
    void *stored;              /* a tsearch() tree of constants */

    pthread_mutex_t residents_lock;
    pthread_cond_t residents_changed;
    struct buffer *residents; /* the constants that are on the device */
    uint64_t residency_clock;
} memory;

/* A `pool_cap` of 0 means nine tenths of the device. */
ck_status memory_open(memory *self, device *dev, uint64_t pool_cap, ck_error *err);

/* Requires that every buffer has been released. */
void memory_close(memory *self);

/* A client sees its run finish before the daemon has let go of the run's memory. This waits until
 * the batches begun so far have done so, and their releases too. Not for the device's thread. */
void memory_settle(memory *self);

/* As pool_allocate(), but it settles before it fails. */
ck_status memory_allocate(memory *self, uint64_t bytes, pool_block **out, ck_error *err);

/* As quota_take(), but it settles before it fails. */
ck_status memory_charge(memory *self, quota_account *account, const quota_claim *wanted,
                        quota_charge **out, ck_error *err);
