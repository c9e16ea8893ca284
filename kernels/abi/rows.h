/* Softmax and the norms. */
#pragma once
#include "abi/lookahead.h"
#include "abi/walk.h"

enum { ABI_ROWS_SOFTMAX, ABI_ROWS_LOG_SOFTMAX, ABI_ROWS_LAYER, ABI_ROWS_RMS };

/* ---- Rows that fit in registers. The walk goes from row to row. ---- */

/* Its tensors. A softmax has the first two. */
enum {
    ABI_ROWS_X,
    ABI_ROWS_RESULT,
    ABI_ROWS_RESIDUAL,
    ABI_ROWS_SCALE,
    ABI_ROWS_BIAS,
    ABI_ROWS_SUM,
    ABI_ROWS_TENSORS
};

/* A part's own words: a row's length and, in a group norm, a channel's with its multiplier. */
enum { ABI_ROWS_LENGTH, ABI_ROWS_CHANNEL, ABI_ROWS_WORDS = ABI_ROWS_CHANNEL + 2 };

typedef struct abi_rows {
    float epsilon;
    int has_constant_weights; /* the scale and bias may be read before the previous kernel ends */
    abi_lookahead ahead;      /* of x, so that memory stays busy while blocks merge their sums */
    abi_walk walk;
    abi_signal signal;
} abi_rows;

/* ---- Rows that run across memory ----
 *
 * They take the same arguments. The walk goes from slab to slab. */

/* One more tensor counts columns. */
enum { ABI_SLAB_COLUMN = ABI_ROWS_TENSORS };

/* A part's own words. */
enum {
    ABI_SLAB_LENGTH,  /* of a column */
    ABI_SLAB_GROUP,   /* columns in a row */
    ABI_SLAB_COLUMNS, /* in a slab */
    ABI_SLAB_ALL_COLUMNS,
    ABI_SLAB_STEPS, /* each tensor's bytes down a column, or a weight's from column to column */
    ABI_SLAB_WORDS = ABI_SLAB_STEPS + ABI_ROWS_TENSORS
};

/* ---- The centre and factor of any rows, which a map then applies ----
 *
 * A row is cut into pieces. If there are several, a second launch merges their summaries. */
#define ABI_SUMMARY_VALUES 3

typedef struct abi_rows_loops {
    unsigned rank;
    struct {
        abi_size length, x, residual, centre; /* strides in elements */
    } axes[ABI_MAX_RANK];
} abi_rows_loops;

typedef struct abi_statistics {
    int kind, x_type, residual_type; /* the last is 0 if there is none */
    int by_waves; /* a wave takes a piece; otherwise a thread does, beside those of the next rows */
    int merges;
    abi_address x, residual, centres, factors, summaries;
    abi_size rows, length, pieces, piece_length;
    double epsilon;
    abi_rows_loops across, along;
    abi_signal signal;
} abi_statistics;
