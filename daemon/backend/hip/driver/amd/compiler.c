#include "daemon/backend/hip/driver/compiler.h"
#include "daemon/backend/hip/driver/amd/release.h"

const char platform_target_option[] = "--offload-arch=";
const char *const platform_options[] = {"-std=c++17", "-O3", NULL};

bool platform_compiler_version(char *out, size_t size)
{
    /* hiprtcVersion() gives the same answer in every ROCm release. */
    return amd_release("hipRTC", out, size) == hipSuccess;
}
