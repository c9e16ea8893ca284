/* The arguments of rope and append. Strides are in elements. */
#pragma once
#include "abi.h"

#define ABI_TOKEN_PARTS 16

/* Of [batch, heads, length, dim]. */
typedef struct abi_tokens_tensor {
    abi_address address;
    abi_size strides[4];
} abi_tokens_tensor;

/* An item is one run of a row, or two that rope turns together. A run is a chunk if the launch is
 * `aligned`, and otherwise one element. */
typedef struct abi_tokens_part {
    abi_tokens_tensor from, to;
    abi_address tables[2]; /* of cosines and of sines */
    abi_address starts;    /* 0 if there are none */
    abi_size start_stride, last_start;
    abi_word fault;
    abi_size heads, rows, items;
    unsigned blocks;
} abi_tokens_part;

/* What the parts of one launch have in common. */
typedef struct abi_tokens_form {
    abi_size table_strides[2][3]; /* of [batch, positions, pairs] */
    abi_size row_items, pairs;
    int table_type, start_type;
    int interleaved, aligned;
} abi_tokens_form;

typedef struct abi_tokens {
    abi_tokens_form form;
    abi_tokens_part parts[ABI_TOKEN_PARTS]; /* which take the blocks in order */
    abi_signal signal;
} abi_tokens;
