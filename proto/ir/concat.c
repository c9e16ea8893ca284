/* Concatenation along one axis. */
#include "proto/error.h"
#include "proto/ir/rules.h"

#include <inttypes.h>

static ck_status settle(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    for (unsigned i = 1; i < IR_MAX_OPERANDS; i++)
        if (operands[i] && !operands[i - 1])
            return ck_fail(err, CK_ERR_INVALID, "x%u is given, but x%u is absent", i, i - 1);
    return ir_settle_axis(&op->with.concat.axis, operands[0], "x0", err);
}

/* False if they are known to clash. Of two sizes that must be equal, it keeps the more telling. */
static bool join(ir_shape *result, const ir_shape *next, int64_t along)
{
    for (uint32_t axis = 0; axis < result->rank; axis++) {
        int64_t *size = &result->dims[axis];
        if (axis == along)
            *size = ir_plus(*size, next->dims[axis]);
        else if (ir_sizes_differ(*size, next->dims[axis]))
            return false;
        else if (*size == IR_UNKNOWN || next->dims[axis] >= 0)
            *size = next->dims[axis];
    }
    return true;
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ir_shape *first = operands[0];
    *result = *first;
    *depth = 0;
    for (unsigned i = 1; i < IR_MAX_OPERANDS && operands[i]; i++) {
        const ir_shape *next = operands[i];
        if (next->type != first->type || next->rank != first->rank ||
            !join(result, next, op->with.concat.axis))
            return ck_fail(err, CK_ERR_INVALID,
                           "x0 is %s %s and x%u is %s %s: they may differ only on axis %" PRId64,
                           ck_type_name(first->type), ir_format(first).text, i,
                           ck_type_name(next->type), ir_format(next).text, op->with.concat.axis);
    }
    return CK_OK;
}

static bool splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                   uint32_t axis, int along[IR_MAX_OPERANDS])
{
    (void)result;
    if (axis == op->with.concat.axis)
        return false;
    for (unsigned i = 0; i < IR_MAX_OPERANDS && operands[i]; i++)
        along[i] = (int)axis;
    return true;
}

const ir_rules ir_concat_rules = {
    .name = "concat",
    .operand_names = {"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9"},
    .operand_count = IR_MAX_OPERANDS,
    .required_count = 1,
    .word_count = sizeof(ck_concat_attributes) / sizeof(int64_t),
    .settle = settle,
    .infer = infer,
    .splits = splits,
};
