/* Merge: two sorted rows of keys or pairs become one. */
#include "proto/error.h"
#include "proto/ir/order.h"

#include <inttypes.h>

static ck_status settle(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    const ir_shape *a = operands[IR_MERGE_A], *b = operands[IR_MERGE_B],
                   *a_values = operands[IR_MERGE_A_VALUES], *b_values = operands[IR_MERGE_B_VALUES];
    if (a->type != b->type)
        return ck_fail(err, CK_ERR_INVALID, "a is %s and b is %s: they must be one type",
                       ck_type_name(a->type), ck_type_name(b->type));
    if (!a_values != !b_values)
        return ck_fail(err, CK_ERR_INVALID, "%s is absent: give values for both, or for neither",
                       a_values ? "b_values" : "a_values");
    if (a_values && a_values->type != b_values->type)
        return ck_fail(err, CK_ERR_INVALID,
                       "a_values is %s and b_values is %s: they must be one type",
                       ck_type_name(a_values->type), ck_type_name(b_values->type));
    return ir_order_settle(a, "a", &op->with.merge.axis, &op->with.merge.order, err);
}

static unsigned result_count(const ir_op *op)
{
    return op->operands[IR_MERGE_A_VALUES] ? 2 : 1;
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ir_shape *a = operands[IR_MERGE_A], *b = operands[IR_MERGE_B];
    const int64_t axis = op->with.merge.axis;
    if (!ir_order_shapes_agree(a, b, axis))
        return ck_fail(err, CK_ERR_INVALID,
                       "a is %s and b is %s: they may differ only along axis %" PRId64,
                       ir_format(a).text, ir_format(b).text, axis);
    *depth = IR_ORDER_DEPTH;
    result[0] = *a;
    result[0].dims[axis] = ir_plus(a->dims[axis], b->dims[axis]);
    if (a->dims[axis] >= 0 && b->dims[axis] >= 0 && result[0].dims[axis] == IR_UNKNOWN)
        return ck_fail(err, CK_ERR_RANGE, "a is %s and b is %s: their joint length overflows",
                       ir_format(a).text, ir_format(b).text);
    if (operands[IR_MERGE_A_VALUES]) {
        CK_TRY(ir_order_check_values(operands[IR_MERGE_A_VALUES], "a_values", a, "a", err));
        CK_TRY(ir_order_check_values(operands[IR_MERGE_B_VALUES], "b_values", b, "b", err));
        result[1] = result[0];
        result[1].type = operands[IR_MERGE_A_VALUES]->type;
    }
    return CK_OK;
}

static bool splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                   uint32_t axis, int along[IR_MAX_OPERANDS])
{
    (void)result;
    return ir_order_splits(operands, IR_MERGE_B_VALUES + 1, op->with.merge.axis, axis, along);
}

const ir_rules ir_merge_rules = {
    .name = "merge",
    .operand_names = {"a", "b", "a_values", "b_values"},
    .operand_count = 4,
    .required_count = 2,
    .word_count = sizeof(ck_merge_attributes) / sizeof(int64_t),
    .defaults = {.merge = {.axis = -1}},
    .settle = settle,
    .result_count = result_count,
    .infer = infer,
    .splits = splits,
};
