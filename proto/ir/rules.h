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
     * what does not apply 0. Of the operands (NULL where absent) it may use the types and ranks. It
     * must accept its own output, with op->type filled in, and leave sizes to `infer`. */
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
extern const ir_rules ir_reshape_rules, ir_permute_rules, ir_slice_rules, ir_expand_rules;
extern const ir_rules ir_concat_rules;

/* NULL for an unknown kind. */
const ir_rules *ir_rules_of(ir_kind kind);

/* Puts the op's name, and its position if it has company, before the message in `err`. */
void ir_blame_op(const ir_program *program, uint32_t index, ck_error *err);

/* Refuses an op that lacks an operand which it must have. */
ck_status ir_check_required(const ir_op *op, ck_error *err);

/* In these, value v's shape is shapes[v - 1]. */

/* Checks which operands an op has, and its attributes, which may name `size_count` sizes, and
 * brings it to the form that a program stores. */
ck_status ir_op_settle(ir_op *op, const ir_shape *shapes, uint32_t size_count, ck_error *err);

/* Infers a settled op's results. `sizes` holds numbers or symbols. `cost`, to which it adds, is
 * NULL unless all are numbers. */
ck_status ir_op_infer(const ir_op *op, const int64_t *sizes, ir_shape *shapes, uint64_t *cost,
                      ck_error *err);

/* Both, for an op that is in no program. */
ck_status ir_infer_alone(ir_op *op, ir_shape *shapes, ck_error *err);

/* The shapes of the inputs and constants. */
void ir_infer_leaves(const ir_program *program, const int64_t *sizes, ir_shape *shapes);

/* What ir_infer() takes NULL for. */
ck_status ir_symbolic_sizes(const ir_program *program, int64_t *sizes, ck_error *err);

/* A number, or the entry that -1 - i stands for. */
static inline int64_t ir_size_value(int64_t stated, const int64_t *sizes)
{
    return stated >= 0 ? stated : sizes[-1 - stated];
}

/* Checks a derived size that follows `earlier` others. */
ck_status ir_size_check(const ir_size *size, uint32_t earlier, ck_error *err);

/* One size that follows from earlier ones, which `sizes` holds as numbers or symbols. */
ck_status ir_derive_size(const ir_size *size, const int64_t *sizes, int64_t *out, ck_error *err);

/* Refuses a value outside 0 to `last`. */
ck_status ir_check_choice(int64_t value, int64_t last, const char *what, ck_error *err);

/* Refuses an axis that the operand `name` lacks, and makes one that counts from the end positive.
 */
ck_status ir_settle_axis(int64_t *axis, const ir_shape *operand, const char *name, ck_error *err);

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
