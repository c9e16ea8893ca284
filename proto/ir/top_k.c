/* Top-k and nth element: a stretch of each row's sorted keys, and their indices. */
#include "proto/error.h"
#include "proto/ir/order.h"

#include <inttypes.h>
#include <stddef.h>

ir_stretch ir_stretch_of(const ir_op *op, const int64_t *x_shape)
{
    if (op->kind == CK_OP_TOP_K)
        return (ir_stretch){op->with.top_k.axis, 0, op->with.top_k.order};
    const ck_nth_attributes *with = &op->with.nth;
    return (ir_stretch){with->axis, with->n + (with->n < 0 ? x_shape[with->axis] : 0), with->order};
}

static unsigned result_count(const ir_op *op)
{
    (void)op;
    return 2;
}

static ck_status infer_stretch(const ir_shape *x, int64_t axis, int64_t count, int64_t index_type,
                               ir_shape *result, ck_error *err)
{
    result[0] = *x;
    result[0].dims[axis] = count;
    result[1] = result[0];
    result[1].type = (ck_type)index_type;
    return ir_order_check_reach(result[1].type, x->dims[axis], err);
}

/* What a row's sort costs, for each of the `count` keys that it gives. */
static int64_t depth_of(int64_t length, int64_t count)
{
    if (length <= 0 || count <= 0)
        return 0;
    return length / count > INT64_MAX / IR_ORDER_DEPTH ? INT64_MAX
                                                       : length / count * IR_ORDER_DEPTH;
}

static ck_status settle_top_k(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    ck_top_k_attributes *with = &op->with.top_k;
    CK_TRY(ir_order_settle_index(&with->index_type, "index_type", err));
    return ir_order_settle(operands[0], "x", &with->axis, &with->order, err);
}

static ck_status infer_top_k(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                             int64_t *depth, ck_error *err)
{
    const ck_top_k_attributes *with = &op->with.top_k;
    const int64_t length = operands[0]->dims[with->axis];
    if (length >= 0 && with->k > length)
        return ck_fail(err, CK_ERR_INVALID,
                       "k is %" PRId64 ", and x has only %" PRId64 " along axis %" PRId64, with->k,
                       length, with->axis);
    *depth = depth_of(length, with->k);
    return infer_stretch(operands[0], with->axis, with->k, with->index_type, result, err);
}

static bool splits_top_k(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                         uint32_t axis, int along[IR_MAX_OPERANDS])
{
    (void)result;
    return ir_order_splits(operands, 1, op->with.top_k.axis, axis, along);
}

const ir_rules ir_top_k_rules = {
    .name = "top_k",
    .operand_names = {"x"},
    .operand_count = 1,
    .required_count = 1,
    .word_count = sizeof(ck_top_k_attributes) / sizeof(int64_t),
    .first_size = offsetof(ck_top_k_attributes, k) / sizeof(int64_t),
    .size_count = 1,
    .defaults = {.top_k = {.axis = -1, .order = {.descending = 1}, .k = 1}},
    .settle = settle_top_k,
    .result_count = result_count,
    .infer = infer_top_k,
    .splits = splits_top_k,
};

static ck_status settle_nth(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    ck_nth_attributes *with = &op->with.nth;
    CK_TRY(ir_order_settle_index(&with->index_type, "index_type", err));
    return ir_order_settle(operands[0], "x", &with->axis, &with->order, err);
}

static ck_status infer_nth(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                           int64_t *depth, ck_error *err)
{
    const ck_nth_attributes *with = &op->with.nth;
    const int64_t length = operands[0]->dims[with->axis];
    if (length >= 0 && (with->n >= length || with->n < -length))
        return ck_fail(err, CK_ERR_INVALID,
                       "n is %" PRId64 ", and x has only %" PRId64 " along axis %" PRId64, with->n,
                       length, with->axis);
    *depth = depth_of(length, 1);
    return infer_stretch(operands[0], with->axis, 1, with->index_type, result, err);
}

static bool splits_nth(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                       uint32_t axis, int along[IR_MAX_OPERANDS])
{
    (void)result;
    return ir_order_splits(operands, 1, op->with.nth.axis, axis, along);
}

const ir_rules ir_nth_rules = {
    .name = "nth",
    .operand_names = {"x"},
    .operand_count = 1,
    .required_count = 1,
    .word_count = sizeof(ck_nth_attributes) / sizeof(int64_t),
    .defaults = {.nth = {.axis = -1}},
    .settle = settle_nth,
    .result_count = result_count,
    .infer = infer_nth,
    .splits = splits_nth,
};
