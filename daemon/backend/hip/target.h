/* What we know of each GPU architecture: its matrix atoms, and the tiles that suit it. */
#pragma once

#include "daemon/backend/hip/spec.h"

/* The kernels of one element type on one pipeline. */
typedef struct tile_family {
    spec_atom atom;
    const tile_shape *tiles; /* until one of no rows; the first is the general kernel's */
    double rate;             /* roughly, one processor's multiply-adds in a nanosecond */
} tile_family;

typedef struct target {
    const char *names; /* separated by spaces; empty for the portable path */
    int wave_size;
    int lds_bytes; /* the most that one block can have */
    tile_family f16, bf16, f32;
    tile_family hopper; /* for the 16-bit types; without tiles on other GPUs */
} target;

/* NULL for an architecture that we do not know. */
const target *target_find(const char *name);

/* The path that works on any GPU: no matrix instructions, and modest tiles. */
const target *target_portable(const char *name);

const tile_family *target_family(const target *gpu, ck_type type);

/* The GEMM kernel that takes any shape and strides. */
kernel_spec target_general_gemm(const target *gpu, ck_type type);

#define TARGET_MAX_DEFAULTS 256

/* Lists a kernel for each type, tile and pair of layouts, the general ones first. */
size_t target_default_kernels(const target *gpu, kernel_spec out[TARGET_MAX_DEFAULTS]);
