#include "daemon/backend/hip/device.h"

#include "daemon/backend/hip/chore.h"
#include "daemon/backend/hip/copy.h"
#include "daemon/backend/hip/steps.h"
#include "daemon/backend/hip/tuner/tuner.h"
#include "daemon/fail.h"
#include "daemon/log.h"
#include "proto/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A faulted kernel never reports, so after this long without progress we ask the driver. */
#define FAULT_CHECK_NS 2000000
#define START_ATTEMPTS 3

static hip_device *hip_of(device *dev)
{
    return (hip_device *)dev;
}

static const driver *calls_of(device *dev)
{
    return hip_of(dev)->gpu.vendor.driver;
}

static ck_status use(device *dev, ck_error *err)
{
    return gpu_use(&hip_of(dev)->gpu, err);
}

/* The watchdog notices an errand that never ends. */
static ck_status begin_errand(device *dev, uint64_t bytes, ck_error *err)
{
    CK_TRY(use(dev, err));
    vitals_begin_errand(&dev->vitals, bytes);
    return CK_OK;
}

static ck_status end_errand(device *dev, uint64_t bytes, ck_status status)
{
    vitals_end_errand(&dev->vitals, bytes);
    return status;
}

static ck_status end_transfer(device *dev, uint64_t bytes, ck_status status, ck_error *err)
{
    if (status == CK_OK)
        status = calls_of(dev)->stream_wait(hip_of(dev)->transfers, err);
    if (status != CK_OK)
        chore_exit_if_lost(&hip_of(dev)->gpu, hip_of(dev)->transfers);
    return end_errand(dev, bytes, status);
}

static ck_status allocate(device *dev, uint64_t bytes, uint64_t *address, ck_error *err)
{
    CK_TRY(begin_errand(dev, 0, err));
    return end_errand(dev, 0, calls_of(dev)->allocate(bytes, address, err));
}

static void release(device *dev, uint64_t address, uint64_t bytes)
{
    (void)bytes;
    if (begin_errand(dev, 0, NULL) != CK_OK)
        return;
    calls_of(dev)->release(address);
    end_errand(dev, 0, CK_OK);
}

static ck_status zero(device *dev, uint64_t address, uint64_t bytes, ck_error *err)
{
    driver_stream *stream = hip_of(dev)->transfers;
    CK_TRY(begin_errand(dev, 0, err));
    return end_transfer(dev, 0, calls_of(dev)->zero(stream, address, bytes, err), err);
}

static ck_status upload(device *dev, uint64_t address, const void *from, uint64_t bytes,
                        ck_error *err)
{
    driver_stream *stream = hip_of(dev)->transfers;
    CK_TRY(begin_errand(dev, bytes, err));
    return end_transfer(dev, bytes, calls_of(dev)->upload(stream, address, from, bytes, err), err);
}

static ck_status map(device *dev, void *host, uint64_t bytes, uint64_t *address, ck_error *err)
{
    CK_TRY(begin_errand(dev, bytes, err));
    return end_errand(dev, bytes, calls_of(dev)->map(host, bytes, address, err));
}

static void unmap(device *dev, void *host)
{
    if (begin_errand(dev, 0, NULL) != CK_OK)
        return;
    calls_of(dev)->unmap(host);
    end_errand(dev, 0, CK_OK);
}

static device_state state(device *dev)
{
    device_state now = {.compiling = library_pending(hip_of(dev)->library)};
    if (use(dev, NULL) == CK_OK)
        calls_of(dev)->memory_free(&now.memory_free, NULL);
    return now;
}

static ck_status prepare(device *dev, const op_use *uses, size_t count, ck_error *err)
{
    return steps_prepare(hip_of(dev), uses, count, err);
}

static void stop_compiling(device *dev)
{
    library_stop(hip_of(dev)->library);
}

