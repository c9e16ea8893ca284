/* What each op's file provides. A new op adds a file, and a row to the table in op.c. */
#pragma once

#include "proto/ir/program.h"
#include "proto/ir/symbol.h"
#include "proto/ir/tensor.h"

#define IR_MAX_INTEGERS 13
#define IR_MAX_REALS 2

typedef struct ir_attributes {
    int64_t integers[IR_MAX_INTEGERS];
    double reals[IR_MAX_REALS];
} ir_attributes;

enum { IR_NO_AXIS = -1 };

typedef struct ir_rules {
    const char *name;
    const char *operand_names[IR_MAX_OPERANDS];
    unsigned operand_count;
    unsigned required_count; /* the first operands, which may not be absent */
    unsigned in_place;       /* bit i: the result may be operand i */

    /* Both are NULL for an op without attributes. */
    unsigned integer_count, real_count;
    void (*encode)(const ir_op *op, ir_attributes *out);
    ck_status (*decode)(const ir_attributes *from, ir_op *op, ck_error *err);

    /* A ck_op_kind has neither: its attributes travel as words, of which it uses `word_count`.
     * Those from `first_size` on, `size_count` of them, may be a program's sizes. */
    unsigned word_count, first_size, size_count;
    ck_attributes defaults;
    /* Checks the attributes, once for each op, and brings them to one form: axes not negative, and
     * what does not apply 0. Of the operands (NULL where absent) it may use the types and ranks. */
    ck_status (*settle)(ir_op *op, const ir_shape *const *operands, ck_error *err);
    unsigned (*result_count)(const ir_op *op); /* NULL means 1 */

    /* Checks the operands (NULL where absent), and gives each result's shape and the multiply-adds
     * for each element of the first. Sizes, in shapes and attributes alike, may be symbols: see
     * symbol.h. While a program is parsed, op->type may still be 0. */
    ck_status (*infer)(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err);

    /* For an op that batches by rows: the operands that every row needs all of, and its part of
     * ir_row_class(). NULL means run by run. */
    unsigned whole;
    int64_t (*row_class)(const ir_op *op, const ir_shape *shapes);

    /* Whether each index along this axis of the results (of all of them) is computed from the same
     * index of the operands, whatever that index is. If so, along[i] is operand i's matching axis;
     * it stays IR_NO_AXIS for one that has none, or that broadcasts. Runs are stacked along such
     * axes. NULL means never. */
    bool (*splits)(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                   uint32_t axis, int along[IR_MAX_OPERANDS]);

    /* For an op that values in its operands can fail: what was wrong. Otherwise NULL. */
    const char *fault;
} ir_rules;

extern const ir_rules ir_copy_rules, ir_gemm_rules, ir_einsum_rules;

/* NULL for an unknown kind. */
const ir_rules *ir_rules_of(ir_kind kind);

/* Puts the op's name, and its position if it has company, before the message in `err`. */
void ir_blame_op(const ir_program *program, uint32_t index, ck_error *err);

/* Checks one op that is in no program, and infers its result's shape: value v's is shapes[v - 1].
 */
ck_status ir_infer_alone(const ir_op *op, ir_shape *shapes, ck_error *err);

/* The axis of a broadcast operand that matches this one of the result, or IR_NO_AXIS. */
static inline int ir_axis_under(const ir_shape *from, const ir_shape *result, uint32_t axis)
{
    const int own = (int)axis - (int)(result->rank - from->rank);
    return own >= 0 && (from->dims[own] != 1 || result->dims[axis] == 1) ? own : IR_NO_AXIS;
}

static inline tensor_text ir_format(const ir_shape *shape)
{
    return tensor_format(shape->rank, shape->dims);
}
