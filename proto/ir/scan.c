/* Scans along an axis, and adjacent differences, which undo a scan of sums. */
#include "proto/error.h"
#include "proto/ir/fold.h"

static ck_status settle(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    ck_scan_attributes *with = &op->with.scan;
    if (operands[CK_SCAN_OFFSETS] && operands[CK_SCAN_KEYS])
        return ck_fail(err, CK_ERR_INVALID, "it has both offsets and keys, and takes one at most");
    with->is_exclusive = with->is_exclusive != 0;
    CK_TRY(ir_fold_check(with->fold, CK_FOLD_MAX, err));
    return ir_settle_axis(&with->axis, operands[CK_SCAN_X], "x", err);
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ir_shape *x = operands[CK_SCAN_X];
    *result = *x;
    *depth = 0;
    if (operands[CK_SCAN_OFFSETS])
        CK_TRY(ir_check_offsets(operands[CK_SCAN_OFFSETS], err));
    if (operands[CK_SCAN_KEYS])
        CK_TRY(ir_check_list(operands[CK_SCAN_KEYS], "keys", x->dims[op->with.scan.axis], err));
    return ir_fold_type(op->with.scan.fold, x->type, op->type, &result->type, err);
}

static bool splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                   uint32_t axis, int along[IR_MAX_OPERANDS])
{
    (void)operands, (void)result;
    if (axis == (op->kind == CK_OP_SCAN ? op->with.scan.axis : op->with.difference.axis))
        return false;
    along[0] = (int)axis;
    return true;
}

const ir_rules ir_scan_rules = {
    .name = "scan",
    .operand_names = {"x", "offsets", "keys"},
    .operand_count = 3,
    .required_count = 1,
    .word_count = 3,
    .defaults.scan.axis = -1,
    .settle = settle,
    .infer = infer,
    .splits = splits,
};

static ck_status settle_difference(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    return ir_settle_axis(&op->with.difference.axis, operands[0], "x", err);
}

static ck_status infer_difference(const ir_op *op, const ir_shape *const *operands,
                                  ir_shape *result, int64_t *depth, ck_error *err)
{
    (void)op, (void)err;
    *result = *operands[0];
    *depth = 0;
    return CK_OK;
}

const ir_rules ir_difference_rules = {
    .name = "difference",
    .operand_names = {"x"},
    .operand_count = 1,
    .required_count = 1,
    .word_count = 1,
    .defaults.difference.axis = -1,
    .settle = settle_difference,
    .infer = infer_difference,
    .splits = splits,
};
