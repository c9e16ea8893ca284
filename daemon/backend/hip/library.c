#include "daemon/backend/hip/library.h"

#include "daemon/backend/hip/check.h"
#include "daemon/backend/hip/family.h"
#include "daemon/backend/hip/source.h"
#include "daemon/fail.h"
#include "daemon/log.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>
#define HASH_FUNCTION(key, bytes, hash) ((hash) = (unsigned)XXH3_64bits(key, bytes))
#include <uthash.h>
#include <utlist.h>

#define MAX_BUILDERS 4
#define MAX_PENDING 256     /* clients can ask for new maps far faster than they compile */
#define BUILDER_NICENESS 10 /* which compilers inherit */
#define IN_USE_FOREVER UINT64_MAX

typedef enum entry_state { ABSENT, PENDING, LOADED, FAILED } entry_state;

/* Entries outlive their code, since their names are lent out. */
typedef struct entry {
    kernel code;
    entry_state state;
    uint64_t last_batch;
    unsigned pins;
    ck_error *failure;
    struct entry *next_wanted;
    UT_hash_handle hh;
} entry;

struct library {
    check_room room; /* first, so that `lend` can find the rest */
    const gpu *gpu;
    const _Atomic uint64_t *finished;
    cache *cache;

    pthread_mutex_t check_lock;
    kernel lent[FAMILY_MAX_GENERAL + 1]; /* to the check in progress, and not checked themselves */
    size_t lent_count;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    entry *entries, *wanted;
    uint64_t pending, loaded;
    bool closing;

    pthread_t builders[MAX_BUILDERS];
    size_t builder_count;
};

/* Only code that passed its check on such a device is stored, so the key names the device too. */
static XXH128_hash_t cache_key(const gpu *on, const char *source)
{
    char context[1024];
    const int length =
        snprintf(context, sizeof context, "%s\n%s\n%s\n%s\n%s", CKD_VERSION, on->properties.target,
                 on->properties.name, on->vendor.driver_version, on->vendor.compiler_version);
    return XXH3_128bits_withSeed(source, strlen(source), XXH3_64bits(context, (size_t)length));
}

static ck_status load(library *kernels, kernel *code, const void *object, size_t bytes,
                      bool checked, ck_error *err)
{
    const driver *calls = kernels->gpu->vendor.driver;
    CK_TRY(gpu_use(kernels->gpu, err));
    CK_TRY(calls->load(object, bytes, code->name, (uint32_t)code->spec.lds_bytes, &code->module,
                       &code->function, err));
    if (checked)
        return CK_OK;
    pthread_mutex_lock(&kernels->check_lock);
    const ck_status status = check_kernel(&kernels->room, code, err);
    while (kernels->lent_count > 0)
        calls->unload(kernels->lent[--kernels->lent_count].module);
    pthread_mutex_unlock(&kernels->check_lock);
    if (status != CK_OK)
        calls->unload(code->module);
    return status;
}

static ck_status build(library *kernels, kernel *code, bool checks, ck_error *err)
{
    const gpu *on = kernels->gpu;
    char *source = source_generate(&code->spec);
    if (!source)
        return fail_no_host_memory(err);
    const XXH128_hash_t key = cache_key(on, source);
    void *object;
    size_t bytes;
    const bool cached = cache_get(kernels->cache, key, &object, &bytes);
    ck_status status =
        cached ? CK_OK
               : platform_compile(&on->vendor, on->properties.target, source, &object, &bytes, err);
    if (status == CK_OK)
        status = load(kernels, code, object, bytes, cached || !checks, err);
    if (status == CK_OK && !cached && checks)
        cache_put(kernels->cache, key, object, bytes);
    free(object);
    free(source);
    return status;
}

/* Waiting for another builder could leave them all waiting, so a kernel that is not there for good
 * is built once more. */
static ck_status lend(check_room *room, const kernel_spec *spec, const kernel **out, ck_error *err)
{
    library *kernels = (library *)room;
    entry *found;
    pthread_mutex_lock(&kernels->lock);
    HASH_FIND(hh, kernels->entries, spec, sizeof *spec, found);
    *out = found && found->state == LOADED && found->last_batch == IN_USE_FOREVER ? &found->code
                                                                                  : NULL;
    pthread_mutex_unlock(&kernels->lock);
    for (size_t i = 0; i < kernels->lent_count; i++)
        if (memcmp(&kernels->lent[i].spec, spec, sizeof *spec) == 0)
            *out = &kernels->lent[i];
    if (*out)
        return CK_OK;
    if (kernels->lent_count == CK_COUNTOF(kernels->lent))
        return ck_fail(err, CK_ERR_LIMIT, "its check needs too many other kernels");
    kernel *added = &kernels->lent[kernels->lent_count];
    added->spec = *spec;
    spec_name(spec, added->name);
    CK_TRY(build(kernels, added, false, err));
    kernels->lent_count++;
    *out = added;
    return CK_OK;
}

