#include "daemon/backend/hip/driver/platform.h"
#include "daemon/backend/hip/driver/nvidia/try.h"
#include "proto/error.h"

#include <stdio.h>
#include <string.h>

const char *const platform_device_file = "/dev/nvidiactl";

hipError_t platform_version(char *out, size_t size)
{
    int version;
    CU_TRY(cuDriverGetVersion(&version));
    snprintf(out, size, "CUDA %d.%d", version / 1000, version % 1000 / 10);
    return CUDA_SUCCESS;
}

hipError_t platform_describe(int ordinal, driver_properties *out)
{
    CUdevice device;
    int major, minor, lds_bytes;
    CU_TRY(cuDeviceGet(&device, ordinal));
    CU_TRY(CU_ATTRIBUTE(&major, COMPUTE_CAPABILITY_MAJOR, device));
    CU_TRY(CU_ATTRIBUTE(&minor, COMPUTE_CAPABILITY_MINOR, device));
    CU_TRY(CU_ATTRIBUTE(&lds_bytes, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device));
    /* wgmma exists only in the target with the suffix. */
    const char *suffix = major == 9 && minor == 0 ? "a" : "";
    snprintf(out->target, sizeof out->target, "sm_%d%d%s", major, minor, suffix);
    out->lds_bytes = (uint32_t)lds_bytes;
    return CUDA_SUCCESS;
}

hipError_t platform_allow_lds(hipFunction_t function, uint32_t bytes)
{
    return cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                              (int)bytes);
}

hipError_t platform_launch(hipStream_t stream, const driver_launch *launch)
{
    CUlaunchAttribute attributes[2];
    unsigned count = 0;
    if (launch->cluster > 1)
        attributes[count++] = (CUlaunchAttribute){
            .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
            .value.clusterDim = {launch->cluster, 1, 1},
        };
    if (launch->early)
        attributes[count++] = (CUlaunchAttribute){
            .id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            .value.programmaticStreamSerializationAllowed = 1,
        };
    const CUlaunchConfig config = {
        .gridDimX = launch->blocks,
        .gridDimY = 1,
        .gridDimZ = 1,
        .blockDimX = launch->threads,
        .blockDimY = 1,
        .blockDimZ = 1,
        .sharedMemBytes = launch->lds_bytes,
        .hStream = stream,
        .attrs = attributes,
        .numAttrs = count,
    };
    void *parameters[] = {(void *)launch->arguments};
    return cuLaunchKernelEx(&config, (CUfunction)launch->function, parameters, NULL);
}

/* The copy engine only moves elements, so their size is all that matters. */
static CUresult element_type(uint32_t bytes, CUtensorMapDataType *type)
{
    switch (bytes) {
    case 1:
        *type = CU_TENSOR_MAP_DATA_TYPE_UINT8;
        return CUDA_SUCCESS;
    case 2:
        *type = CU_TENSOR_MAP_DATA_TYPE_UINT16;
        return CUDA_SUCCESS;
    case 4:
        *type = CU_TENSOR_MAP_DATA_TYPE_UINT32;
        return CUDA_SUCCESS;
    case 8:
        *type = CU_TENSOR_MAP_DATA_TYPE_UINT64;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

hipError_t platform_encode_tensor_map(const driver_tensor_map *map, void *out)
{
    static const cuuint32_t every_element[] = {1, 1, 1};
    CUtensorMapDataType type;
    CU_TRY(element_type(map->element_bytes, &type));

    CUtensorMap encoded; /* Its type is aligned more strictly than `out`. */
    _Static_assert(sizeof encoded == DRIVER_TENSOR_MAP_BYTES, "the kernels' size of a tensor map");
    void *address = (void *)(uintptr_t)map->address; // NOLINT(performance-no-int-to-ptr)
    CU_TRY(cuTensorMapEncodeTiled(&encoded, type, CK_COUNTOF(map->shape), address, map->shape,
                                  map->stride_bytes, map->box, every_element,
                                  CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                  CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                                  CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE /* which is zeros */));
    memcpy(out, &encoded, sizeof encoded);
    return CUDA_SUCCESS;
}

hipError_t platform_encode_window_map(const driver_window_map *map, void *out)
{
    cuuint32_t steps[] = {1, 1, 1, 1, 1};
    memcpy(steps + 1, map->steps, (map->rank - 2) * sizeof *steps);
    CUtensorMapDataType type;
    CU_TRY(element_type(map->element_bytes, &type));

    CUtensorMap encoded;
    void *address = (void *)(uintptr_t)map->address; // NOLINT(performance-no-int-to-ptr)
    CU_TRY(cuTensorMapEncodeIm2col(
        &encoded, type, map->rank, address, map->shape, map->stride_bytes, map->lower, map->upper,
        128 / map->element_bytes, map->pixels, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
        CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    memcpy(out, &encoded, sizeof encoded);
    return CUDA_SUCCESS;
}
