/* Gather: NumPy's take and take_along_axis. */
#include "proto/error.h"
#include "proto/ir/rules.h"
#include "proto/number.h"

enum { X, INDICES };

static ck_status settle(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    ck_gather_attributes *gather = &op->with.gather;
    const ir_shape *x = operands[X], *indices = operands[INDICES];
    CK_TRY(ir_settle_axis(&gather->axis, x, "x", err));
    if (!number_is_integer(indices->type))
        return ck_fail(err, CK_ERR_INVALID, "indices is %s: it must be an integer type",
                       ck_type_name(indices->type));
    gather->by_element = gather->by_element != 0;
    if (gather->by_element && indices->rank != x->rank)
        return ck_fail(err, CK_ERR_INVALID, "indices has rank %u, but x has rank %u", indices->rank,
                       x->rank);
    if (!gather->by_element && x->rank - 1 + indices->rank > CK_MAX_RANK)
        return ck_fail(err, CK_ERR_INVALID, "the result would have rank %u: the most is %d",
                       x->rank - 1 + indices->rank, CK_MAX_RANK);
    return CK_OK;
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ir_shape *x = operands[X], *indices = operands[INDICES];
    const uint32_t axis = (uint32_t)op->with.gather.axis;
    *depth = 0;
    *result = (ir_shape){x->type};
    for (uint32_t i = 0; i < x->rank; i++) {
        if (op->with.gather.by_element) {
            if (i != axis && x->dims[i] >= 0 && x->dims[i] != 1 && indices->dims[i] > x->dims[i])
                return ck_fail(err, CK_ERR_INVALID,
                               "indices is %s, which is longer than x's %s along axis %u",
                               ir_format(indices).text, ir_format(x).text, i);
            result->dims[result->rank++] = indices->dims[i];
        } else if (i != axis) {
            result->dims[result->rank++] = x->dims[i];
        } else {
            for (uint32_t j = 0; j < indices->rank; j++)
                result->dims[result->rank++] = indices->dims[j];
        }
    }
    return CK_OK;
}

static bool splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                   uint32_t axis, int along[IR_MAX_OPERANDS])
{
    const ir_shape *x = operands[X];
    const int at = (int)axis, taken = (int)op->with.gather.axis;
    const int index_rank = (int)operands[INDICES]->rank;
    if (op->with.gather.by_element) {
        along[INDICES] = at;
        if (at == taken)
            return true;
        along[X] = ir_axis_under(x, result, axis);
        return along[X] == IR_NO_AXIS || ir_sizes_equal(x->dims[axis], result->dims[axis]);
    }
    if (at >= taken && at < taken + index_rank)
        along[INDICES] = at - taken;
    else
        along[X] = at < taken ? at : at + 1 - index_rank;
    return true;
}

const ir_rules ir_gather_rules = {
    .name = "gather",
    .operand_names = {"x", "indices"},
    .operand_count = 2,
    .required_count = 2,
    .word_count = sizeof(ck_gather_attributes) / sizeof(int64_t),
    .settle = settle,
    .infer = infer,
    .splits = splits,
    .fault = "indices has a value outside the axis of x that it picks from",
};
