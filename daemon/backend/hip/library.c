#include "daemon/backend/hip/library.h"

#include "daemon/backend/hip/forge.h"
#include "daemon/fail.h"
#include "daemon/limits.h"
#include "daemon/log.h"
#include "proto/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>
#define HASH_FUNCTION(key, bytes, hash) ((hash) = (unsigned)XXH3_64bits(key, bytes))
#include "proto/table.h"
#include <utlist.h>

#define MAX_BUILDERS 4
#define BUILDER_NICENESS 10 /* which compilers inherit */
#define IN_USE_FOREVER UINT64_MAX

/* Until a failed build is tried again; it doubles with each failure. A compiler that refuses the
 * source may only have lacked room, but one that was killed is likelier to do better. */
#define RETRY_MISHAP_NS UINT64_C(1000000000)
#define RETRY_REFUSAL_NS (60 * RETRY_MISHAP_NS)
#define MOST_DOUBLINGS 10
#define RETRY_NEVER UINT64_MAX /* a kernel that has once been wrong is not trusted again */

typedef enum entry_state { ABSENT, PENDING, LOADED, FAILED } entry_state;

/* Those of general kernels, which are in use for ever, are never freed. */
typedef struct entry {
    kernel code;
    entry_state state;
    uint64_t last_batch;
    unsigned pins, failures;
    ck_error failure;
    uint64_t retry_ns;
    struct entry *prev, *next; /* among the wanted, or the failed */
    UT_hash_handle hh;
} entry;

typedef struct title {
    UT_hash_handle hh;
    char text[];
} title;

struct library {
    forge forge; /* first, so that `find_general` can find the rest */
    const _Atomic uint64_t *finished;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    entry *entries, *wanted;
    entry *failed; /* specialised ones, oldest first */
    title *titles;
    uint64_t pending, awaited; /* all that are on their way, and the general ones among them */
    uint64_t loaded, failed_count;

    pthread_t builders[MAX_BUILDERS];
    size_t builder_count;
};

/* ---- These require the lock ---- */

static bool is_general(const entry *each)
{
    return each->last_batch == IN_USE_FOREVER;
}

static entry *find(const library *kernels, const kernel_spec *spec)
{
    entry *found;
    HASH_FIND(hh, kernels->entries, spec, sizeof *spec, found);
    return found;
}

static const kernel *code_of(const entry *found)
{
    return found && found->state == LOADED ? &found->code : NULL;
}

/* Clients remember what ran last, for longer than it stays loaded. */
static const char *title_for(library *kernels, const char *name)
{
    title *found;
    HASH_FIND_STR(kernels->titles, name, found);
    if (found)
        return found->text;
    const size_t length = strlen(name);
    if (HASH_COUNT(kernels->titles) >= LIBRARY_MAX_TITLES ||
        !(found = malloc(sizeof *found + length + 1)))
        return "unnamed";
    memcpy(found->text, name, length + 1);
    HASH_ADD_KEYPTR(hh, kernels->titles, found->text, length, found);
    if (TABLE_ADDED(found))
        return found->text;
    free(found);
    return "unnamed";
}

static void unlist_failed(library *kernels, entry *each)
{
    DL_DELETE(kernels->failed, each);
    kernels->failed_count--;
}

static void forget(library *kernels, entry *each)
{
    HASH_DEL(kernels->entries, each);
    free(each);
}

/* Returns a module for the caller to unload without the lock, or NULL. */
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
    driver_module *module = oldest->code.module;
    kernels->loaded--;
    forget(kernels, oldest);
    return module;
}

static void note_failure(library *kernels, entry *built, bool is_wrong, const ck_error *cause)
{
    const uint64_t delay_ns = cause->status == CK_ERR_DEVICE ? RETRY_REFUSAL_NS : RETRY_MISHAP_NS;
    built->state = FAILED;
    built->failure = *cause;
    built->retry_ns =
        is_wrong ? RETRY_NEVER : clock_ns() + (delay_ns << MIN(built->failures, MOST_DOUBLINGS));
    built->failures++;
    error_prefix(&built->failure, "kernel %s", built->code.name);
    if (is_general(built))
        return;
    if (!kernels->forge.stopping)
        log_line(LOG_WARNING, "%s; the general kernel will do its work", built->failure.message);
    DL_APPEND(kernels->failed, built);
    if (++kernels->failed_count > LIBRARY_MAX_FAILED) {
        entry *oldest = kernels->failed;
        unlist_failed(kernels, oldest);
        forget(kernels, oldest);
    }
}

