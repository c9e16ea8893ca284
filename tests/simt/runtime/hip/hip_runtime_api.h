/* The part of HIP that driver.c uses, implemented on the host. */
#pragma once

#include <stddef.h>

typedef enum hipError_t {
    hipSuccess = 0,
    hipErrorInvalidValue = 1,
    hipErrorOutOfMemory = 2,
    hipErrorNotInitialized = 3,
    hipErrorNoDevice = 100,
    hipErrorInvalidDevice = 101,
    hipErrorInvalidImage = 200,
    hipErrorNotFound = 500,
    hipErrorNotReady = 600,
    hipErrorLaunchFailure = 719
} hipError_t;

typedef struct symbol *hipFunction_t;
typedef struct module *hipModule_t;
typedef struct stream *hipStream_t;
typedef struct event *hipEvent_t;
typedef struct graph *hipGraph_t, *hipGraphExec_t;

typedef struct hipDeviceProp_t {
    char name[256];
    size_t totalGlobalMem;
    int multiProcessorCount, warpSize, integrated;
} hipDeviceProp_t;

enum { hipHostRegisterPortable = 1, hipHostRegisterMapped = 2, hipStreamNonBlocking = 1 };
enum { hipStreamCaptureModeRelaxed = 2, hipEventDisableTiming = 2, hipMemcpyDefault = 4 };

#define HIP_LAUNCH_PARAM_BUFFER_POINTER ((void *)1)
#define HIP_LAUNCH_PARAM_BUFFER_SIZE ((void *)2)
#define HIP_LAUNCH_PARAM_END ((void *)3)

/* The cause of the calling thread's latest failure. */
const char *hipGetErrorString(hipError_t result);

hipError_t hipGetDeviceCount(int *count);
hipError_t hipGetDeviceProperties(hipDeviceProp_t *out, int ordinal);
hipError_t hipSetDevice(int ordinal);

hipError_t hipMemGetInfo(size_t *available, size_t *total);
hipError_t hipMalloc(void **memory, size_t bytes);
hipError_t hipFree(void *memory);
hipError_t hipHostRegister(void *host, size_t bytes, unsigned flags);
hipError_t hipHostGetDevicePointer(void **mapped, void *host, unsigned flags);
hipError_t hipHostUnregister(void *host);

hipError_t hipStreamCreateWithFlags(hipStream_t *out, unsigned flags);
hipError_t hipStreamDestroy(hipStream_t self);
hipError_t hipStreamQuery(hipStream_t self);
hipError_t hipStreamSynchronize(hipStream_t self);
hipError_t hipMemsetD8Async(void *to, unsigned char value, size_t bytes, hipStream_t queue);
hipError_t hipMemcpyHtoDAsync(void *to, void *from, size_t bytes, hipStream_t queue);
hipError_t hipMemcpyDtoHAsync(void *to, void *from, size_t bytes, hipStream_t queue);

hipError_t hipMemcpyAsync(void *to, void *from, size_t bytes, int kind, hipStream_t queue);
hipError_t hipEventCreateWithFlags(hipEvent_t *out, unsigned flags);
hipError_t hipEventDestroy(hipEvent_t self);
hipError_t hipEventRecord(hipEvent_t self, hipStream_t queue);
hipError_t hipStreamWaitEvent(hipStream_t queue, hipEvent_t awaited, unsigned flags);

hipError_t hipStreamBeginCapture(hipStream_t self, int mode);
hipError_t hipStreamEndCapture(hipStream_t self, hipGraph_t *out);
hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *out, hipGraph_t captured,
                                        unsigned long long flags);
hipError_t hipGraphLaunch(hipGraphExec_t ready, hipStream_t queue);
hipError_t hipGraphDestroy(hipGraph_t captured);
#define hipGraphExecDestroy hipGraphDestroy

hipError_t hipModuleLoadData(hipModule_t *out, const void *code);
hipError_t hipModuleUnload(hipModule_t self);
hipError_t hipModuleGetFunction(hipFunction_t *out, hipModule_t self, const char *name);
hipError_t hipModuleLaunchKernel(hipFunction_t kernel, unsigned blocks_x, unsigned blocks_y,
                                 unsigned blocks_z, unsigned threads_x, unsigned threads_y,
                                 unsigned threads_z, unsigned lds_bytes, hipStream_t queue,
                                 void **parameters, void **extra);