static ck_status launch_batch(hip_device *hip, batch *work, ck_error *err)
{
    CK_TRY(gpu_use(&hip->gpu, err));
    bool is_ferried = false;
    CK_TRY(steps_launch(hip, work, &is_ferried, err));
    const completion counted = {hip->finished_address, hip->launched + 1};
    if (is_ferried)
        return ferry_signal(&hip->ferry, &hip->queue, hip->copy, work, counted, err);
    if (!hip->queue.held)
        copy_nothing(&hip->queue, hip->copy);
    CK_TRY(ferry_await(&hip->ferry, &hip->queue, err)); /* batches finish in order */
    if (atomic_load_explicit(hip->finished, memory_order_relaxed) < hip->launched)
        return queue_flush_owing(&hip->queue, work->completions, work->completion_count, counted,
                                 err);
    queue_signal(&hip->queue, work->completions, work->completion_count, counted);
    return queue_flush(&hip->queue, err);
}

static ck_status launch(device *dev, batch *work, ck_error *err)
{
    hip_device *hip = hip_of(dev);
    const ck_status status = launch_batch(hip, work, err);
    if (status == CK_OK) {
        hip->launched++;
        hip->just_launched = true;
        if (work->is_urgent)
            atomic_store_explicit(&hip->last_urgent_ns, clock_ns(), memory_order_relaxed);
    } else {
        queue_drain(&hip->queue, NULL);
        ferry_drain(&hip->ferry);
        hip->suspect = true;
    }
    return status;
}

static ck_status poll_finished(device *dev, uint64_t *finished, ck_error *err)
{
    hip_device *hip = hip_of(dev);
    *finished = atomic_load_explicit(hip->finished, memory_order_acquire);
    /* The last batch is running, and the scheduler has had its chance to launch another, which
     * would have inherited the completions. */
    const bool may_follow = hip->just_launched;
    hip->just_launched = false;
    if (hip->queue.owed.count && !may_follow && *finished + 1 >= hip->launched) {
        copy_nothing(&hip->queue, hip->copy);
        CK_TRY(queue_flush(&hip->queue, err));
    }
    if (!hip->suspect) {
        if (*finished == hip->launched || *finished != hip->seen_finished) {
            hip->seen_finished = *finished;
            hip->waiting_since_ns = 0;
            return CK_OK;
        }
        const uint64_t now = clock_ns();
        if (hip->waiting_since_ns == 0)
            hip->waiting_since_ns = now;
        if (now - hip->waiting_since_ns < FAULT_CHECK_NS)
            return CK_OK;
    }
    hip->suspect = false;
    hip->waiting_since_ns = 0;
    CK_TRY(use(dev, err));
    return calls_of(dev)->stream_check(hip->queue.stream, err);
}

static void close_device(device *dev)
{
    hip_device *hip = hip_of(dev);
    use(dev, NULL);
    queue_close(&hip->queue);
    ferry_close(&hip->ferry);
    library_close(hip->library);
    if (hip->transfers)
        calls_of(dev)->stream_destroy(hip->transfers);
    if (hip->finished_address)
        calls_of(dev)->unmap(hip->finished);
    free(hip->finished);
    free(hip);
}

static const backend_ops hip_ops = {
    .allocate = allocate,
    .release = release,
    .zero = zero,
    .upload = upload,
    .map = map,
    .unmap = unmap,
    .state = state,
    .prepare = prepare,
    .stop_compiling = stop_compiling,
    .launch = launch,
    .poll = poll_finished,
    .close = close_device,
};

