/* Binary search: where each element of x would go among sorted keys. */
#include "proto/error.h"
#include "proto/ir/order.h"

static ck_status settle(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    const ir_shape *sorted = operands[IR_SEARCH_SORTED], *x = operands[IR_SEARCH_X];
    if (sorted->type != x->type)
        return ck_fail(err, CK_ERR_INVALID, "sorted is %s and x is %s: they must be one type",
                       ck_type_name(sorted->type), ck_type_name(x->type));
    if (sorted->rank == 0)
        return ck_fail(err, CK_ERR_INVALID, "sorted is a scalar: it must have an axis");
    op->with.search.right = op->with.search.right != 0;
    int64_t axis = -1;
    return ir_order_settle(sorted, "sorted", &axis, &op->with.search.order, err);
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ir_shape *sorted = operands[IR_SEARCH_SORTED], *x = operands[IR_SEARCH_X];
    if (sorted->rank > 1 && !ir_order_shapes_agree(sorted, x, sorted->rank - 1))
        return ck_fail(err, CK_ERR_INVALID,
                       "sorted is %s and x is %s: they may differ only along the last axis",
                       ir_format(sorted).text, ir_format(x).text);
    int64_t type = op->type;
    CK_TRY(ir_order_settle_index(&type, "the result", err));
    *depth = IR_ORDER_DEPTH;
    *result = *x;
    result->type = (ck_type)type;
    return ir_order_check_reach(result->type, sorted->dims[sorted->rank - 1], err);
}

static bool splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                   uint32_t axis, int along[IR_MAX_OPERANDS])
{
    (void)op, (void)result;
    along[IR_SEARCH_X] = (int)axis;
    if (axis + 1 < operands[IR_SEARCH_SORTED]->rank)
        along[IR_SEARCH_SORTED] = (int)axis;
    return true;
}

const ir_rules ir_search_rules = {
    .name = "search",
    .operand_names = {"sorted", "x"},
    .operand_count = 2,
    .required_count = 2,
    .word_count = sizeof(ck_search_attributes) / sizeof(int64_t),
    .settle = settle,
    .infer = infer,
    .splits = splits,
};
