/* Kernel arguments, shared by the host's C and the device's C++. They include no system header. */
#pragma once

typedef unsigned long long abi_address;
typedef long long abi_size;

#define ABI_MAX_RANK 8
#define ABI_MAX_PARTS 64
#define ABI_CHUNK_BYTES 16 /* the widest access of one lane */

/* As ck_type. */
enum {
    ABI_F16 = 1,
    ABI_BF16,
    ABI_F32,
    ABI_U8,
    ABI_F64,
    ABI_I8,
    ABI_I32,
    ABI_E4M3,
    ABI_E5M2,
    ABI_E4M3_FNUZ,
    ABI_E5M2_FNUZ,
    ABI_I4,
    ABI_I64,
    ABI_BOOL,
    ABI_I16,
    ABI_U16,
    ABI_U32,
    ABI_U64
};

typedef struct abi_word {
    abi_address address;
    unsigned long long value;
} abi_word;

/* Words that tell the host that results are visible. The last is stored after the others. */
typedef struct abi_signal {
    abi_address arrivals; /* a 32-bit counter, zero between launches */
    unsigned count;       /* may be 0 */
    /* They speak for the kernel before this one, and go out as this one starts, which keeps their
     * slow fences off the path between the two. Unless it has a wave to spare, the kernel gets this
     * many extra blocks for that, which come first. Otherwise the last block to finish stores them.
     */
    unsigned inherited;
    abi_word words[ABI_MAX_PARTS + 1];
} abi_signal;

/* ---- Copy ----
 *
 * An item is up to one chunk of elements along one axis, `run_axis`. Items are numbered with axis 0
 * the fastest. Parts of one shape differ only in the length of their slowest axis. */
#define ABI_MAX_SHAPES 2

typedef struct abi_copy_shape {
    unsigned element_bytes, rank, run_axis;
    abi_size from_element, to_element; /* bytes between elements along run_axis */
    struct {
        abi_size items, from_bytes, to_bytes;
    } axes[ABI_MAX_RANK];
} abi_copy_shape;

typedef struct abi_copy_part {
    abi_address from, to;
    abi_size items;
    abi_size run_length; /* elements along run_axis */
    unsigned shape, blocks;
} abi_copy_part;

typedef struct abi_copy {
    unsigned shape_count, part_count;
    abi_copy_shape shapes[ABI_MAX_SHAPES];
    abi_copy_part parts[ABI_MAX_PARTS]; /* which take the blocks in order */
    abi_signal signal;
} abi_copy;

/* ---- Operands of a conversion or a GEMM ---- */

typedef struct abi_matrix {
    abi_address address;
    abi_size row_stride, col_stride, layer_stride; /* in elements; a layer is one of a batch */
} abi_matrix;

/* One scale for each block of an operand's [rows, k]. */
typedef struct abi_scales {
    abi_matrix matrix;
    abi_size block_rows, block_k;
    int type; /* 0 if there are none */
} abi_scales;

/* ---- Convert ----
 *
 * Scales an operand and stores it, with k contiguous, in a type that the GPU can multiply. Each row
 * is padded with zeros to whole chunks. */
#define ABI_CONVERT_ROWS 16 /* and elements of k, that a block takes at once */
#define ABI_CONVERT_SPAN 128
#define ABI_SPLIT_PRODUCTS 6
enum { ABI_WHOLE, ABI_SPLIT_A, ABI_SPLIT_B };

typedef struct abi_convert {
    abi_matrix from, to;
    abi_scales scales;
    abi_size layers, rows, k;
    int from_type, to_type;
    int split; /* fp32 becomes ABI_SPLIT_PRODUCTS padded rows of bf16, end to end */
    abi_signal signal;
} abi_convert;

/* ---- GEMM ---- */

/* How an operand lies in memory. All but the first need rows aligned to a chunk. */
enum { ABI_STRIDED, ABI_K_MAJOR, ABI_MN_MAJOR, ABI_WINDOWS };

#define ABI_SPACE 3 /* axes of an image, the slowest first */

/* How a window moves along one axis of an image, which has `size` elements `pitch` apart. */
typedef struct abi_window_axis {
    abi_size size, pitch;
    abi_size window, places;
    int stride, dilation, before, after;
} abi_window_axis;

/* A convolution's view of its images as the matrix a. Row i is the window at place i, counted
 * through the images, which lie a.row_stride apart. Along k come its taps, and within each tap the
 * channels, which lie a.col_stride apart. Padding is zeros. */
typedef struct abi_windows {
    abi_window_axis axes[ABI_SPACE];
    abi_size channels;
    int transposed; /* a place sees the elements whose own windows cover it */
    int is_flat;    /* the first axis plays no part */
} abi_windows;

/* The layout ABI_WINDOWS has contiguous channels, in whole and aligned chunks. It also needs k, and
 * each axis with its padding, to stay below this. */
#define ABI_WINDOWS_MAX_SIDE (1 << 30)

