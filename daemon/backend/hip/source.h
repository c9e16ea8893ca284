/* A kernel's self-contained HIP source: the tile library, then a few generated lines. */
#pragma once

#include "daemon/backend/hip/spec.h"

/* Every file of kernels/, in one text, which the build generates. */
extern const char source_library[];

/* The caller frees the text. NULL if memory ran out. */
char *source_generate(const kernel_spec *spec);
