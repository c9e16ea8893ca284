/* ROCm's own header, with the calls that ckd makes sent through rocm.h. */
#pragma once

#include "daemon/backend/hip/driver/amd/rocm.h"

#include_next <hip/hip_runtime_api.h>

#define AMD_MISSING hipErrorSharedObjectSymbolNotFound
#define AMD_CALL(...) ROCM_CALL(ROCM_RUNTIME, AMD_MISSING, __VA_ARGS__)

#define hipGetErrorString(result)                                                                  \
    ((result) == AMD_MISSING && rocm_failure()                                                     \
         ? rocm_failure()                                                                          \
         : ROCM_CALL(ROCM_RUNTIME, rocm_failure(), hipGetErrorString, result))

#ifdef hipGetDeviceProperties /* ROCm 6 renames it */
#define hipGetDevicePropertiesR0600(...) AMD_CALL(hipGetDevicePropertiesR0600, __VA_ARGS__)
#else
#define hipGetDeviceProperties(...) AMD_CALL(hipGetDeviceProperties, __VA_ARGS__)
#endif

#define hipEventCreateWithFlags(...) AMD_CALL(hipEventCreateWithFlags, __VA_ARGS__)
#define hipEventDestroy(...) AMD_CALL(hipEventDestroy, __VA_ARGS__)
#define hipEventRecord(...) AMD_CALL(hipEventRecord, __VA_ARGS__)
#define hipFree(...) AMD_CALL(hipFree, __VA_ARGS__)
#define hipGetDeviceCount(...) AMD_CALL(hipGetDeviceCount, __VA_ARGS__)
#define hipGraphDestroy(...) AMD_CALL(hipGraphDestroy, __VA_ARGS__)
#define hipGraphExecDestroy(...) AMD_CALL(hipGraphExecDestroy, __VA_ARGS__)
#define hipGraphInstantiateWithFlags(...) AMD_CALL(hipGraphInstantiateWithFlags, __VA_ARGS__)
#define hipGraphLaunch(...) AMD_CALL(hipGraphLaunch, __VA_ARGS__)
#define hipHostGetDevicePointer(...) AMD_CALL(hipHostGetDevicePointer, __VA_ARGS__)
#define hipHostRegister(...) AMD_CALL(hipHostRegister, __VA_ARGS__)
#define hipHostUnregister(...) AMD_CALL(hipHostUnregister, __VA_ARGS__)
#define hipMalloc(...) AMD_CALL(hipMalloc, __VA_ARGS__)
#define hipMemGetInfo(...) AMD_CALL(hipMemGetInfo, __VA_ARGS__)
#define hipMemcpyAsync(...) AMD_CALL(hipMemcpyAsync, __VA_ARGS__)
#define hipMemcpyDtoHAsync(...) AMD_CALL(hipMemcpyDtoHAsync, __VA_ARGS__)
#define hipMemcpyHtoDAsync(...) AMD_CALL(hipMemcpyHtoDAsync, __VA_ARGS__)
#define hipMemsetD8Async(...) AMD_CALL(hipMemsetD8Async, __VA_ARGS__)
#define hipModuleGetFunction(...) AMD_CALL(hipModuleGetFunction, __VA_ARGS__)
#define hipModuleLaunchKernel(...) AMD_CALL(hipModuleLaunchKernel, __VA_ARGS__)
#define hipModuleLoadData(...) AMD_CALL(hipModuleLoadData, __VA_ARGS__)
#define hipModuleUnload(...) AMD_CALL(hipModuleUnload, __VA_ARGS__)
#define hipRuntimeGetVersion(...) AMD_CALL(hipRuntimeGetVersion, __VA_ARGS__)
#define hipSetDevice(...) AMD_CALL(hipSetDevice, __VA_ARGS__)
#define hipStreamBeginCapture(...) AMD_CALL(hipStreamBeginCapture, __VA_ARGS__)
#define hipStreamCreateWithFlags(...) AMD_CALL(hipStreamCreateWithFlags, __VA_ARGS__)
#define hipStreamDestroy(...) AMD_CALL(hipStreamDestroy, __VA_ARGS__)
#define hipStreamEndCapture(...) AMD_CALL(hipStreamEndCapture, __VA_ARGS__)
#define hipStreamQuery(...) AMD_CALL(hipStreamQuery, __VA_ARGS__)
#define hipStreamSynchronize(...) AMD_CALL(hipStreamSynchronize, __VA_ARGS__)
#define hipStreamWaitEvent(...) AMD_CALL(hipStreamWaitEvent, __VA_ARGS__)
