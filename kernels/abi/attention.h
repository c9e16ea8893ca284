/* The arguments of the attention kernels. Strides are in elements. */
#pragma once
#include "abi.h"

#define ABI_ATTENTION_PARTS 16

/* As ck_causal. */
enum { ABI_NOT_CAUSAL, ABI_TOP_LEFT, ABI_BOTTOM_RIGHT };
/* A part's tensors. */
enum { ABI_QUERIES, ABI_KEYS, ABI_VALUES, ABI_ANSWERS, ABI_MASK, ABI_HEADED };

typedef struct abi_heads {
    abi_address address;
    abi_size batch_stride, head_stride;
} abi_heads;

/* What the parts of one launch have in common. */
typedef struct abi_attention_form {
    abi_size row_strides[ABI_MASK], element_strides[ABI_HEADED];
    abi_size extent_strides[2]; /* of the lengths or offsets of queries, then of keys */
    int extent_types[2];        /* 0 where there are none */
    int packed;                 /* they are offsets */
    int kv_heads, group;        /* a group of q's heads shares one of k and v */
    int dim, value_dim;
    int causal, window; /* a window of 0 is none */
    int mask_type;      /* 0 if there is none */
    unsigned aligned;   /* bit i: every row of tensor i is contiguous, and is whole chunks */
    float scale;        /* times log2(e) */
} abi_attention_form;

/* A key head's rows are its queries, each with every head of the group. A block takes one tile of
 * those rows, one slice of the values' columns, and one of `splits` shares of the keys. */
typedef struct abi_attention_part {
    abi_heads tensors[ABI_HEADED];
    abi_size mask_row_stride;
    abi_address extents[2];
    int sequences, queries, keys;
    unsigned tiles; /* for each key head of a sequence, or of all if they are packed */
    unsigned splits;
} abi_attention_part;

/* After each row of unscaled sums come its highest score and its total weight. */
#define ABI_ATTENTION_PITCH(width) ((width) + 4)

typedef struct abi_attention {
    unsigned ends[ABI_ATTENTION_PARTS]; /* of each part's blocks */
    abi_attention_form form;
    abi_address partials; /* a tile of such rows for each block, if any part is split */
    abi_address arrivals; /* a 32-bit counter for each block, zero between launches */
    abi_attention_part parts[ABI_ATTENTION_PARTS];
    abi_signal signal;
} abi_attention;

#define ABI_ATTENTION_BIASES 512 /* keys whose mask is kept in LDS at once */

/* The portable kernel's tile is square, and its slice of the values twice as wide. */
#define ABI_ATTENTION_SIDE 64

/* ---- Long sequences on sm_90a ---- */

#define ABI_LONG_SIDE 128 /* queries in a tile, and keys in a step */

typedef struct abi_long_attention {
    /* Of [layers, length, dim], where a part's batch and head strides count layers. */
    abi_tensor_map maps[ABI_MASK];
    abi_attention_form form;
    abi_attention_part part; /* whose tiles are of one head of q */
    unsigned band;           /* heads that are worked on together, to share L2 */
    abi_address tickets;     /* a 32-bit counter, zero between launches */
    abi_signal signal;
} abi_long_attention;
