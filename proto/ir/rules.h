/* What each op's file provides. A new op adds a file, and a row to the table in op.c. */
#pragma once

#include "proto/ir/program.h"
#include "proto/ir/tensor.h"

#define IR_MAX_INTEGERS 13
#define IR_MAX_REALS 2

typedef struct ir_attributes {
    int64_t integers[IR_MAX_INTEGERS];
    double reals[IR_MAX_REALS];
} ir_attributes;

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

    /* Checks the operands (NULL where absent), and gives the result's shape and the multiply-adds
     * for each of its elements. While a program is parsed, named sizes are negative and op->type
     * may still be 0. */
    ck_status (*infer)(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err);

    /* For an op that batches by rows: the operands that every row needs all of, and its part of
     * ir_row_class(). NULL means run by run. */
    unsigned whole;
    int64_t (*row_class)(const ir_op *op, const ir_shape *shapes);
} ir_rules;

extern const ir_rules ir_copy_rules, ir_gemm_rules, ir_einsum_rules;

/* NULL for an unknown kind. */
const ir_rules *ir_rules_of(ir_kind kind);

/* Puts the op's name, and its position if it has company, before the message in `err`. */
void ir_blame_op(const ir_program *program, uint32_t index, ck_error *err);

/* Checks one op that is in no program, and infers its result's shape: value v's is shapes[v - 1].
 */
ck_status ir_infer_alone(const ir_op *op, ir_shape *shapes, ck_error *err);

/* Whether two sizes are known to differ. */
static inline bool ir_sizes_differ(int64_t one, int64_t other)
{
    return one >= 0 && other >= 0 && one != other;
}

static inline tensor_text ir_format(const ir_shape *shape)
{
    return tensor_format(shape->rank, shape->dims);
}
