/* What a platform adds to <hip/hiprtc.h>. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Names the compiler and its release. The kernel cache is keyed by it. */
bool platform_compiler_version(char *out, size_t size);

/* The option that the target's name is appended to. */
extern const char platform_target_option[];

/* The options of every compilation, then NULL. */
extern const char *const platform_options[];
