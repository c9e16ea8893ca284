/* The part of HIP that driver.c uses, on the CUDA driver API. */
#pragma once

#include <cuda.h>

typedef CUresult hipError_t;
typedef CUevent hipEvent_t;
typedef CUfunction hipFunction_t;
typedef CUgraph hipGraph_t;
typedef CUgraphExec hipGraphExec_t;
typedef CUmodule hipModule_t;
typedef CUstream hipStream_t;

typedef struct hipDeviceProp_t {
    char name[256];
    size_t totalGlobalMem;
    int multiProcessorCount, warpSize, integrated;
} hipDeviceProp_t;

#define hipSuccess CUDA_SUCCESS
#define hipErrorNoDevice CUDA_ERROR_NO_DEVICE
#define hipErrorNotReady CUDA_ERROR_NOT_READY
#define hipErrorOutOfMemory CUDA_ERROR_OUT_OF_MEMORY
#define hipEventDisableTiming CU_EVENT_DISABLE_TIMING
#define hipHostRegisterMapped CU_MEMHOSTREGISTER_DEVICEMAP
#define hipHostRegisterPortable CU_MEMHOSTREGISTER_PORTABLE
#define hipStreamCaptureModeRelaxed CU_STREAM_CAPTURE_MODE_RELAXED
#define hipStreamNonBlocking CU_STREAM_NON_BLOCKING
#define HIP_LAUNCH_PARAM_BUFFER_POINTER CU_LAUNCH_PARAM_BUFFER_POINTER
#define HIP_LAUNCH_PARAM_BUFFER_SIZE CU_LAUNCH_PARAM_BUFFER_SIZE
#define HIP_LAUNCH_PARAM_END CU_LAUNCH_PARAM_END

#define hipEventCreateWithFlags cuEventCreate
#define hipEventDestroy cuEventDestroy
#define hipEventRecord cuEventRecord
#define hipGraphDestroy cuGraphDestroy
#define hipGraphExecDestroy cuGraphExecDestroy
#define hipGraphInstantiateWithFlags cuGraphInstantiateWithFlags
#define hipGraphLaunch cuGraphLaunch
#define hipHostRegister cuMemHostRegister
#define hipHostUnregister cuMemHostUnregister
#define hipMemGetInfo cuMemGetInfo
#define hipModuleGetFunction cuModuleGetFunction
#define hipModuleLoadData cuModuleLoadData
#define hipModuleUnload cuModuleUnload
#define hipStreamBeginCapture cuStreamBeginCapture
#define hipStreamEndCapture cuStreamEndCapture
#define hipStreamCreateWithFlags cuStreamCreate
#define hipStreamDestroy cuStreamDestroy
#define hipStreamQuery cuStreamQuery
#define hipStreamSynchronize cuStreamSynchronize
#define hipStreamWaitEvent cuStreamWaitEvent

/* HIP's device addresses are pointers, and CUDA's are integers. */
#define hipFree(memory) cuMemFree((CUdeviceptr)(memory))
#define hipMemcpyAsync(to, from, bytes, kind, stream)                                              \
    cuMemcpyAsync((CUdeviceptr)(to), (CUdeviceptr)(from), bytes, stream)
#define hipMemcpyDtoHAsync(to, from, ...) cuMemcpyDtoHAsync(to, (CUdeviceptr)(from), __VA_ARGS__)
#define hipMemcpyHtoDAsync(to, ...) cuMemcpyHtoDAsync((CUdeviceptr)(to), __VA_ARGS__)
#define hipMemsetD8Async(to, ...) cuMemsetD8Async((CUdeviceptr)(to), __VA_ARGS__)
hipError_t hipMalloc(void **memory, size_t bytes);
hipError_t hipHostGetDevicePointer(void **mapped, void *host, unsigned flags);

const char *hipGetErrorString(hipError_t result);
hipError_t hipGetDeviceCount(int *count);
hipError_t hipGetDeviceProperties(hipDeviceProp_t *out, int ordinal);
hipError_t hipSetDevice(int ordinal);

/* Given an argument buffer, CUDA expects it to hold the padding before an over-aligned parameter.
 * Kernels here have one parameter, so the buffer is passed as that parameter instead. */
#define hipModuleLaunchKernel(function, gx, gy, gz, bx, by, bz, lds, stream, parameters, extra)    \
    cuLaunchKernel(function, gx, gy, gz, bx, by, bz, lds, stream, &(extra)[1], NULL)
