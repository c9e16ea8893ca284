#include "daemon/memory/residency.h"

#include "daemon/fail.h"
#include "daemon/memory/constant.h"
#include "proto/memfd.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

#define UPLOAD_BYTES (UINT64_C(8) << 20) /* an upload has a cost for each call */

/* The functions down to the next such comment need the lock. */

static void pin_all(constant_list wanted)
{
    for (size_t i = 0; i < wanted.count; i++)
        wanted.items[i]->stay.pins++;
}

static void evict(memory *home, buffer *idle)
{
    DL_DELETE2(home->residents, idle, stay.prev, stay.next);
    pool_free(&home->pool, idle->block);
    idle->block = NULL;
}

/* The least recently used of those that may go, unless all of them together are too small. */
static buffer *choose_victim(memory *home, uint64_t bytes, bool even_pinned)
{
    buffer *each, *oldest = NULL;
    uint64_t room = home->pool.cap - home->pool.used;
    DL_FOREACH2 (home->residents, each, stay.next) {
        if (each->stay.is_fetched || (each->stay.pins > 0 && !even_pinned))
            continue;
        room += each->block->bytes;
        if (!oldest || each->stay.last_use < oldest->stay.last_use)
            oldest = each;
    }
    return room >= bytes ? oldest : NULL;
}

/* Stops new runs from pinning a constant, waits for the others, and evicts it. */
static bool displace_one(memory *home, uint64_t bytes)
{
    buffer *victim = choose_victim(home, bytes, true);
    if (!victim)
        return false;
    const bool alive = reaper_retain_if_alive(&victim->references);
    victim->stay.is_leaving = true;
    while (victim->stay.pins > 0)
        pthread_cond_wait(&home->residents_changed, &home->residents_lock);
    victim->stay.is_leaving = false;
    if (victim->block)
        evict(home, victim);
    if (alive)
        buffer_release(victim);
    return true;
}

/* The rest take it themselves. */

bool residency_try_pin(constant_list wanted, bool insists)
{
    if (wanted.count == 0)
        return true;
    memory *home = wanted.items[0]->home;
    bool present = true;
    pthread_mutex_lock(&home->residents_lock);
    for (size_t i = 0; i < wanted.count && present; i++)
        present = wanted.items[i]->block && (insists || !wanted.items[i]->stay.is_leaving);
    if (present)
        pin_all(wanted);
    pthread_mutex_unlock(&home->residents_lock);
    return present;
}

void residency_unpin(constant_list pinned)
{
    if (pinned.count == 0)
        return;
    memory *home = pinned.items[0]->home;
    pthread_mutex_lock(&home->residents_lock);
    const uint64_t now = ++home->residency_clock;
    for (size_t i = 0; i < pinned.count; i++) {
        buffer_stay *stay = &pinned.items[i]->stay;
        stay->last_use = now;
        if (--stay->pins == 0 && stay->is_leaving)
            pthread_cond_broadcast(&home->residents_changed);
    }
    pthread_mutex_unlock(&home->residents_lock);
}

bool residency_make_room(memory *home, uint64_t bytes)
{
    pthread_mutex_lock(&home->residents_lock);
    buffer *victim = choose_victim(home, bytes, false);
    if (victim)
        evict(home, victim);
    pthread_mutex_unlock(&home->residents_lock);
    return victim != NULL;
}

void residency_forget(buffer *gone)
{
    pthread_mutex_lock(&gone->home->residents_lock);
    if (gone->block)
        evict(gone->home, gone);
    pthread_mutex_unlock(&gone->home->residents_lock);
}

static ck_status upload(const buffer *absent, uint64_t address, ck_error *err)
{
    device *dev = absent->home->dev;
    char *piece = malloc(MIN(UPLOAD_BYTES, absent->bytes) + 1);
    ck_status status = piece ? CK_OK : fail_no_host_memory(err);
    for (uint64_t at = 0; at < absent->bytes && status == CK_OK; at += UPLOAD_BYTES) {
        const uint64_t length = MIN(UPLOAD_BYTES, absent->bytes - at);
        status = memfd_read(constant_file(absent), at, piece, length, err);
        if (status == CK_OK)
            status = dev->ops->upload(dev, address + at, piece, length, err);
    }
    free(piece);
    return status;
}

static ck_status allocate(memory *home, uint64_t bytes, bool waits, pool_block **out, ck_error *err)
{
    if (!waits)
        return pool_allocate(&home->pool, bytes, out, err);
    for (;;) {
        const ck_status status = memory_allocate(home, bytes, out, err);
        if (status != CK_ERR_NO_MEMORY)
            return status;
        pthread_mutex_lock(&home->residents_lock);
        const bool displaced = displace_one(home, bytes);
        pthread_mutex_unlock(&home->residents_lock);
        if (!displaced)
            return status;
    }
}

/* One who does not wait leaves a constant to whoever is loading it: that may be the porter, who may
 * be waiting for the caller's pins. */
static ck_status load(buffer *pinned, bool waits, ck_error *err)
{
    memory *home = pinned->home;
    pthread_mutex_lock(&home->residents_lock);
    while (waits && pinned->stay.is_loading)
        pthread_cond_wait(&home->residents_changed, &home->residents_lock);
    const bool loads = !pinned->block && !pinned->stay.is_loading;
    pinned->stay.is_loading |= loads;
    pthread_mutex_unlock(&home->residents_lock);
    if (!loads)
        return CK_OK;

    pool_block *block = NULL;
    ck_status status = allocate(home, pinned->bytes, waits, &block, err);
    if (status == CK_OK && (status = upload(pinned, block->address, err)) != CK_OK)
        pool_free(&home->pool, block);

    pthread_mutex_lock(&home->residents_lock);
    if (status == CK_OK) {
        pinned->block = block;
        DL_APPEND2(home->residents, pinned, stay.prev, stay.next);
    }
    pinned->stay.is_loading = false;
    pthread_cond_broadcast(&home->residents_changed);
    pthread_mutex_unlock(&home->residents_lock);
    return status;
}

static void mark_fetched(constant_list wanted, bool fetched)
{
    for (size_t i = 0; i < wanted.count; i++)
        wanted.items[i]->stay.is_fetched = fetched;
}

/* Leaves all of them pinned, whatever the outcome. */
static ck_status load_all(constant_list wanted, bool waits, ck_error *err)
{
    if (wanted.count == 0)
        return CK_OK;
    pthread_mutex_t *lock = &wanted.items[0]->home->residents_lock;
    pthread_mutex_lock(lock);
    pin_all(wanted);
    if (waits)
        mark_fetched(wanted, true);
    pthread_mutex_unlock(lock);

    ck_status status = CK_OK;
    for (size_t i = 0; i < wanted.count && status == CK_OK; i++)
        status = load(wanted.items[i], waits, err);

    pthread_mutex_lock(lock);
    if (waits)
        mark_fetched(wanted, false);
    pthread_mutex_unlock(lock);
    return status;
}

ck_status residency_fetch(constant_list wanted, ck_error *err)
{
    const ck_status status = load_all(wanted, true, err);
    if (status != CK_OK) {
        error_prefix(err, "loading the run's constants");
        residency_unpin(wanted);
    }
    return status;
}

void residency_prefetch(constant_list wanted)
{
    (void)load_all(wanted, false, NULL); /* the first run tries again, and reports */
    residency_unpin(wanted);
}
