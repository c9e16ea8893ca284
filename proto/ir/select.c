/* Selection, by flags or of the first of each run. */
#include "proto/error.h"
#include "proto/ir/fold.h"

static ck_status settle(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    op->with.select.partitions = op->with.select.partitions != 0;
    if (operands[CK_SELECT_FLAGS]->type != CK_BOOL)
        return ck_fail(err, CK_ERR_INVALID, "flags is %s: it must be bool",
                       ck_type_name(operands[CK_SELECT_FLAGS]->type));
    return CK_OK;
}

static ck_status settle_unique(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    (void)operands, (void)err;
    op->with.unique.gives_lengths = op->with.unique.gives_lengths != 0;
    return CK_OK;
}

static unsigned result_count(const ir_op *op)
{
    return op->kind == CK_OP_UNIQUE && op->with.unique.gives_lengths ? 3 : 2;
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ir_shape *x = operands[CK_SELECT_X];
    CK_TRY(ir_check_list(x, "x", IR_UNKNOWN, err));
    if (op->kind == CK_OP_SELECT)
        CK_TRY(ir_check_list(operands[CK_SELECT_FLAGS], "flags", x->dims[0], err));
    result[0] = *x;
    result[1] = (ir_shape){CK_I64, 1, {x->dims[0]}};
    result[result_count(op) - 1] = IR_COUNT;
    *depth = 0;
    return CK_OK;
}

const ir_rules ir_select_rules = {
    .name = "select",
    .operand_names = {"x", "flags"},
    .operand_count = 2,
    .required_count = 2,
    .word_count = 1,
    .settle = settle,
    .result_count = result_count,
    .infer = infer,
};

const ir_rules ir_unique_rules = {
    .name = "unique",
    .operand_names = {"x"},
    .operand_count = 1,
    .required_count = 1,
    .word_count = 1,
    .settle = settle_unique,
    .result_count = result_count,
    .infer = infer,
};
