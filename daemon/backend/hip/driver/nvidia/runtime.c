/* The HIP calls that take more than a change of name. */
#include "daemon/backend/hip/driver/nvidia/try.h"

#include <hip/hip_runtime_api.h>

const char *hipGetErrorString(hipError_t result)
{
    const char *text;
    return cuGetErrorString(result, &text) == CUDA_SUCCESS ? text : "the CUDA driver failed";
}

hipError_t hipGetDeviceCount(int *count)
{
    CU_TRY(cuInit(0));
    return cuDeviceGetCount(count);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *out, int ordinal)
{
    CUdevice device;
    CU_TRY(cuDeviceGet(&device, ordinal));
    CU_TRY(cuDeviceGetName(out->name, sizeof out->name, device));
    CU_TRY(cuDeviceTotalMem(&out->totalGlobalMem, device));
    CU_TRY(CU_ATTRIBUTE(&out->multiProcessorCount, MULTIPROCESSOR_COUNT, device));
    CU_TRY(CU_ATTRIBUTE(&out->warpSize, WARP_SIZE, device));
    return CU_ATTRIBUTE(&out->integrated, INTEGRATED, device);
}

/* As in HIP, the primary context lasts as long as the process. */
hipError_t hipSetDevice(int ordinal)
{
    static _Thread_local int current = -1;
    if (current >= 0 && ordinal == current)
        return CUDA_SUCCESS;
    CUdevice device;
    CUcontext context;
    CU_TRY(cuDeviceGet(&device, ordinal));
    CU_TRY(cuDevicePrimaryCtxRetain(&context, device));
    CU_TRY(cuCtxSetCurrent(context));
    current = ordinal;
    return CUDA_SUCCESS;
}

hipError_t hipMalloc(void **memory, size_t bytes)
{
    CUdeviceptr address;
    CU_TRY(cuMemAlloc(&address, bytes));
    *memory = (void *)address; // NOLINT(performance-no-int-to-ptr)
    return CUDA_SUCCESS;
}

hipError_t hipHostGetDevicePointer(void **mapped, void *host, unsigned flags)
{
    CUdeviceptr address;
    CU_TRY(cuMemHostGetDevicePointer(&address, host, flags));
    *mapped = (void *)address; // NOLINT(performance-no-int-to-ptr)
    return CUDA_SUCCESS;
}
