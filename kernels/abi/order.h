/* The arguments of the kernels that sort, merge, select and search. */
#pragma once
#include "abi.h"

#define ABI_DIGIT_BITS 8
#define ABI_DIGITS (1 << ABI_DIGIT_BITS)
#define ABI_LOOK_BACK 8 /* the most tiles whose progress is read at once */
#define ABI_TOP_K_PARTS 32

/* How a key's bits become a *code*: an unsigned number, whose order is the one asked for. */
typedef struct abi_key_format {
    unsigned long long sign;    /* of a float; 0 for integers */
    unsigned long long largest; /* magnitude that is no NaN */
    unsigned long long odd_nan; /* some NaN, which in FNUZ types has no magnitude */
    unsigned long long nan;     /* stands for them all, before the flip */
    unsigned long long flip;    /* bits to invert */
    int bias;                   /* added to other floats, so that none takes the place of `nan` */
    unsigned begin_bit, bits;   /* that make up the code */
} abi_key_format;

/* Rows of neighbouring elements. */
typedef struct abi_lists {
    abi_address address; /* 0 if absent */
    abi_size stride;     /* in elements */
    int bytes;           /* of an element */
} abi_lists;

/* Without `values`, each key's index in its row stands in. Either result may be absent. */
typedef struct abi_pairs {
    abi_lists keys, values, sorted_keys, sorted_values;
} abi_pairs;

/* Rows that fit in a wave or a block. Places [first, first + count) of each are stored. */
typedef struct abi_sort_rows {
    abi_key_format format;
    abi_pairs pairs;
    abi_size rows;
    unsigned length, first, count;
    unsigned rows_per_block;
    unsigned span_bits; /* in a wave, each row is padded to this power of two */
    abi_signal signal;
} abi_sort_rows;

/* Counts each digit of each row's codes. */
typedef struct abi_sort_count {
    abi_key_format format;
    abi_lists keys;
    abi_address counts; /* [rows][passes][ABI_DIGITS] of 64 bits, all zero */
    abi_size length;
    unsigned passes, blocks_per_row;
    unsigned copy_bits; /* a block keeps this power of two of copies, against bank conflicts */
    abi_signal signal;
} abi_sort_count;

/* One pass, which orders each row by one digit. */
typedef struct abi_sort_sweep {
    abi_key_format format;
    abi_pairs pairs;
    abi_address counts;
    abi_address ticket; /* a 32-bit zero */
    /* [tiles][ABI_DIGITS] words: zeros, or as the pass before left them. ABI_LOOK_BACK tiles' worth
     * before them is read too. */
    abi_address progress;
    abi_size length;
    unsigned pass, passes, tiles_per_row;
    abi_signal signal;
} abi_sort_sweep;

typedef struct abi_top_k_part {
    abi_address x, keys, indices;
    abi_size x_stride, keys_stride, indices_stride;
    unsigned length, first, count; /* as in abi_sort_rows */
    unsigned blocks, blocks_per_row;
} abi_top_k_part;

typedef struct abi_top_k {
    abi_key_format format;
    int key_bytes, index_bytes;
    unsigned room;          /* for one block's candidates */
    abi_address candidates; /* [blocks][room] */
    abi_address arrivals;   /* a 32-bit zero for each block; only for rows that several share */
    abi_top_k_part parts[ABI_TOP_K_PARTS]; /* which take the blocks in order */
    abi_signal signal;
} abi_top_k;

/* The higher digits of the code sought, and how many keys have lower ones. */
typedef struct abi_nth_sought {
    unsigned long long code, passed;
} abi_nth_sought;

typedef struct abi_nth {
    abi_key_format format;
    abi_pairs pairs;
    abi_size length, place;
    abi_size span;        /* of a row, that one block reads */
    abi_address sought;   /* [rows], kept from one launch to the next */
    abi_address counts;   /* [blocks][ABI_DIGITS] of 32 bits */
    abi_address arrivals; /* a 32-bit zero for each row; only if several blocks share it */
    unsigned blocks_per_row;
    unsigned shift; /* of the digit that this launch fixes */
    abi_signal signal;
} abi_nth;

typedef struct abi_merge {
    abi_key_format format;
    abi_lists keys[2], values[2], merged_keys, merged_values;
    abi_size lengths[2], tiles;
    unsigned tiles_per_row, blocks;
    abi_signal signal;
} abi_merge;

typedef struct abi_search {
    abi_key_format format;
    abi_lists sorted, x, places;
    abi_size rows, length, sorted_length;
    int right;
    unsigned blocks;
    abi_signal signal;
} abi_search;
