/* The part of hipRTC that compile.c uses, on the host's clang. */
#pragma once

#include <stddef.h>

typedef enum hiprtcResult { HIPRTC_SUCCESS = 0, HIPRTC_ERROR_COMPILATION = 6 } hiprtcResult;
typedef struct program *hiprtcProgram;

const char *hiprtcGetErrorString(hiprtcResult result);
hiprtcResult hiprtcCreateProgram(hiprtcProgram *out, const char *source, const char *name,
                                 int header_count, const char **headers, const char **header_names);
hiprtcResult hiprtcDestroyProgram(hiprtcProgram *self);
hiprtcResult hiprtcCompileProgram(hiprtcProgram self, int count, const char **options);
hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram self, size_t *bytes);
hiprtcResult hiprtcGetProgramLog(hiprtcProgram self, char *out);
hiprtcResult hiprtcGetCodeSize(hiprtcProgram self, size_t *bytes);
hiprtcResult hiprtcGetCode(hiprtcProgram self, char *out);