/* Requires the lock. Returns a module for the caller to unload without it, or NULL. */
static driver_module *evict(library *kernels)
{
    if (kernels->loaded <= LIBRARY_MAX_LOADED)
        return NULL;
    entry *oldest = NULL;
    for (entry *each = kernels->entries; each; each = each->hh.next)
        if (each->state == LOADED && !each->pins &&
            (!oldest || each->last_batch < oldest->last_batch))
            oldest = each;
    if (!oldest || oldest->last_batch > atomic_load(kernels->finished))
        return NULL;
    oldest->state = ABSENT;
    kernels->loaded--;
    return oldest->code.module;
}

static void record(library *kernels, entry *built, ck_status status, ck_error *err)
{
    if (status != CK_OK) {
        error_prefix(err, "kernel %s", built->code.name);
        if (built->last_batch != IN_USE_FOREVER)
            log_line(LOG_WARNING, "%s; the general kernel will do its work", err->message);
        built->failure = malloc(sizeof *err);
        if (built->failure)
            *built->failure = *err;
    }
    built->state = status == CK_OK ? LOADED : FAILED;
    kernels->loaded += status == CK_OK;
    kernels->pending--;
    pthread_cond_broadcast(&kernels->changed);
}

static void *builder_main(void *argument)
{
    library *kernels = argument;
    setpriority(PRIO_PROCESS, (id_t)gettid(), BUILDER_NICENESS);
    pthread_mutex_lock(&kernels->lock);
    while (!kernels->closing) {
        entry *next = kernels->wanted;
        if (!next) {
            pthread_cond_wait(&kernels->changed, &kernels->lock);
            continue;
        }
        kernels->wanted = next->next_wanted;
        driver_module *evicted = evict(kernels);
        pthread_mutex_unlock(&kernels->lock);

        ck_error err;
        const ck_status status = build(kernels, &next->code, true, &err);
        if (evicted && gpu_use(kernels->gpu, NULL) == CK_OK)
            kernels->gpu->vendor.driver->unload(evicted);
        pthread_mutex_lock(&kernels->lock);
        record(kernels, next, status, &err);
    }
    pthread_mutex_unlock(&kernels->lock);
    return NULL;
}

/* Requires the lock. NULL if memory ran out. */
static entry *want(library *kernels, const kernel_spec *spec, uint64_t serial)
{
    entry *found;
    HASH_FIND(hh, kernels->entries, spec, sizeof *spec, found);
    if (!found) {
        found = calloc(1, sizeof *found);
        if (!found)
            return NULL;
        found->code.spec = *spec;
        spec_name(spec, found->code.name);
        HASH_ADD(hh, kernels->entries, code.spec, sizeof *spec, found);
    }
    found->last_batch = MAX(found->last_batch, serial);
    if (found->state == ABSENT) {
        found->state = PENDING;
        kernels->pending++;
        if (serial == IN_USE_FOREVER) /* someone waits for it */
            LL_PREPEND2(kernels->wanted, found, next_wanted);
        else
            LL_APPEND2(kernels->wanted, found, next_wanted);
        pthread_cond_broadcast(&kernels->changed);
    }
    return found;
}

const kernel *library_request(library *kernels, const kernel_spec *spec, uint64_t serial)
{
    pthread_mutex_lock(&kernels->lock);
    const entry *found = NULL;
    const bool is_swamped = kernels->pending >= MAX_PENDING;
    if (is_swamped)
        HASH_FIND(hh, kernels->entries, spec, sizeof *spec, found);
    if (!is_swamped || (found && found->state == LOADED))
        found = want(kernels, spec, serial);
    const kernel *code = found && found->state == LOADED ? &found->code : NULL;
    pthread_mutex_unlock(&kernels->lock);
    return code;
}

/* Requires the lock. */
static ck_status outcome(const entry *found, const kernel **out, ck_error *err)
{
    *out = found && found->state == LOADED ? &found->code : NULL;
    if (found && found->state != FAILED)
        return CK_OK;
    return found && found->failure ? ck_fail(err, CK_ERR_DEVICE, "%s", found->failure->message)
                                   : fail_no_host_memory(err);
}

