/* Reductions: over axes, over segments, and over runs of equal keys. */
#include "proto/error.h"
#include "proto/ir/fold.h"

#include <inttypes.h>

static ck_status settle(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    ck_reduce_attributes *with = &op->with.reduce;
    const uint32_t rank = operands[CK_REDUCE_X]->rank;
    const int64_t all = (INT64_C(1) << rank) - 1;
    if (with->axes != -1 && (with->axes & ~all))
        return ck_fail(err, CK_ERR_INVALID, "axes has bit %d set, and x has rank %u",
                       __builtin_ctzll((uint64_t)(with->axes & ~all)), rank);
    with->axes &= all;
    with->keeps_axes = with->keeps_axes != 0;
    return ir_fold_check(with->fold, CK_FOLD_ARG_MAX, err);
}

static ck_status check_index(int64_t fold, ck_type result, int64_t length, ck_error *err)
{
    if (ir_fold_is_arg(fold) && result == CK_I32 && length > INT32_MAX)
        return ck_fail(err, CK_ERR_INVALID, "an i32 cannot index the %" PRId64 " elements of x",
                       length);
    return CK_OK;
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ck_reduce_attributes *with = &op->with.reduce;
    const ir_shape *x = operands[CK_REDUCE_X];
    *result = (ir_shape){0};
    *depth = 0;
    CK_TRY(ir_fold_type(with->fold, x->type, op->type, &result->type, err));
    int64_t length = 1;
    for (uint32_t i = 0; i < x->rank; i++) {
        const bool folded = with->axes >> i & 1;
        if (folded)
            length = ir_times(length, x->dims[i]);
        if (!folded || with->keeps_axes)
            result->dims[result->rank++] = folded ? 1 : x->dims[i];
    }
    if (length == 0 && ir_fold_is_arg(with->fold))
        return ck_fail(err, CK_ERR_INVALID, "x is %s: there is no %s of no elements",
                       ir_format(x).text, ir_fold_name(with->fold));
    return check_index(with->fold, result->type, length, err);
}

static bool splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                   uint32_t axis, int along[IR_MAX_OPERANDS])
{
    (void)result;
    const ck_reduce_attributes *with = &op->with.reduce;
    for (uint32_t own = 0, seen = 0; own < operands[CK_REDUCE_X]->rank; own++) {
        const bool folded = with->axes >> own & 1;
        if (!folded && seen == axis) {
            along[CK_REDUCE_X] = (int)own;
            return true;
        }
        seen += !folded || with->keeps_axes;
    }
    return false;
}

const ir_rules ir_reduce_rules = {
    .name = "reduce",
    .operand_names = {"x"},
    .operand_count = 1,
    .required_count = 1,
    .word_count = 3,
    .defaults.reduce.axes = -1,
    .settle = settle,
    .infer = infer,
    .splits = splits,
};

static ck_status settle_segmented(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    if (operands[CK_REDUCE_X]->rank == 0)
        return ck_fail(err, CK_ERR_INVALID, "x has rank 0, so it has no rows to cut into segments");
    return ir_fold_check(op->with.reduce.fold, CK_FOLD_ARG_MAX, err);
}

static ck_status infer_segmented(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                                 int64_t *depth, ck_error *err)
{
    const ir_shape *x = operands[CK_REDUCE_X], *offsets = operands[CK_REDUCE_OFFSETS];
    *result = *x;
    *depth = 0;
    CK_TRY(ir_fold_type(op->with.reduce.fold, x->type, op->type, &result->type, err));
    CK_TRY(ir_check_offsets(offsets, err));
    if (offsets->dims[0] == 0)
        return ck_fail(err, CK_ERR_INVALID,
                       "offsets is empty: it needs one more than the segments");
    result->dims[0] = offsets->dims[0] > 0 ? offsets->dims[0] - 1 : IR_UNKNOWN;
    return check_index(op->with.reduce.fold, result->type, x->dims[0], err);
}

static bool splits_segmented(const ir_op *op, const ir_shape *const *operands,
                             const ir_shape *result, uint32_t axis, int along[IR_MAX_OPERANDS])
{
    (void)op, (void)operands, (void)result;
    if (axis > 0)
        along[CK_REDUCE_X] = (int)axis;
    return axis > 0;
}

const ir_rules ir_segmented_reduce_rules = {
    .name = "segmented_reduce",
    .operand_names = {"x", "offsets"},
    .operand_count = 2,
    .required_count = 2,
    .word_count = 1,
    .settle = settle_segmented,
    .infer = infer_segmented,
    .splits = splits_segmented,
};

static ck_status settle_by_key(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    (void)operands;
    return ir_fold_check(op->with.reduce.fold, CK_FOLD_MAX, err);
}

static unsigned three(const ir_op *op)
{
    (void)op;
    return 3;
}

static ck_status infer_by_key(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                              int64_t *depth, ck_error *err)
{
    const ir_shape *x = operands[CK_REDUCE_X], *keys = operands[CK_REDUCE_KEYS];
    CK_TRY(ir_check_list(x, "x", IR_UNKNOWN, err));
    CK_TRY(ir_check_list(keys, "keys", x->dims[0], err));
    result[0] = *x;
    result[1] = *keys;
    result[2] = IR_COUNT;
    *depth = 0;
    return ir_fold_type(op->with.reduce.fold, x->type, op->type, &result->type, err);
}

const ir_rules ir_reduce_by_key_rules = {
    .name = "reduce_by_key",
    .operand_names = {"x", "keys"},
    .operand_count = 2,
    .required_count = 2,
    .word_count = 1,
    .settle = settle_by_key,
    .result_count = three,
    .infer = infer_by_key,
};
