#include "daemon/memory/pool.h"

#include "daemon/fail.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

#define MAX_IDLE_BYTES (UINT64_C(1) << 30)

static unsigned bin_of(uint64_t bytes)
{
    return 63 - (unsigned)__builtin_clzll(bytes);
}

static bool is_whole_chunk(const pool_block *block)
{
    return !block->below && !block->above;
}

static void enter_bin(pool *self, pool_block *block)
{
    block->free = true;
    DL_PREPEND(self->bins[bin_of(block->bytes)], block);
    self->idle += is_whole_chunk(block) ? block->bytes : 0;
}

static void leave_bin(pool *self, pool_block *block)
{
    block->free = false;
    DL_DELETE(self->bins[bin_of(block->bytes)], block);
    self->idle -= is_whole_chunk(block) ? block->bytes : 0;
}

/* Records are recycled, so that a batch's scratch memory costs no malloc. */
static pool_block *new_record(pool *self)
{
    pool_block *record = self->spare_records;
    if (!record)
        return malloc(sizeof *record);
    self->spare_records = record->next;
    return record;
}

/* Without a record for the rest, the block just stays larger than it need be. */
static void split(pool *self, pool_block *block, uint64_t bytes)
{
    pool_block *rest = block->bytes > bytes ? new_record(self) : NULL;
    if (!rest)
        return;
    *rest = (pool_block){.address = block->address + bytes,
                         .bytes = block->bytes - bytes,
                         .below = block,
                         .above = block->above};
    if (rest->above)
        rest->above->below = rest;
    block->above = rest;
    block->bytes = bytes;
    enter_bin(self, rest);
}

static void absorb_above(pool *self, pool_block *block)
{
    pool_block *above = block->above;
    block->bytes += above->bytes;
    block->above = above->above;
    if (block->above)
        block->above->below = block;
    LL_PREPEND(self->spare_records, above);
}

static pool_block *take_free_block(pool *self, uint64_t bytes)
{
    for (unsigned bin = bin_of(bytes); bin < POOL_BINS; bin++) {
        pool_block *block;
        DL_FOREACH (self->bins[bin], block) {
            if (block->bytes >= bytes) {
                leave_bin(self, block);
                return block;
            }
        }
    }
    return NULL;
}

static pool_block *take_empty_chunk(pool *self)
{
    for (unsigned bin = POOL_BINS; bin-- > 0;) {
        pool_block *block;
        DL_FOREACH (self->bins[bin], block) {
            if (is_whole_chunk(block)) {
                leave_bin(self, block);
                return block;
            }
        }
    }
    return NULL;
}

static void release_empty_chunks(pool *self, uint64_t keep)
{
    for (;;) {
        pthread_mutex_lock(&self->lock);
        pool_block *chunk = self->idle > keep ? take_empty_chunk(self) : NULL;
        pthread_mutex_unlock(&self->lock);
        if (!chunk)
            return;
        self->dev->ops->release(self->dev, chunk->address, chunk->bytes);
        self->reserved -= chunk->bytes;
        free(chunk);
    }
}

static void trim_to_idle_cap(void *object)
{
    pool *self = object;
    pthread_mutex_lock(&self->lock);
    self->trim_posted = false;
    pthread_mutex_unlock(&self->lock);
    release_empty_chunks(self, self->idle_cap);
}

static void trim_fully(void *object)
{
    release_empty_chunks(object, 0);
}

/* Takes a chunk of at least `bytes`, and up to `wanted` if the cap allows. */
static ck_status grow(pool *self, uint64_t bytes, uint64_t wanted, pool_block **out, ck_error *err)
{
    uint64_t reserved = self->reserved, chunk_bytes = 0;
    do {
        chunk_bytes = MIN(wanted, (self->cap - reserved) / POOL_ALIGNMENT * POOL_ALIGNMENT);
        if (chunk_bytes < bytes)
            return ck_fail(err, CK_ERR_NO_MEMORY,
                           "no room for %" PRIu64 " bytes on the device: the pool cap is %" PRIu64
                           ", and %" PRIu64 " are in use in chunks of %" PRIu64 " in all",
                           bytes, self->cap, (uint64_t)self->used, reserved);
    } while (!atomic_compare_exchange_weak(&self->reserved, &reserved, reserved + chunk_bytes));

    pool_block *chunk = calloc(1, sizeof *chunk);
    const ck_status status =
        chunk ? self->dev->ops->allocate(self->dev, chunk_bytes, &chunk->address, err)
              : fail_no_host_memory(err);
    if (status != CK_OK) {
        self->reserved -= chunk_bytes;
        free(chunk);
        return status;
    }
    chunk->bytes = chunk_bytes;
    *out = chunk;
    return CK_OK;
}

