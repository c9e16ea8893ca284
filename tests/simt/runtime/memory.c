/* Device memory is heap memory, so that AddressSanitizer guards it. */
#include "tests/simt/runtime/runtime.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

typedef struct allocation {
    struct allocation *next;
    char *start;
    size_t bytes;
} allocation;

/* Host memory is registered for all devices at once. */
static allocation *registered;
static pthread_mutex_t registered_lock = PTHREAD_MUTEX_INITIALIZER;

static void remember(allocation **list, void *start, size_t bytes)
{
    allocation *entry = machine_allocate(sizeof *entry);
    *entry = (allocation){.start = start, .bytes = bytes};
    LL_PREPEND(*list, entry);
}

/* The driver ignores the result of a release, so a wrong one has to stop the process. */
static size_t forget(allocation **list, const void *start)
{
    allocation *entry = NULL;
    LL_SEARCH_SCALAR(*list, entry, start, start);
    if (!entry)
        errx(EXIT_FAILURE, "simt: releasing %p, which the device does not hold", start);
    LL_DELETE(*list, entry);
    const size_t bytes = entry->bytes;
    free(entry);
    return bytes;
}

/* Releasing memory waits for the device, as it does on hardware. */
static gpu *drained_gpu(void)
{
    gpu *device = NULL;
    if (runtime_gpu(&device) != hipSuccess)
        errx(EXIT_FAILURE, "simt: a thread releases memory before choosing a device");
    stream_drain_all(device);
    return device;
}

hipError_t hipMemGetInfo(size_t *available, size_t *total)
{
    gpu *device = NULL;
    RUNTIME_TRY(runtime_gpu(&device));
    pthread_mutex_lock(&device->lock);
    *total = GPU_MEMORY_BYTES;
    *available = GPU_MEMORY_BYTES - device->allocated_bytes;
    pthread_mutex_unlock(&device->lock);
    return hipSuccess;
}

static hipError_t allocate_locked(gpu *device, void **memory, size_t bytes)
{
    static atomic_uint_fast64_t attempts;
    RUNTIME_TRY(runtime_check(device));
    const uint64_t attempt = ++attempts, first = settings.failing_allocation;
    if (first && attempt >= first && attempt - first < settings.allocation_failures) {
        fputs("simt: injected allocation failure\n", stderr);
        return runtime_fail(hipErrorOutOfMemory, "injected allocation failure");
    }
    if (bytes > GPU_MEMORY_BYTES - device->allocated_bytes ||
        posix_memalign(memory, 256, bytes) != 0)
        return runtime_fail(hipErrorOutOfMemory, "out of memory");
    device->allocated_bytes += bytes;
    remember(&device->allocations, *memory, bytes);
    return hipSuccess;
}

hipError_t hipMalloc(void **memory, size_t bytes)
{
    gpu *device = NULL;
    RUNTIME_TRY(runtime_gpu(&device));
    RUNTIME_REQUIRE(bytes > 0, "an allocation cannot be empty");
    pthread_mutex_lock(&device->lock);
    const hipError_t result = allocate_locked(device, memory, bytes);
    pthread_mutex_unlock(&device->lock);
    if (result == hipSuccess)
        memset(*memory, MACHINE_GARBAGE, bytes);
    return result;
}

hipError_t hipFree(void *memory)
{
    if (!memory)
        return hipSuccess;
    gpu *device = drained_gpu();
    pthread_mutex_lock(&device->lock);
    device->allocated_bytes -= forget(&device->allocations, memory);
    pthread_mutex_unlock(&device->lock);
    free(memory);
    return hipSuccess;
}

hipError_t hipHostRegister(void *host, size_t bytes, unsigned flags)
{
    gpu *device = NULL;
    RUNTIME_TRY(runtime_gpu(&device));
    RUNTIME_REQUIRE(bytes > 0 && (flags & hipHostRegisterMapped), "there is nothing to map");
    pthread_mutex_lock(&registered_lock);
    const allocation *other = NULL;
    LL_FOREACH (registered, other)
        if (other->start < (char *)host + bytes && (char *)host < other->start + other->bytes)
            break;
    if (!other)
        remember(&registered, host, bytes);
    pthread_mutex_unlock(&registered_lock);
    RUNTIME_REQUIRE(!other, "host memory at %p is registered already", host);
    return hipSuccess;
}

hipError_t hipHostGetDevicePointer(void **mapped, void *host, unsigned flags)
{
    RUNTIME_REQUIRE(flags == 0, "flags must be 0, not %u", flags);
    *mapped = host;
    return hipSuccess;
}

hipError_t hipHostUnregister(void *host)
{
    drained_gpu();
    pthread_mutex_lock(&registered_lock);
    forget(&registered, host);
    pthread_mutex_unlock(&registered_lock);
    return hipSuccess;
}