static ck_status load_general_kernels(hip_device *hip, const target *path, ck_error *err)
{
    static const ck_type types[] = TARGET_GENERAL_TYPES;
    kernel_spec specs[2 + CK_COUNTOF(types)] = {spec_copy(), spec_convert()};
    for (size_t i = 0; i < CK_COUNTOF(types); i++)
        specs[2 + i] = target_general_gemm(path, types[i]);
    const kernel *loaded[CK_COUNTOF(specs)];
    library_set_target(hip->library, path);
    /* A compiler that was killed is no reason to take the slower path for good. */
    for (int attempt = 1;; attempt++) {
        CK_TRY(library_order(hip->library, specs, CK_COUNTOF(specs), &(bool){true}, err));
        const ck_status status =
            library_require(hip->library, specs, CK_COUNTOF(specs), loaded, err);
        if (status == CK_OK)
            break;
        if (status == CK_ERR_DEVICE || attempt == START_ATTEMPTS)
            return status;
    }
    hip->target = path;
    hip->copy = loaded[0];
    hip->convert = loaded[1];
    return CK_OK;
}

static ck_status choose_path(hip_device *hip, ck_error *err)
{
    device *dev = &hip->base;
    const target *known = target_find(dev->target);
    const driver_properties *found = &hip->gpu.properties;
    ck_error why;
    if (!known)
        error_set(&why, CK_ERR_UNSUPPORTED, "ckd has no kernels of its own for %s", dev->target);
    else if (found->wave_size != (uint32_t)known->wave_size ||
             found->lds_bytes < (uint32_t)known->lds_bytes)
        error_set(&why, CK_ERR_UNSUPPORTED,
                  "this %s has waves of %u and %u bytes of LDS, where ckd expects %d and %d",
                  dev->target, found->wave_size, found->lds_bytes, known->wave_size,
                  known->lds_bytes);
    else if (load_general_kernels(hip, known, &why) == CK_OK)
        return CK_OK;
    error_prefix(&why, "taking the slower, portable path");
    memcpy(dev->warning, why.message, sizeof dev->warning);
    log_line(LOG_WARNING, "%s: %s", dev->name, dev->warning);
    return load_general_kernels(hip, target_portable(dev->target), err);
}

static ck_status start(hip_device *hip, const char *cache_dir, ck_error *err)
{
    device *dev = &hip->base;
    driver_properties *properties = &hip->gpu.properties;
    CK_TRY(calls_of(dev)->describe(hip->gpu.ordinal, properties, err));
    snprintf(dev->name, sizeof dev->name, "%s", properties->name);
    snprintf(dev->target, sizeof dev->target, "%s", properties->target);
    snprintf(dev->driver, sizeof dev->driver, "%s", hip->gpu.vendor.driver_version);
    snprintf(dev->compiler, sizeof dev->compiler, "%s", hip->gpu.vendor.compiler_version);
    dev->processors = properties->processors;
    dev->memory_total = properties->memory_bytes;
    const target *known = target_find(dev->target);
    hip->gpu.starts_early = known && known->hopper.tiles;

    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    hip->finished = aligned_alloc(page, page);
    if (!hip->finished)
        return fail_no_host_memory(err);
    atomic_init(hip->finished, 0);
    CK_TRY(map(dev, hip->finished, page, &hip->finished_address, err));
    CK_TRY(calls_of(dev)->stream_create(&hip->transfers, err));
    CK_TRY(queue_open(&hip->queue, &hip->gpu, err));
    CK_TRY(ferry_open(&hip->ferry, &hip->gpu, err));
    CK_TRY(library_open(&hip->gpu, hip->finished, cache_dir, &hip->library, err));
    return choose_path(hip, err);
}

ck_status hip_device_open(const platform *vendor, int ordinal, const char *cache_dir, device **out,
                          ck_error *err)
{
    hip_device *hip = aligned_alloc(_Alignof(hip_device), sizeof *hip);
    if (!hip)
        return fail_no_host_memory(err);
    memset(hip, 0, sizeof *hip);
    hip->base.ops = &hip_ops;
    hip->base.tuning = &tuner_ops;
    hip->base.backend = "hip";
    hip->gpu.vendor = *vendor;
    hip->gpu.ordinal = ordinal;
    hip->gpu.vitals = &hip->base.vitals;
    const ck_status status = start(hip, cache_dir, err);
    if (status == CK_OK)
        *out = &hip->base;
    else
        close_device(&hip->base);
    return status;
}
