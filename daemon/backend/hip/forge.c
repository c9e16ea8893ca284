#include "daemon/backend/hip/forge.h"

#include "daemon/backend/hip/chore.h"
#include "daemon/backend/hip/source.h"
#include "daemon/fail.h"

#include <stdio.h>
#include <stdlib.h>

/* Only code that passed its check on such a device is stored, so the key names the device too. */
static XXH128_hash_t cache_key(const gpu *on, const char *source)
{
    char context[1024];
    const int length =
        snprintf(context, sizeof context, "%s\n%s\n%s\n%s\n%s", CKD_VERSION, on->properties.target,
                 on->properties.name, on->vendor.driver_version, on->vendor.compiler_version);
    return XXH3_128bits_withSeed(source, strlen(source), XXH3_64bits(context, (size_t)length));
}

static suspect suspect_of(const kernel *code)
{
    return chore_suspect(&code->spec, sizeof code->spec);
}

static ck_status load(forge *self, kernel *code, const void *object, size_t bytes, ck_error *err)
{
    CK_TRY(gpu_use(self->gpu, err));
    return self->gpu->vendor.driver->load(object, bytes, code->name, (uint32_t)code->spec.lds_bytes,
                                          &code->module, &code->function, err);
}

/* Unloads a kernel that fails. */
static ck_status check(forge *self, kernel *code, ck_error *err)
{
    const driver *calls = self->gpu->vendor.driver;
    pthread_mutex_lock(&self->check_lock);
    vitals_begin_errand(self->gpu->vitals, 0);
    chore_begin(self->gpu, VITALS_CHECK, suspect_of(code), 0);
    const ck_status status = check_kernel(&self->room, code, err);
    if (status != CK_OK)
        chore_exit_if_lost(self->gpu, self->room.queue->stream);
    chore_end(self->gpu, VITALS_CHECK);
    vitals_end_errand(self->gpu->vitals, 0);
    while (self->lent_count > 0)
        calls->unload(self->lent[--self->lent_count].module);
    pthread_mutex_unlock(&self->check_lock);
    if (status != CK_OK)
        calls->unload(code->module);
    return status;
}

static bool load_cached(forge *self, kernel *code, XXH128_hash_t key)
{
    void *object;
    size_t bytes;
    const bool loaded = cache_get(self->cache, key, &object, &bytes) &&
                        load(self, code, object, bytes, NULL) == CK_OK;
    free(object);
    return loaded;
}

/* Only with `is_wrong` is new code checked, and then stored. */
static ck_status load_compiled(forge *self, kernel *code, const char *source, XXH128_hash_t key,
                               bool *is_wrong, ck_error *err)
{
    const gpu *on = self->gpu;
    void *object;
    size_t bytes;
    on->vitals->compilers++;
    ck_status status = platform_compile(&on->vendor, on->properties.target, source, &self->stopping,
                                        &object, &bytes, err);
    on->vitals->compilers--;
    if (status == CK_OK)
        status = load(self, code, object, bytes, err);
    if (status == CK_OK && is_wrong) {
        status = check(self, code, err);
        *is_wrong = status == CK_ERR_DEVICE;
        if (status == CK_OK)
            cache_put(self->cache, key, object, bytes);
    }
    free(object);
    return status;
}

static ck_status build(forge *self, kernel *code, bool *is_wrong, ck_error *err)
{
    char *source = source_generate(&code->spec);
    if (!source)
        return fail_no_host_memory(err);
    const XXH128_hash_t key = cache_key(self->gpu, source);
    const ck_status status = load_cached(self, code, key)
                                 ? CK_OK
                                 : load_compiled(self, code, source, key, is_wrong, err);
    free(source);
    return status;
}

ck_status forge_make(forge *self, kernel *code, bool is_general, bool *is_wrong, ck_error *err)
{
    *is_wrong = false;
    CK_TRY(quarantine_check(suspect_of(code), !is_general, "its check", err));
    return build(self, code, is_wrong, err);
}

/* Waiting for another builder could leave them all waiting, so a kernel that is not there for good
 * is built once more. */
static ck_status lend(check_room *room, const kernel_spec *spec, const kernel **out, ck_error *err)
{
    forge *self = (forge *)room;
    *out = self->find_general(self, spec);
    for (size_t i = 0; i < self->lent_count; i++)
        if (memcmp(&self->lent[i].spec, spec, sizeof *spec) == 0)
            *out = &self->lent[i];
    if (*out)
        return CK_OK;
    if (self->lent_count == CK_COUNTOF(self->lent))
        return ck_fail(err, CK_ERR_LIMIT, "its check needs too many other kernels");
    kernel *added = &self->lent[self->lent_count];
    added->spec = *spec;
    spec_name(spec, added->name);
    self->gpu->vitals->compiler_waits++;
    const ck_status status = build(self, added, NULL, err);
    self->gpu->vitals->compiler_waits--;
    if (status == CK_ERR_DEVICE && err)
        err->status = CK_ERR_SYSTEM; /* it says nothing against the kernel that is being checked */
    CK_TRY(status == CK_ERR_DEVICE ? CK_ERR_SYSTEM : status);
    self->lent_count++;
    *out = added;
    return CK_OK;
}

ck_status forge_open(forge *self, const char *cache_dir, ck_error *err)
{
    pthread_mutex_init(&self->check_lock, NULL);
    self->room.lend = lend;
    self->cache = cache_open(cache_dir);
    self->room.queue = aligned_alloc(_Alignof(queue), sizeof(queue));
    if (!self->room.queue)
        return fail_no_host_memory(err);
    memset(self->room.queue, 0, sizeof(queue));
    CK_TRY(queue_open(self->room.queue, self->gpu, err));
    return self->gpu->vendor.driver->allocate(TRIAL_BYTES, &self->room.scratch, err);
}

void forge_close(forge *self)
{
    if (self->room.queue)
        queue_close(self->room.queue);
    if (self->room.scratch)
        self->gpu->vendor.driver->release(self->room.scratch);
    cache_close(self->cache);
    free(self->room.queue);
}

void forge_set_target(forge *self, const target *path)
{
    pthread_mutex_lock(&self->check_lock);
    self->room.target = path;
    pthread_mutex_unlock(&self->check_lock);
}