/* As ck_activation. */
enum { ABI_IDENTITY, ABI_RELU, ABI_GELU, ABI_GELU_TANH, ABI_SILU, ABI_SIGMOID, ABI_TANH };

/* An epilogue combines each sum with the matching element of several terms: scales, c, the bias and
 * the extras. */
#define ABI_MAX_TERMS 8
enum { ABI_ADD, ABI_MULTIPLY, ABI_ADD_BY_BETA };
enum { ABI_BY_ROW = 1, ABI_BY_COL = 2 };

/* The form of an epilogue. A kernel reads it at run time, or has it compiled in. */
typedef struct abi_fusion {
    unsigned char d; /* its type */
    unsigned char activation;
    unsigned char early, count; /* of terms: those before the activation, and all */
    struct {
        unsigned char combine, type;
        unsigned char varies; /* ABI_BY_ROW and ABI_BY_COL, unless that stride is 0 */
    } terms[ABI_MAX_TERMS];
} abi_fusion;

/* A worker is a cluster of blocks, and a tile is what it computes at once. The first `split_tiles`
 * tiles are laid end to end, `pitch` steps each, and dealt out in runs of `share`: that is split-K
 * if `share` divides `pitch`, and Stream-K otherwise. The other tiles go whole, round robin. */
typedef struct abi_schedule {
    unsigned workers;
    unsigned tile_rows, tile_cols, layers; /* how many tiles there are each way */
    unsigned band;                         /* tile rows that are walked together, to share L2 */
    unsigned steps;                        /* along k; at least 1 */
    unsigned split_tiles, pitch, share;    /* `pitch` passes `steps` by less than `share` */
    abi_address partials; /* two tiles of sums for each worker; zeros, if they add atomically */
    abi_address arrivals; /* 32-bit counters, zero between launches */
} abi_schedule;

/* How a kernel can add up a split tile. */
enum { ABI_NO_SPLITS, ABI_ORDERED, ABI_ATOMIC };

typedef struct abi_tensor_map {
#ifdef __cplusplus
    alignas(64) unsigned char opaque[128];
#else
    _Alignas(64) unsigned char opaque[128];
#endif
} abi_tensor_map;

/* In each type that an epilogue computes in. */
typedef struct abi_factor {
    double f64;
    float f32;
    int i32;
} abi_factor;

typedef struct abi_gemm {
    /* For the Hopper pipeline. The second map of an operand is for its last, short tile. */
    abi_tensor_map a_maps[2], b_maps[2], d_map, term_map;
    abi_size m, n, k;
    abi_matrix a, b; /* [m, k] and [n, k] */
    abi_matrix d;
    abi_matrix terms[ABI_MAX_TERMS];
    abi_scales b_scales; /* of i4 weights */
    abi_factor alpha, beta;
    abi_fusion fusion;
    abi_schedule schedule;
    abi_windows windows;

    int b_is_constant;      /* so it can be read before the previous kernel has ended */
    unsigned early_steps;   /* so many of b start for L2 before the previous kernel has ended */
    unsigned passing_steps; /* so many of a tile of few rows are not worth keeping in L2 */
    int d_aligned;          /* every row of d is contiguous, and starts on a chunk */
    int d_scattered;        /* row i starts at d_rows[i]; only if aligned */
    abi_address d_rows[ABI_MAX_PARTS];
    abi_signal signal;
} abi_gemm;

/* i4 weights stream in runs of k. Each scale serves all of k, or a power of two that is at least a
 * run; on the Hopper pipeline, at least ABI_SHORTEST_GROUP. */
#define ABI_SHORTEST_GROUP 32
#define ABI_STREAM_RUN 128
#define ABI_STREAM_PAD 4 /* chunks, after each row of a in LDS */

/* Epilogues stage rows of sums in LDS, padded by this many values against bank conflicts. */
#define ABI_STAGING_PAD 4

/* The Hopper pipeline moves boxes whose rows are 128 bytes, and stores a wave's rows at once. */
#define ABI_BOX_BYTES 128
#define ABI_STORE_ROWS 16
#define ABI_TERM_ROWS 64 /* of a box of a term that comes through the ring */
/* How its results leave: as any pipeline's do; in boxes, by the copy engine or by the lanes; or in
 * pairs, once the blocks of a cluster have added up their parts of k. */
enum { ABI_EXIT_STAGED, ABI_EXIT_ENGINE, ABI_EXIT_LANES, ABI_EXIT_PAIRS };
/* The boxes that make up a k-major operand's `rows`, when `sharers` blocks each load a part. */
#define ABI_K_MAJOR_BOXES(rows, sharers) ((rows) > 256 ? 2 : (sharers))
/* Their height in a tile that has only `rows` rows left. Two start on multiples of 8 rows. */
#define ABI_BOX_ROWS(rows, boxes) ((boxes) == 1 ? (rows) : ((rows) + 15) / 16 * 8)
