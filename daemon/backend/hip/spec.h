/* All that tells one kernel from another, and what follows from it. No GPU is needed. */
#pragma once

#include "kernels/abi.h"

#include <ckclient.h>

typedef enum spec_kind { SPEC_COPY, SPEC_PORTABLE, SPEC_HOPPER } spec_kind;

/* The matrix atoms of kernels/arch. */
typedef enum spec_atom { ATOM_FMA, ATOM_MMA, ATOM_MFMA, ATOM_WMMA, ATOM_DOT } spec_atom;

/* The part of d that one block computes, and how the block is arranged. */
typedef struct tile_shape {
    int rows, cols;
    int depth; /* 16-byte chunks of k in one step */
    /* The portable pipeline. */
    int waves_down, waves_across;
    /* The Hopper pipeline. */
    int groups; /* of four multiplying waves */
    int cluster_down, cluster_across;
    int swapped;
} tile_shape;

/* Only ints, and zeros where a field does not apply, so that equal specs have equal bytes. */
typedef struct kernel_spec {
    int kind;
    int threads, lds_bytes;
    int type, atom;
    int a_layout, b_layout;
    tile_shape tile;
    /* The Hopper pipeline. */
    int stages, staging_bytes;
    int splits;        /* whether it can share a tile's k with other workers */
    int boxed_result;  /* whether the copy engine writes d */
    abi_fusion fusion; /* compiled in, if so */
} kernel_spec;

#define SPEC_NAME_SIZE 128

kernel_spec spec_copy(void);
kernel_spec spec_portable(ck_type type, spec_atom atom, const tile_shape *tile, int wave_size,
                          int a_layout, int b_layout);
/* With a `fusion`, the result is boxed. */
kernel_spec spec_hopper(ck_type type, const tile_shape *tile, int a_layout, int b_layout,
                        const abi_fusion *fusion, bool splits);

/* Whether the Hopper pipeline's boxes can hold operands of these layouts. */
bool spec_hopper_accepts(const tile_shape *tile, int a_layout, int b_layout);

static inline int tile_cluster(const tile_shape *tile)
{
    return tile->groups ? tile->cluster_down * tile->cluster_across : 1;
}

/* The elements of k in one step. */
static inline int tile_span(const tile_shape *tile, ck_type type)
{
    return tile->depth * ABI_CHUNK_BYTES / (int)ck_type_size(type);
}

const char *spec_atom_name(spec_atom atom);

/* The kernel's symbol, which is also how users see it. */
void spec_name(const kernel_spec *spec, char name[SPEC_NAME_SIZE]);