ck_status library_require(library *kernels, const kernel_spec *specs, size_t count,
                          const kernel **out, ck_error *err)
{
    ck_status status = CK_OK;
    pthread_mutex_lock(&kernels->lock);
    for (size_t i = 0; i < count; i++)
        want(kernels, &specs[i], IN_USE_FOREVER);
    for (size_t i = 0; out && i < count && status == CK_OK; i++) {
        const entry *found = want(kernels, &specs[i], IN_USE_FOREVER);
        while (found && found->state == PENDING)
            pthread_cond_wait(&kernels->changed, &kernels->lock);
        status = outcome(found, &out[i], err);
    }
    pthread_mutex_unlock(&kernels->lock);
    return status;
}

ck_status library_pin(library *kernels, const kernel_spec *spec, const kernel **out, ck_error *err)
{
    pthread_mutex_lock(&kernels->lock);
    entry *found = want(kernels, spec, 0);
    const ck_status status = outcome(found, out, err);
    if (found && *out)
        found->pins++;
    pthread_mutex_unlock(&kernels->lock);
    return status;
}

void library_keep(library *kernels, const kernel *code)
{
    pthread_mutex_lock(&kernels->lock);
    ((entry *)code)->pins++;
    pthread_mutex_unlock(&kernels->lock);
}

void library_unpin(library *kernels, const kernel *code)
{
    pthread_mutex_lock(&kernels->lock);
    ((entry *)code)->pins--;
    pthread_mutex_unlock(&kernels->lock);
}

void library_set_target(library *kernels, const target *path)
{
    pthread_mutex_lock(&kernels->check_lock);
    kernels->room.target = path;
    pthread_mutex_unlock(&kernels->check_lock);
}

cache *library_cache(library *kernels)
{
    return kernels->cache;
}

uint64_t library_pending(library *kernels)
{
    pthread_mutex_lock(&kernels->lock);
    const uint64_t pending = kernels->pending;
    pthread_mutex_unlock(&kernels->lock);
    return pending;
}

static ck_status start(library *kernels, ck_error *err)
{
    kernels->room.queue = aligned_alloc(_Alignof(queue), sizeof(queue));
    if (!kernels->room.queue)
        return fail_no_host_memory(err);
    memset(kernels->room.queue, 0, sizeof(queue));
    CK_TRY(queue_open(kernels->room.queue, kernels->gpu, err));
    CK_TRY(kernels->gpu->vendor.driver->allocate(TRIAL_BYTES, &kernels->room.scratch, err));
    const size_t builders = (size_t)MIN(MAX(sysconf(_SC_NPROCESSORS_ONLN), 1), MAX_BUILDERS);
    for (; kernels->builder_count < builders; kernels->builder_count++) {
        errno =
            pthread_create(&kernels->builders[kernels->builder_count], NULL, builder_main, kernels);
        if (errno)
            return fail_errno(err, "starting a thread to compile kernels");
    }
    return CK_OK;
}

ck_status library_open(const gpu *on, const _Atomic uint64_t *finished, const char *cache_dir,
                       library **out, ck_error *err)
{
    library *kernels = malloc(sizeof *kernels);
    *out = NULL;
    if (!kernels)
        return fail_no_host_memory(err);
    *kernels = (library){.room.lend = lend,
                         .gpu = on,
                         .finished = finished,
                         .cache = cache_open(cache_dir, CACHE_MAX_BYTES),
                         .check_lock = PTHREAD_MUTEX_INITIALIZER,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER};
    const ck_status status = start(kernels, err);
    if (status == CK_OK)
        *out = kernels;
    else
        library_close(kernels);
    return status;
}

void library_close(library *kernels)
{
    if (!kernels)
        return;
    pthread_mutex_lock(&kernels->lock);
    kernels->closing = true;
    pthread_cond_broadcast(&kernels->changed);
    pthread_mutex_unlock(&kernels->lock);
    for (size_t i = 0; i < kernels->builder_count; i++)
        pthread_join(kernels->builders[i], NULL);

    const driver *calls = kernels->gpu->vendor.driver;
    entry *each = kernels->entries;
    HASH_CLEAR(hh, kernels->entries);
    for (entry *next; each; each = next) {
        next = each->hh.next;
        if (each->state == LOADED)
            calls->unload(each->code.module);
        free(each->failure);
        free(each);
    }
    if (kernels->room.queue)
        queue_close(kernels->room.queue);
    if (kernels->room.scratch)
        calls->release(kernels->room.scratch);
    cache_close(kernels->cache);
    free(kernels->room.queue);
    free(kernels);
}
