/* The part of hipRTC that compile.c uses, on NVRTC. */
#pragma once

#include <nvrtc.h>

typedef nvrtcProgram hiprtcProgram;
typedef nvrtcResult hiprtcResult;

#define HIPRTC_SUCCESS NVRTC_SUCCESS

#define hiprtcCompileProgram nvrtcCompileProgram
#define hiprtcCreateProgram nvrtcCreateProgram
#define hiprtcDestroyProgram nvrtcDestroyProgram
#define hiprtcGetCode nvrtcGetCUBIN
#define hiprtcGetCodeSize nvrtcGetCUBINSize
#define hiprtcGetErrorString nvrtcGetErrorString
#define hiprtcGetProgramLog nvrtcGetProgramLog
#define hiprtcGetProgramLogSize nvrtcGetProgramLogSize
