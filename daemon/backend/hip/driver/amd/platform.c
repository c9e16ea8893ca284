#include "daemon/backend/hip/driver/platform.h"
#include "daemon/backend/hip/driver/amd/release.h"

#include <string.h>

const char *const platform_device_file = "/dev/kfd";

hipError_t platform_version(char *out, size_t size)
{
    return amd_release("HIP", out, size);
}

hipError_t platform_describe(int ordinal, driver_properties *out)
{
    hipDeviceProp_t found;
    const hipError_t result = hipGetDeviceProperties(&found, ordinal);
    if (result != hipSuccess)
        return result;
    /* Code for "gfx90a" runs on "gfx90a:sramecc+:xnack-", and with any other features. */
    snprintf(out->target, sizeof out->target, "%.*s", (int)strcspn(found.gcnArchName, ":"),
             found.gcnArchName);
    out->lds_bytes = (uint32_t)found.sharedMemPerBlock;
    return hipSuccess;
}

hipError_t platform_allow_lds(hipFunction_t function, uint32_t bytes)
{
    (void)function, (void)bytes; /* Any kernel may ask for all of it. */
    return hipSuccess;
}

hipError_t platform_launch(hipStream_t stream, const driver_launch *launch)
{
    (void)stream, (void)launch;
    return hipErrorNotSupported;
}

hipError_t platform_encode_tensor_map(const driver_tensor_map *map, void *out)
{
    (void)map, (void)out;
    return hipErrorNotSupported;
}

hipError_t platform_encode_window_map(const driver_window_map *map, void *out)
{
    (void)map, (void)out;
    return hipErrorNotSupported;
}
