/* Opening the runtime, and describing its devices. */
#include "tests/simt/runtime/runtime.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

enum { MAX_GPUS = 16 };

const char *const platform_device_file = NULL;
runtime_settings settings;

static gpu gpus[MAX_GPUS];
static int gpu_count;
static _Thread_local gpu *chosen;
static _Thread_local char cause[CK_MESSAGE_SIZE];

hipError_t runtime_fail(hipError_t result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return result;
}

const char *hipGetErrorString(hipError_t result)
{
    return result == hipSuccess ? "no error" : cause;
}

hipError_t runtime_gpu(gpu **out)
{
    *out = chosen;
    if (chosen)
        return hipSuccess;
    runtime_fail(hipErrorInvalidDevice, "this thread has not chosen a device");
    return hipErrorInvalidDevice;
}

hipError_t runtime_check(const gpu *device)
{
    return device->fault[0] ? runtime_fail(hipErrorLaunchFailure, "%s", device->fault) : hipSuccess;
}

static const char *read_text(const char *name, const char *otherwise)
{
    const char *text = getenv(name);
    return text ? text : otherwise;
}

static hipError_t read_number(const char *name, uint64_t otherwise, uint64_t *out)
{
    const char *text = getenv(name);
    char *end = NULL;
    *out = text ? strtoull(text, &end, 10) : otherwise;
    RUNTIME_REQUIRE(!text || (*text >= '0' && *text <= '9' && !*end),
                    "%s is \"%s\", not a whole number", name, text);
    return hipSuccess;
}

static hipError_t read_launch_failures(void)
{
    static const char *const failures[] = {"fault", "abort", "hang"};
    const char *failure = read_text("CKD_SIMT_FAILURE", "fault");
    while (settings.failure < FAILURE_HANG && strcmp(failure, failures[settings.failure]) != 0)
        settings.failure++;
    RUNTIME_REQUIRE(strcmp(failure, failures[settings.failure]) == 0,
                    "CKD_SIMT_FAILURE is \"%s\", not fault, abort or hang", failure);
    settings.failing_kernel = getenv("CKD_SIMT_FAIL_KERNEL");
    RUNTIME_TRY(read_number("CKD_SIMT_FAIL_WORD", 0, &settings.failing_word));
    return read_number("CKD_SIMT_FAIL_LAUNCH", 0, &settings.failing_launch);
}

static hipError_t read_settings(void)
{
    const char *target = read_text("CKD_SIMT_TARGET", "sm_90a");
    settings.pose = pose_find(target);
    RUNTIME_REQUIRE(settings.pose, "CKD_SIMT_TARGET is \"%s\", which is not emulated", target);
    uint32_t seed = 0;
    (void)!getrandom(&seed, sizeof seed, 0);
    RUNTIME_TRY(read_number("CKD_SIMT_SEED", seed, &settings.seed));
    RUNTIME_TRY(read_number("CKD_SIMT_PROCESSORS", 4, &settings.processors));
    RUNTIME_REQUIRE(settings.processors >= 1 && settings.processors <= 1024,
                    "CKD_SIMT_PROCESSORS is %" PRIu64 ", not from 1 to 1024", settings.processors);
    RUNTIME_TRY(read_number("CKD_SIMT_WRONG_MATRIX", 0, &settings.wrong_matrix));
    RUNTIME_TRY(read_number("CKD_SIMT_FAIL_ALLOCATION", 0, &settings.failing_allocation));
    RUNTIME_TRY(read_number("CKD_SIMT_ALLOCATION_FAILURES", 1, &settings.allocation_failures));
    return read_launch_failures();
}

static hipError_t create_gpus(void)
{
    const char *kinds = read_text("CKD_SIMT_DEVICES", "d");
    RUNTIME_REQUIRE(strspn(kinds, "di") == strlen(kinds) && strlen(kinds) <= MAX_GPUS,
                    "CKD_SIMT_DEVICES is \"%s\", not up to %d letters d or i", kinds, MAX_GPUS);
    for (; kinds[gpu_count]; gpu_count++) {
        gpus[gpu_count].integrated = kinds[gpu_count] == 'i';
        pthread_mutex_init(&gpus[gpu_count].lock, NULL);
        pthread_cond_init(&gpus[gpu_count].progress, NULL);
    }
    return hipSuccess;
}

/* Kernels find the instructions among the global symbols. */
static hipError_t export_instructions(void)
{
    Dl_info self;
    RUNTIME_REQUIRE(dladdr(&settings, &self) &&
                        dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL),
                    "the emulator cannot export its instructions");
    return hipSuccess;
}

hipError_t hipGetDeviceCount(int *count)
{
    if (gpu_count == 0) {
        uint64_t fail = 0;
        RUNTIME_TRY(read_number("CKD_SIMT_FAIL_OPEN", 0, &fail));
        if (fail)
            return runtime_fail(hipErrorNotInitialized, "injected failure to open the runtime");
        RUNTIME_TRY(read_settings());
        RUNTIME_TRY(export_instructions());
        RUNTIME_TRY(create_gpus());
        fprintf(stderr, "simt: CKD_SIMT_TARGET=%s CKD_SIMT_SEED=%" PRIu64 "\n",
                settings.pose->target, settings.seed);
    }
    *count = gpu_count;
    return gpu_count ? hipSuccess : runtime_fail(hipErrorNoDevice, "no device");
}

static hipError_t check_ordinal(int ordinal)
{
    if (ordinal < 0 || ordinal >= gpu_count)
        return runtime_fail(hipErrorInvalidDevice, "no device %d among %d", ordinal, gpu_count);
    return hipSuccess;
}

hipError_t hipSetDevice(int ordinal)
{
    RUNTIME_TRY(check_ordinal(ordinal));
    chosen = &gpus[ordinal];
    return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *out, int ordinal)
{
    RUNTIME_TRY(check_ordinal(ordinal));
    *out = (hipDeviceProp_t){
        .totalGlobalMem = GPU_MEMORY_BYTES,
        .multiProcessorCount = (int)settings.processors,
        .warpSize = (int)settings.pose->wave_size,
        .integrated = gpus[ordinal].integrated,
    };
    snprintf(out->name, sizeof out->name, "Emulated GPU %d", ordinal);
    return hipSuccess;
}

hipError_t platform_describe(int ordinal, driver_properties *out)
{
    RUNTIME_TRY(check_ordinal(ordinal));
    snprintf(out->target, sizeof out->target, "%s", settings.pose->target);
    out->lds_bytes = settings.pose->lds_bytes;
    return hipSuccess;
}

hipError_t platform_version(char *out, size_t size)
{
    snprintf(out, size, "simt %s", CKD_VERSION);
    return hipSuccess;
}
