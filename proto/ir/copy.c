/* Copy: the result has the operand's type, shape and values. No attributes. */
#include "proto/error.h"
#include "proto/ir/rules.h"

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    *result = *operands[IR_COPY_FROM];
    *depth = 0;
    if (result->type == CK_I4)
        return ck_fail(err, CK_ERR_INVALID, "from is i4, which only a GEMM takes: copy it as u8");
    if (op->type && op->type != result->type)
        return ck_fail(err, CK_ERR_INVALID,
                       "from is %s and the result is %s: they must be one type",
                       ck_type_name(result->type), ck_type_name(op->type));
    return CK_OK;
}

static bool splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                   uint32_t axis, int along[IR_MAX_OPERANDS])
{
    (void)op, (void)operands, (void)result;
    along[IR_COPY_FROM] = (int)axis;
    return true;
}

const ir_rules ir_copy_rules = {
    .name = "copy",
    .operand_names = {"from"},
    .operand_count = 1,
    .required_count = 1,
    .infer = infer,
    .splits = splits,
};
