/* Kernel arguments, shared by the host's C and the device's C++. Neither may include a header. */
#pragma once

typedef unsigned long long abi_address;
typedef long long abi_size;

#define ABI_MAX_RANK 8
#define ABI_MAX_PARTS 64
#define ABI_CHUNK_BYTES 16 /* the widest access of one lane */

/* What the last block to finish stores, once every block's results are visible to the host. */
typedef struct abi_signal {
    abi_address arrivals; /* a 32-bit counter, zero between launches */
    unsigned count;       /* 0 if later kernels belong to the same batch */
    struct {
        abi_address address;
        unsigned long long value;
    } stores[ABI_MAX_PARTS + 1];
} abi_signal;

/* ---- Copy ----
 *
 * An item is up to one chunk of elements along one axis, `run_axis`. Items are numbered with axis 0
 * the fastest. All parts have the same geometry, but for the length of their slowest axis. */
typedef struct abi_copy {
    unsigned element_bytes, rank, run_axis, blocks_per_part;
    abi_size run_length;               /* elements along run_axis */
    abi_size from_element, to_element; /* bytes between them */
    struct {
        abi_size items, from_bytes, to_bytes;
    } axes[ABI_MAX_RANK];
    struct {
        abi_address from, to;
        abi_size items;
    } parts[ABI_MAX_PARTS];
    abi_signal signal;
} abi_copy;

/* ---- GEMM ---- */

typedef struct abi_matrix {
    abi_address address;
    abi_size row_stride, col_stride; /* in elements */
} abi_matrix;

/* How an operand lies in memory. All but the first need rows aligned to a chunk. */
enum { ABI_STRIDED, ABI_K_MAJOR, ABI_MN_MAJOR };

/* As ck_activation. */
enum { ABI_IDENTITY, ABI_RELU, ABI_GELU, ABI_GELU_TANH, ABI_SILU, ABI_SIGMOID, ABI_TANH };

enum { ABI_ABSENT, ABI_NARROW, ABI_WIDE }; /* no operand; one of a's type; one of fp32 */

/* The form of an epilogue. A kernel reads it at run time, or has it compiled in. */
typedef struct abi_fusion {
    int activation;
    int c, bias, d; /* ABI_ABSENT and so on */
    int bias_by_row;
} abi_fusion;

/* A worker is a cluster of blocks, and a tile is what it computes at once. The steps of the first
 * `split_tiles` tiles are dealt out in runs of `share`, as in Stream-K; the other tiles go whole,
 * round robin. */
typedef struct abi_schedule {
    unsigned workers;
    unsigned tile_rows, tile_cols; /* how many tiles there are each way */
    unsigned band;                 /* tile rows that are walked together, to share L2 */
    unsigned steps;                /* along k; at least 1 */
    unsigned split_tiles, share;
    abi_address partials; /* two tiles of fp32 for each worker */
    abi_address arrivals; /* 32-bit counters, zero between launches */
} abi_schedule;

typedef struct abi_tensor_map {
#ifdef __cplusplus
    alignas(64) unsigned char opaque[128];
#else
    _Alignas(64) unsigned char opaque[128];
#endif
} abi_tensor_map;

typedef struct abi_gemm {
    abi_tensor_map a_map, b_map, d_map; /* for the Hopper pipeline */
    abi_size m, n, k;
    abi_matrix a, b; /* [m, k] and [n, k] */
    abi_matrix c, d;
    abi_address bias;
    abi_size bias_stride;
    float alpha, beta;
    abi_fusion fusion;
    abi_schedule schedule;
    int d_aligned;   /* every row of d is contiguous, and starts on a chunk */
    int d_scattered; /* row i of d starts at d_rows[i] */
    abi_address d_rows[ABI_MAX_PARTS];
    abi_signal signal;
} abi_gemm;

/* Epilogues stage fp32 rows in LDS, padded by this many values against bank conflicts. */
#define ABI_STAGING_PAD 4

/* The Hopper pipeline moves boxes whose rows are 128 bytes, and stores a wave's rows at once. */
#define ABI_BOX_BYTES 128
#define ABI_STORE_ROWS 16
/* The boxes that make up a k-major operand's `rows`, when `sharers` blocks each load a part. */
#define ABI_K_MAJOR_BOXES(rows, sharers) ((rows) > 256 ? 2 : (sharers))
