#include "daemon/backend/hip/driver/compiler.h"

#include <cuda.h>
#include <nvrtc.h>

#include <stdio.h>

const char platform_target_option[] = "--gpu-architecture=";
const char *const platform_options[] = {
    "--std=c++17",
    /* HIP lets device code call any constexpr function. */
    "--device-as-default-execution-space",
#if CUDA_VERSION >= 12090
    /* ckd has its own cache, and NVRTC would start the driver to reach this one. */
    "--no-cache",
#endif
    NULL,
};

bool platform_compiler_version(char *out, size_t size)
{
    int major, minor;
    if (nvrtcVersion(&major, &minor) != NVRTC_SUCCESS)
        return false;
    snprintf(out, size, "NVRTC %d.%d", major, minor);
    return true;
}
