#pragma once

#include <hip/hip_runtime_api.h>

#include <stdio.h>

/* Writes `product` and the HIP release that is loaded, as in "HIP 6.3.42134". */
static inline hipError_t amd_release(const char *product, char *out, size_t size)
{
    int version;
    const hipError_t result = hipRuntimeGetVersion(&version);
    if (result == hipSuccess)
        snprintf(out, size, "%s %d.%d.%d", product, version / 10000000, version / 100000 % 100,
                 version % 100000);
    return result;
}
