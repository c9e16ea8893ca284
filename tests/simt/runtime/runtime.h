/* The emulated devices, as the files that implement HIP see them. */
#pragma once

#include "daemon/backend/hip/driver/platform.h"
#include "tests/simt/machine/machine.h"
#include "tests/simt/runtime/pose.h"

#include <pthread.h>
#include <stdatomic.h>

/* Read from the environment when the runtime opens. */
typedef struct runtime_settings {
    const pose *pose;
    uint64_t processors, seed, wrong_matrix;
    uint64_t failing_allocation, failing_launch; /* counted from 1; 0 for none */
    uint64_t allocation_failures;                /* in a row, from that one on */
    uint64_t failing_word;      /* launches fail whose arguments hold it; 0 for none */
    const char *failing_kernel; /* and those with this in their name; NULL for none */
    enum { FAILURE_FAULT, FAILURE_ABORT, FAILURE_HANG } failure;
} runtime_settings;

typedef struct gpu {
    bool integrated;
    pthread_mutex_t lock; /* of all that follows, and of the device's streams */
    pthread_cond_t progress;
    struct stream *streams;
    uint64_t streams_made;
    struct allocation *allocations;
    size_t allocated_bytes;
    char fault[CK_MESSAGE_SIZE]; /* once set, nothing more runs */
} gpu;

#define GPU_MEMORY_BYTES ((size_t)4 << 30)

extern runtime_settings settings;

/* Notes the cause for hipGetErrorString(), and returns `result`. */
__attribute__((format(printf, 2, 3))) hipError_t runtime_fail(hipError_t result, const char *format,
                                                              ...);

/* The calling thread's device. As in CUDA's driver API, there is none until it chooses one. */
hipError_t runtime_gpu(gpu **out);

/* Returns the device's fault, if it has one. Requires its lock. */
hipError_t runtime_check(const gpu *device);

/* Waits for all that has been queued on the device so far. */
void stream_drain_all(gpu *device);
gpu *stream_gpu(hipStream_t self);
/* `fault` makes the device fail, as the settings say. */
hipError_t stream_launch(hipStream_t self, const machine_launch *launch, bool fault);

#define RUNTIME_TRY(call)                                                                          \
    do {                                                                                           \
        const hipError_t result_ = (call);                                                         \
        if (result_ != hipSuccess)                                                                 \
            return result_;                                                                        \
    } while (0)

/* Refuses the call unless the condition holds. The other arguments give the cause. */
#define RUNTIME_REQUIRE(condition, ...)                                                            \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return runtime_fail(hipErrorInvalidValue, __VA_ARGS__);                                \
    } while (0)
