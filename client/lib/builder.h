/* From the user's description to a checked program. */
#pragma once

#include "proto/ir/program.h"

/* The ir_gemm of a ck_gemm_desc or a ck_gemm_op, but for `combine`. */
#define GEMM_ATTRIBUTES(from)                                                                      \
    {                                                                                              \
        .alpha = (from)->alpha, .beta = (from)->beta, .activation = (from)->activation,            \
        .a_block = {(from)->a_block[0], (from)->a_block[1]},                                       \
        .b_block = {(from)->b_block[0], (from)->b_block[1]}, .precision = (from)->precision,       \
        .schedule = (from)->schedule, .reduction = (from)->reduction, .splits = (from)->splits     \
    }

/* An op without its operands, of which there will be `operand_count`. */
ck_status builder_translate(const ck_op *op, size_t operand_count, ir_op *out, ck_error *err);

/* A gate is this many values, each 0 where absent. */
enum { GATE_WEIGHT, GATE_SCALE, GATE_BIAS, GATE_OPERANDS };

/* If there is a gate, moves the op's activation to a new GEMM, *gating, and leaves the op's first
 * extra for the caller to set to that one's result. */
ck_status builder_split_gate(ir_op *op, const ck_value *gate, ck_type a_type, ir_op *gating,
                             ck_error *err);

/* Appends an op whose operands are the builder's values, after that of its gate if it has one. */
ck_value builder_add_gated(ck_builder *builder, const ir_op *op, const ck_value *gate);

/* The constants of *out are over the user's handles. */
ck_status builder_finish(const ck_builder *builder, ir_program **out, ck_error *err);
