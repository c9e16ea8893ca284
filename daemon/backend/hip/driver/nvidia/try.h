#pragma once

#include <cuda.h>

/* Returns a failure to the caller. */
#define CU_TRY(call)                                                                               \
    do {                                                                                           \
        const CUresult tried_ = (call);                                                            \
        if (tried_ != CUDA_SUCCESS)                                                                \
            return tried_;                                                                         \
    } while (0)

#define CU_ATTRIBUTE(out, name, device)                                                            \
    cuDeviceGetAttribute(out, CU_DEVICE_ATTRIBUTE_##name, device)
