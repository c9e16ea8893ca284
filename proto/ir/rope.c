/* Rotary position embedding. */
#include "proto/error.h"
#include "proto/ir/attention.h"

#include <inttypes.h>

static ck_status settle(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    (void)operands, (void)err;
    op->with.rope.interleaved = op->with.rope.interleaved != 0;
    return CK_OK;
}

static ck_status check_tables(const ir_shape *cosines, const ir_shape *sines, ck_error *err)
{
    CK_TRY(ir_check_attention_type(cosines, "cos", err));
    if (cosines->rank != 2 && cosines->rank != 3)
        return ck_fail(err, CK_ERR_INVALID,
                       "cos is %s, but must be [positions, pairs] or [batch, positions, pairs]",
                       ir_format(cosines).text);
    bool alike = sines->type == cosines->type && sines->rank == cosines->rank;
    for (uint32_t axis = 0; alike && axis < sines->rank; axis++)
        alike = !ir_sizes_differ(sines->dims[axis], cosines->dims[axis]);
    if (!alike)
        return ck_fail(err, CK_ERR_INVALID, "cos is %s %s and sin is %s %s: they must be alike",
                       ck_type_name(cosines->type), ir_format(cosines).text,
                       ck_type_name(sines->type), ir_format(sines).text);
    return CK_OK;
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    (void)op;
    const ir_shape *x = operands[CK_ROPE_X], *table = operands[CK_ROPE_COS];
    CK_TRY(ir_check_headed(x, "x", err));
    CK_TRY(ir_check_attention_type(x, "x", err));
    CK_TRY(check_tables(table, operands[CK_ROPE_SIN], err));
    CK_TRY(ir_check_positions(operands[CK_ROPE_STARTS], "starts", x->dims[IR_BATCH], err));
    const int64_t positions = table->dims[table->rank - 2], pairs = table->dims[table->rank - 1];
    if (table->rank == 3 && table->dims[0] != 1)
        CK_TRY(ir_check_same_axis(x, "x", table, "cos", IR_BATCH, err));
    if (x->dims[IR_DIM] >= 0 && pairs > x->dims[IR_DIM] / 2)
        return ck_fail(err, CK_ERR_INVALID,
                       "cos has %" PRId64 " pairs, but x's heads have %" PRId64 " elements", pairs,
                       x->dims[IR_DIM]);
    if (positions >= 0 && x->dims[IR_LENGTH] > positions)
        return ck_fail(err, CK_ERR_INVALID,
                       "x has a length of %" PRId64 ", but cos has %" PRId64 " positions",
                       x->dims[IR_LENGTH], positions);
    *result = *x;
    *depth = 2;
    return CK_OK;
}

static bool splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                   uint32_t axis, int along[IR_MAX_OPERANDS])
{
    (void)op;
    if (axis > IR_HEADS)
        return false;
    along[CK_ROPE_X] = (int)axis;
    const ir_shape *table = operands[CK_ROPE_COS];
    if (axis == IR_BATCH && table->rank == 3 && (table->dims[0] != 1 || result->dims[0] == 1))
        along[CK_ROPE_COS] = along[CK_ROPE_SIN] = 0;
    if (axis == IR_BATCH && operands[CK_ROPE_STARTS])
        along[CK_ROPE_STARTS] = 0;
    return true;
}

const ir_rules ir_rope_rules = {
    .name = "rope",
    .operand_names = {"x", "cos", "sin", "starts"},
    .operand_count = 4,
    .required_count = 3,
    .in_place = 1u << CK_ROPE_X,
    .word_count = sizeof(ck_rope_attributes) / sizeof(int64_t),
    .settle = settle,
    .infer = infer,
    .splits = splits,
    .fault = "a start is negative, or puts a row past the last position of cos and sin",
};
