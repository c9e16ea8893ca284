/* All that tells one kernel from another, and what follows from it. No GPU is needed. */
#pragma once

#include "kernels/abi.h"

#include <ckclient.h>
#include <stdio.h>

typedef enum spec_kind {
    SPEC_COPY,
    SPEC_CONVERT,
    SPEC_PORTABLE,
    SPEC_STREAMING,
    SPEC_HOPPER,
    /* The rest have a row in family.c. */
    SPEC_MAP,
    SPEC_ROWS,
    SPEC_STATISTICS,
    SPEC_GATHER,
    SPEC_PAD,
    SPEC_SLAB,
    SPEC_TRANSPOSE,

    SPEC_CONV,
    SPEC_DEPTHWISE,
    SPEC_STEM,
    SPEC_POOL,
    SPEC_RESIZE,

    SPEC_ATTENTION,
    SPEC_LONG_ATTENTION,
    SPEC_ROPE,
    SPEC_APPEND,

    SPEC_REDUCE,
    SPEC_SCAN,
    SPEC_MARK,
    SPEC_SELECT,
    SPEC_HISTOGRAM,
    SPEC_DIFFERENCE,

    SPEC_SORT_ROWS,
    SPEC_SORT_COUNT,
    SPEC_SORT_SWEEP,
    SPEC_TOP_K,
    SPEC_NTH,
    SPEC_MERGE,
    SPEC_SEARCH,
    SPEC_KINDS
} spec_kind;

/* The matrix atoms of kernels/arch. */
typedef enum spec_atom { ATOM_FMA, ATOM_MMA, ATOM_MFMA, ATOM_WMMA, ATOM_DOT } spec_atom;

/* The part of d that one block computes, and how the block is arranged. */
typedef struct tile_shape {
    int rows, cols;
    int depth;    /* 16-byte chunks of k in one step */
    int resident; /* blocks that must fit on a processor at once */
    /* Of waves that multiply with an atom; 0 for wgmma. */
    int waves_down, waves_across;
    /* The Hopper pipeline. */
    int groups; /* of four multiplying waves */
    int cluster_down, cluster_across;
    int swapped;
    int stages;       /* at most; fewer than fit leave room for the next kernel to start */
    int cluster_deep; /* if not 0, so many blocks share k, and leave by ABI_EXIT_PAIRS */
} tile_shape;

#define SPEC_DETAILS 64

/* Without padding, and zeros where a field does not apply, so that equal specs have equal bytes. */
typedef struct kernel_spec {
    int kind;
    int threads, lds_bytes;
    int type, b_type, atom;
    int a_layout, b_layout;
    tile_shape tile;
    int splits;                  /* ABI_NO_SPLITS and so on */
    int scale_type, scale_group; /* of streamed i4 weights */
    /* The Hopper pipeline. */
    int staging_bytes;
    int promotes;      /* whether each step's sums move on to ordinary adders */
    int exit;          /* ABI_EXIT_STAGED and so on */
    abi_fusion fusion; /* compiled in, unless the exit is staged */
    int lined_term;    /* as in gemm_problem, if the kernel makes use of it */
    /* A family's kernel sets `kind`, `threads`, `lds_bytes`, `tile.resident` and these. The other
     * fields, and `detail`, mean what the family likes. */
    int cluster;        /* blocks, on sm_90a; 0 means 1 */
    int has_spare_wave; /* which stores inherited signals, so that no extra block has to */
    int detail[SPEC_DETAILS];
} kernel_spec;

#define SPEC_NAME_SIZE 192

kernel_spec spec_copy(void);
kernel_spec spec_convert(void);

/* These complete a spec that has its types, layouts and tile, and whichever options apply. */
void spec_make_portable(kernel_spec *spec, int wave_size);
void spec_make_streaming(kernel_spec *spec, int wave_size);
void spec_make_hopper(kernel_spec *spec);

/* Whether the Hopper pipeline's boxes can hold the spec's operands. */
bool spec_hopper_accepts(const kernel_spec *spec);

static inline bool spec_is_gemm(const kernel_spec *spec)
{
    return spec->kind >= SPEC_PORTABLE && spec->kind <= SPEC_HOPPER;
}

/* The bytes of one sum of products. */
static inline int spec_sum_bytes(const kernel_spec *spec)
{
    return spec->type == CK_F64 ? 8 : 4;
}

static inline int tile_cluster(const tile_shape *tile)
{
    return tile->groups ? tile->cluster_down * tile->cluster_across *
                              (tile->cluster_deep ? tile->cluster_deep : 1)
                        : 1;
}

/* The elements of k in one step. */
static inline int tile_span(const tile_shape *tile, ck_type type)
{
    return tile->depth * ABI_CHUNK_BYTES / (int)ck_type_size(type);
}

const char *spec_atom_name(spec_atom atom);

/* The part of a symbol that tells a compiled-in epilogue. */
void spec_describe_fusion(const abi_fusion *fusion, FILE *name);

/* The kernel's symbol, which is also how users see it. */
void spec_name(const kernel_spec *spec, char name[SPEC_NAME_SIZE]);