static void record(library *kernels, entry *built, ck_status status, bool is_wrong,
                   const ck_error *cause)
{
    kernels->pending--;
    kernels->awaited -= is_general(built);
    if (status == CK_OK) {
        built->code.title = title_for(kernels, built->code.name);
        built->state = LOADED;
        kernels->loaded++;
    } else {
        note_failure(kernels, built, is_wrong, cause);
    }
    pthread_cond_broadcast(&kernels->changed);
}

/* Someone waits for a general kernel, so it goes first. */
static void enqueue(library *kernels, entry *wanted)
{
    if (wanted->state == FAILED && !is_general(wanted))
        unlist_failed(kernels, wanted);
    wanted->state = PENDING;
    kernels->pending++;
    kernels->awaited += is_general(wanted);
    if (is_general(wanted))
        DL_PREPEND(kernels->wanted, wanted);
    else
        DL_APPEND(kernels->wanted, wanted);
    pthread_cond_broadcast(&kernels->changed);
}

static void keep_until(library *kernels, entry *found, uint64_t serial)
{
    if (serial == IN_USE_FOREVER && !is_general(found)) {
        kernels->awaited += found->state == PENDING;
        if (found->state == FAILED)
            unlist_failed(kernels, found);
    }
    found->last_batch = MAX(found->last_batch, serial);
}

/* NULL if memory ran out. */
static entry *want(library *kernels, const kernel_spec *spec, uint64_t serial)
{
    entry *found = find(kernels, spec);
    if (!found) {
        found = calloc(1, sizeof *found);
        if (!found)
            return NULL;
        found->code.spec = *spec;
        spec_name(spec, found->code.name);
        HASH_ADD(hh, kernels->entries, code.spec, sizeof *spec, found);
        if (!TABLE_ADDED(found)) {
            free(found);
            return NULL;
        }
    }
    keep_until(kernels, found, serial);
    if (found->state == ABSENT || (found->state == FAILED && clock_ns() >= found->retry_ns))
        enqueue(kernels, found);
    return found;
}

static ck_status outcome(const entry *found, const kernel **out, ck_error *err)
{
    *out = code_of(found);
    if (!found)
        return fail_no_host_memory(err);
    return found->state == FAILED
               ? ck_fail(err, found->failure.status, "%s", found->failure.message)
               : CK_OK;
}

static ck_status await(library *kernels, const entry *found, const kernel **out, ck_error *err)
{
    while (found && found->state == PENDING) {
        if (kernels->forge.stopping)
            return ck_fail(err, CK_ERR_DISCONNECTED, "the daemon is stopping");
        pthread_cond_wait(&kernels->changed, &kernels->lock);
    }
    return outcome(found, out, err);
}

/* A program that is being created tries a failed build again at once. */
static ck_status order(library *kernels, const kernel_spec *spec, bool *is_admitted, ck_error *err)
{
    entry *found = find(kernels, spec);
    if (!found || (found->state == FAILED && found->retry_ns != RETRY_NEVER)) {
        const uint64_t limit = limit_get(LIMIT_PENDING_COMPILES);
        if (!*is_admitted && kernels->awaited >= limit) {
            error_set(err, CK_ERR_LIMIT,
                      "the program needs a new kernel, and other programs wait for %" PRIu64
                      "; try again shortly",
                      kernels->awaited);
            return limit_refuse(LIMIT_PENDING_COMPILES, limit, err);
        }
        *is_admitted = true;
        if (found)
            found->retry_ns = 0;
    }
    return want(kernels, spec, IN_USE_FOREVER) ? CK_OK : fail_no_host_memory(err);
}

/* ---- These take it ---- */

static void *builder_main(void *argument)
{
    library *kernels = argument;
    const gpu *on = kernels->forge.gpu;
    setpriority(PRIO_PROCESS, (id_t)gettid(), BUILDER_NICENESS);
    pthread_mutex_lock(&kernels->lock);
    while (!kernels->forge.stopping) {
        entry *next = kernels->wanted;
        if (!next) {
            pthread_cond_wait(&kernels->changed, &kernels->lock);
            continue;
        }
        DL_DELETE(kernels->wanted, next);
        const bool general = is_general(next);
        pthread_mutex_unlock(&kernels->lock);

        ck_error err;
        bool is_wrong;
        const ck_status status = forge_make(&kernels->forge, &next->code, general, &is_wrong, &err);
        pthread_mutex_lock(&kernels->lock);
        /* Before the newcomer counts as loaded, or it could be the one to go. */
        for (driver_module *evicted; (evicted = evict(kernels));) {
            pthread_mutex_unlock(&kernels->lock);
            if (gpu_use(on, NULL) == CK_OK)
                on->vendor.driver->unload(evicted);
            pthread_mutex_lock(&kernels->lock);
        }
        record(kernels, next, status, is_wrong, &err);
    }
    pthread_mutex_unlock(&kernels->lock);
    return NULL;
}

