/* ROCm's own header, with the calls that compile.c makes sent through rocm.h. */
#pragma once

#include "daemon/backend/hip/driver/amd/rocm.h"

#include_next <hip/hiprtc.h>

#include <err.h>
#include <stdlib.h>

static inline hiprtcResult amd_rtc_missing(void)
{
    errx(EXIT_FAILURE, "%s", rocm_failure());
}

#define AMD_RTC(...) ROCM_CALL(ROCM_RTC, amd_rtc_missing(), __VA_ARGS__)

#define hiprtcGetErrorString(result)                                                               \
    ROCM_CALL(ROCM_RTC, rocm_failure(), hiprtcGetErrorString, result)

#define hiprtcCompileProgram(...) AMD_RTC(hiprtcCompileProgram, __VA_ARGS__)
#define hiprtcCreateProgram(...) AMD_RTC(hiprtcCreateProgram, __VA_ARGS__)
#define hiprtcDestroyProgram(...) AMD_RTC(hiprtcDestroyProgram, __VA_ARGS__)
#define hiprtcGetCode(...) AMD_RTC(hiprtcGetCode, __VA_ARGS__)
#define hiprtcGetCodeSize(...) AMD_RTC(hiprtcGetCodeSize, __VA_ARGS__)
#define hiprtcGetProgramLog(...) AMD_RTC(hiprtcGetProgramLog, __VA_ARGS__)
#define hiprtcGetProgramLogSize(...) AMD_RTC(hiprtcGetProgramLogSize, __VA_ARGS__)
