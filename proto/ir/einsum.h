/* An einsum's subscripts, and the labels that they give to axes. */
#pragma once

#include "proto/ir/op.h"

/* A label is a letter, or for an axis under the ellipsis its place from that one's end, from 1. */
#define IR_EINSUM_LABELS 128

typedef struct ir_labels {
    uint32_t ranks[IR_EINSUM_TERMS];
    uint8_t of[IR_EINSUM_TERMS][CK_MAX_RANK];
} ir_labels;

/* Fills in the terms from subscripts in NumPy's form, which may be NULL. */
ck_status ir_einsum_parse(const char *subscripts, ir_einsum *out, ck_error *err);

/* Adds a letter or IR_ELLIPSIS to a term, if it may come there. The result's come last. */
ck_status ir_einsum_append(ir_einsum *einsum, unsigned index, char symbol, ck_error *err);

/* Labels the axes of operands of these ranks, and those of the result. */
ck_status ir_einsum_label(const ir_einsum *einsum, uint32_t a_rank, uint32_t b_rank, ir_labels *out,
                          ck_error *err);
