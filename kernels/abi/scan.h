/* The arguments of the reduce, scan, select, mark, difference and histogram kernels. */
#pragma once
#include "abi.h"

/* As ck_fold. */
enum { ABI_SUM, ABI_PRODUCT, ABI_MIN, ABI_MAX, ABI_MEAN, ABI_ARG_MIN, ABI_ARG_MAX };

/* A tensor as lines, which are numbered by an outer and an inner index. Strides are in elements. */
typedef struct abi_lines {
    abi_address address;
    abi_size stride, outer_stride, inner_stride;
} abi_lines;

typedef struct abi_extent {
    abi_size lines, inner, length;
} abi_extent;

/* ---- Reduce ----
 *
 * `along` threads of a block share a line, so that a block takes a group of lines at once. If there
 * are few groups, `pieces` blocks share each, and the last to finish folds their results. */
#define ABI_REDUCE_PARTS 16

typedef struct abi_reduce_part {
    abi_lines x, result;
    abi_extent extent;
    abi_address offsets;  /* dense; they cut the one outer line of x into segments */
    abi_address partials; /* a state for each line and piece */
    abi_address arrivals; /* a counter for each group */
    unsigned blocks, along, pieces;
    unsigned by_columns; /* neighbouring threads take neighbouring lines */
} abi_reduce_part;

typedef struct abi_reduce {
    int offset_type;                         /* 0 if there are none */
    abi_reduce_part parts[ABI_REDUCE_PARTS]; /* which take the blocks in order */
    abi_signal signal;
} abi_reduce;

#define ABI_STATE_BYTES 16 /* the most that a fold under way takes */

/* ---- Sweeps ----
 *
 * A block takes one tile of a line, and learns the total of the tiles before it from a tree whose
 * nodes have ABI_SWEEP_RADIX children. A node takes a 64-bit word for each 32 bits of its total. */
#define ABI_SWEEP_RADIX 32
#define ABI_SWEEP_LEVELS 6

typedef struct abi_sweep {
    abi_address counters; /* two, which are zero between launches */
    abi_address words;    /* zero at the start */
    unsigned blocks, tiles, levels;
    unsigned nodes; /* of one line */
    /* A block asks L2 for the tile that is this many on, so that memory stays busy while blocks
     * wait for one another. */
    unsigned ahead;
    unsigned dirty_words; /* so many are zeroed again at the end */
} abi_sweep;

/* Where a scan starts afresh. */
enum { ABI_NO_HEADS, ABI_HEADS_BY_KEY, ABI_HEADS_BY_FLAG };

typedef struct abi_scan {
    abi_lines x, result, heads;
    abi_extent extent;
    int is_exclusive;
    unsigned along; /* lanes that share a line; 0 if blocks sweep it */
    abi_sweep sweep;
    /* For a kernel that gives one total for each run. */
    abi_lines firsts;
    abi_address count;
    abi_signal signal;
} abi_scan;

typedef struct abi_select {
    abi_lines x, flags;
    abi_address result, count; /* the first is dense */
    abi_size length;
    abi_sweep sweep;
    abi_signal signal;
} abi_select;

/* Sets the flag that each offset names. */
typedef struct abi_mark {
    abi_lines offsets;
    abi_address flags;
    abi_size count, length;
    int offset_type;
    unsigned blocks;
    abi_signal signal;
} abi_mark;

typedef struct abi_difference {
    abi_lines x, result;
    abi_extent extent;
    unsigned blocks, by_columns;
    abi_signal signal;
} abi_difference;

/* ---- Histogram ---- */

#define ABI_HISTOGRAM_WORDS 8192 /* of counts in LDS */

enum {
    ABI_COUNT_IN_LDS,    /* and add them to the totals, which the last block moves to the result */
    ABI_COUNT_IN_TOTALS, /* too many for LDS */
    ABI_MOVE_TOTALS
};

typedef struct abi_histogram {
    abi_address x; /* dense */
    abi_size length;
    abi_lines edges, result;
    int edge_type, result_type; /* the first is 0 for bins of equal width */
    double lower, upper, width;
    /* (x - origin) * scale, in f32, tells the bin if it lies within `reach` of a bin's middle. */
    float origin, scale, reach;
    int shift; /* unless it is negative, each bin holds 2^shift integers, from `first` on */
    abi_size first;
    unsigned bins, blocks, task;
    unsigned copies;      /* of each count in LDS, a power of two, which lanes take in turn */
    abi_address totals;   /* 64 bits for each bin, zero between steps */
    abi_address arrivals; /* a counter */
    abi_signal signal;
} abi_histogram;
