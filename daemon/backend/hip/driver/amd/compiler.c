#include "daemon/backend/hip/driver/compiler.h"
#include "daemon/backend/hip/driver/amd/release.h"

#include <hip/hiprtc.h>

const char platform_target_option[] = "--offload-arch=";
const char *const platform_options[] = {"-std=c++17", "-O3", NULL};

bool platform_compiler_version(char *out, size_t size)
{
    /* A ROCm without hipRTC is reported at once, not at the first kernel. */
    if (!rocm_find(ROCM_RTC, "hiprtcCompileProgram"))
        amd_rtc_missing();
    /* hiprtcVersion() gives the same answer in every ROCm release. */
    return amd_release("hipRTC", out, size) == hipSuccess;
}
