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
    tile_family f16, bf16, f32, f64, i8;
    /* The rest have no tiles on GPUs that lack them. */
    tile_family streaming; /* 16-bit types by i4 */
    tile_family hopper;    /* 16-bit types, i8 and TF32; its rate is that of the first */
    tile_family promoting; /* the same pipeline, for fp8 and split precision */
    tile_family hopper_f32, hopper_f64, hopper_i4; /* the same pipeline, with atoms */
} target;

/* NULL for an architecture that we do not know. */
const target *target_find(const char *name);

/* The path that works on any GPU: no matrix instructions, and modest tiles. */
const target *target_portable(const char *name);

/* The types that have a general kernel. The others are converted to one of them. */
#define TARGET_GENERAL_TYPES                                                                       \
    {                                                                                              \
        CK_F16, CK_BF16, CK_F32, CK_F64, CK_I8                                                     \
    }

const tile_family *target_family(const target *gpu, ck_type type);

/* The GEMM kernel that takes any shape and strides. */
kernel_spec target_general_gemm(const target *gpu, ck_type type);

/* The same for an a of windows, and a b whose rows are aligned. */
kernel_spec target_general_conv(const target *gpu, ck_type type);