static ck_status take(pool *self, uint64_t bytes, uint64_t chunk_bytes, pool_block **out,
                      ck_error *err)
{
    pthread_mutex_lock(&self->lock);
    pool_block *block = take_free_block(self, bytes);
    if (!block) {
        self->growing++;
        pthread_mutex_unlock(&self->lock); /* the backend may be slow */
        const ck_status status = grow(self, bytes, chunk_bytes, &block, err);
        pthread_mutex_lock(&self->lock);
        self->growing--;
        pthread_cond_broadcast(&self->grown);
        /* Another thread's chunk may have taken the rest of the cap, and have room to spare. */
        while (!block && !(block = take_free_block(self, bytes)) && self->growing > 0)
            pthread_cond_wait(&self->grown, &self->lock);
        if (!block) {
            pthread_mutex_unlock(&self->lock);
            return status;
        }
    }
    split(self, block, bytes);
    self->used += block->bytes;
    pthread_mutex_unlock(&self->lock);
    *out = block;
    return CK_OK;
}

ck_status pool_check_size(const pool *self, uint64_t bytes, ck_error *err)
{
    if (bytes > self->cap)
        return ck_fail(err, CK_ERR_NO_MEMORY,
                       "no room for %" PRIu64 " bytes on the device: the pool cap is %" PRIu64,
                       bytes, self->cap);
    return CK_OK;
}

uint64_t pool_rounded(uint64_t bytes)
{
    return roundup(MAX(bytes, 1), POOL_ALIGNMENT);
}

ck_status pool_allocate(pool *self, uint64_t bytes, pool_block **out, ck_error *err)
{
    CK_TRY(pool_check_size(self, bytes, err));
    bytes = pool_rounded(bytes);
    do {
        if (take(self, bytes, MAX(bytes, POOL_CHUNK_BYTES), out, NULL) == CK_OK)
            return CK_OK;
        reaper_job trim = {.work = trim_fully, .object = self};
        reaper_post(self->reaper, &trim);
        reaper_flush(self->reaper);
        const ck_status status = take(self, bytes, bytes, out, err);
        if (status != CK_ERR_NO_MEMORY)
            return status;
    } while (self->make_room && self->make_room(self->owner, bytes));
    return CK_ERR_NO_MEMORY;
}

void pool_free(pool *self, pool_block *block)
{
    pthread_mutex_lock(&self->lock);
    self->used -= block->bytes;
    if (block->above && block->above->free) {
        leave_bin(self, block->above);
        absorb_above(self, block);
    }
    if (block->below && block->below->free) {
        block = block->below;
        leave_bin(self, block);
        absorb_above(self, block);
    }
    enter_bin(self, block);
    const bool trim = self->idle > self->idle_cap && !self->trim_posted;
    self->trim_posted |= trim;
    pthread_mutex_unlock(&self->lock);
    if (trim)
        reaper_post(self->reaper, &self->trim);
}

void pool_init(pool *self, device *dev, reaper *releases, uint64_t cap)
{
    *self = (pool){.dev = dev,
                   .reaper = releases,
                   .cap = MIN(cap, INT64_MAX), /* so that rounding a size up cannot wrap */
                   .idle_cap = MIN(MAX(cap / 8, POOL_CHUNK_BYTES), MAX_IDLE_BYTES),
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .grown = PTHREAD_COND_INITIALIZER,
                   .trim = {.work = trim_to_idle_cap, .object = self}};
}

void pool_destroy(pool *self)
{
    release_empty_chunks(self, 0);
    pool_block *record, *next;
    LL_FOREACH_SAFE (self->spare_records, record, next)
        free(record);
}
