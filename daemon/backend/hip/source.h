/* A kernel's self-contained HIP source: the headers that it needs, then a few generated lines. */
#pragma once

#include "daemon/backend/hip/spec.h"

#include <stdio.h>

typedef struct source_file {
    const char *name, *text;
} source_file;

/* Every file of kernels/, up to one with no name. The build generates it. */
extern const source_file source_files[];

/* The caller frees the text. NULL if memory ran out. */
char *source_generate(const kernel_spec *spec);

/* Tells one version of kernels/ from another. */
uint64_t source_fingerprint(void);

/* Members of a kernel's `struct config`. */
void source_constant(FILE *out, const char *name, int value);
void source_type(FILE *out, const char *name, int type);
void source_fusion(FILE *out, const abi_fusion *fusion); /* `result` and fusion() */