static const kernel *find_general(forge *asker, const kernel_spec *spec)
{
    library *kernels = (library *)asker;
    pthread_mutex_lock(&kernels->lock);
    const entry *found = find(kernels, spec);
    const kernel *code = found && is_general(found) ? code_of(found) : NULL;
    pthread_mutex_unlock(&kernels->lock);
    return code;
}

const kernel *library_request(library *kernels, const kernel_spec *spec, uint64_t serial)
{
    pthread_mutex_lock(&kernels->lock);
    const bool is_swamped = kernels->pending >= limit_get(LIMIT_PENDING_COMPILES);
    const kernel *code =
        !is_swamped || code_of(find(kernels, spec)) ? code_of(want(kernels, spec, serial)) : NULL;
    pthread_mutex_unlock(&kernels->lock);
    return code;
}

ck_status library_order(library *kernels, const kernel_spec *specs, size_t count, bool *is_admitted,
                        ck_error *err)
{
    ck_status status = CK_OK;
    pthread_mutex_lock(&kernels->lock);
    for (size_t i = 0; i < count && status == CK_OK; i++)
        status = order(kernels, &specs[i], is_admitted, err);
    pthread_mutex_unlock(&kernels->lock);
    return status;
}

ck_status library_require(library *kernels, const kernel_spec *specs, size_t count,
                          const kernel **out, ck_error *err)
{
    ck_status status = CK_OK;
    pthread_mutex_lock(&kernels->lock);
    for (size_t i = 0; i < count && status == CK_OK; i++)
        status = await(kernels, want(kernels, &specs[i], IN_USE_FOREVER), &out[i], err);
    pthread_mutex_unlock(&kernels->lock);
    return status;
}

ck_status library_require_for_batch(library *kernels, const kernel_spec *spec, const kernel **out,
                                    ck_error *err)
{
    vitals *signs = kernels->forge.gpu->vitals;
    pthread_mutex_lock(&kernels->lock);
    const entry *found = want(kernels, spec, IN_USE_FOREVER);
    const bool waits = !code_of(found);
    if (waits)
        signs->compiler_waits++;
    const ck_status status = await(kernels, found, out, err);
    if (waits)
        signs->compiler_waits--;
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
    forge_set_target(&kernels->forge, path);
}

cache *library_cache(library *kernels)
{
    return kernels->forge.cache;
}

uint64_t library_pending(library *kernels)
{
    pthread_mutex_lock(&kernels->lock);
    const uint64_t pending = kernels->pending;
    pthread_mutex_unlock(&kernels->lock);
    return pending;
}

static ck_status start(library *kernels, const char *cache_dir, ck_error *err)
{
    CK_TRY(forge_open(&kernels->forge, cache_dir, err));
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
    *kernels = (library){.forge = {.gpu = on, .find_general = find_general},
                         .finished = finished,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER};
    const ck_status status = start(kernels, cache_dir, err);
    if (status == CK_OK)
        *out = kernels;
    else
        library_close(kernels);
    return status;
}

void library_stop(library *kernels)
{
    pthread_mutex_lock(&kernels->lock);
    kernels->forge.stopping = true;
    pthread_cond_broadcast(&kernels->changed);
    pthread_mutex_unlock(&kernels->lock);
}

void library_close(library *kernels)
{
    if (!kernels)
        return;
    library_stop(kernels);
    for (size_t i = 0; i < kernels->builder_count; i++)
        pthread_join(kernels->builders[i], NULL);

    entry *each = kernels->entries;
    HASH_CLEAR(hh, kernels->entries);
    for (entry *next; each; each = next) {
        next = each->hh.next;
        if (each->state == LOADED)
            kernels->forge.gpu->vendor.driver->unload(each->code.module);
        free(each);
    }
    title *name = kernels->titles;
    HASH_CLEAR(hh, kernels->titles);
    for (title *next; name; name = next) {
        next = name->hh.next;
        free(name);
    }
    forge_close(&kernels->forge);
    free(kernels);
}
