/* Pad: NumPy's pad, and ONNX's negative amounts. */
#include "proto/error.h"
#include "proto/ir/rules.h"

#include <inttypes.h>

#define MOST_PADDING (INT64_C(1) << 48) /* so that sums of sizes cannot overflow */

static ck_status settle(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    ck_pad_attributes *pad = &op->with.pad;
    CK_TRY(ir_check_choice(pad->mode, CK_PAD_WRAP, "mode", err));
    if (pad->mode != CK_PAD_CONSTANT)
        pad->value = 0;
    for (uint32_t i = 0; i < CK_MAX_RANK; i++) {
        const int64_t before = pad->before[i], after = pad->after[i];
        if (i >= operands[0]->rank && (before || after))
            return ck_fail(err, CK_ERR_INVALID, "axis %u is padded, but x has rank %u", i,
                           operands[0]->rank);
        if (before < -MOST_PADDING || before > MOST_PADDING || after < -MOST_PADDING ||
            after > MOST_PADDING)
            return ck_fail(err, CK_ERR_LIMIT,
                           "axis %u is padded by %" PRId64 " and %" PRId64 ": the most is %" PRId64,
                           i, before, after, MOST_PADDING);
    }
    return CK_OK;
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ck_pad_attributes *pad = &op->with.pad;
    *result = *operands[0];
    *depth = 0;
    for (uint32_t i = 0; i < result->rank; i++) {
        const int64_t size = result->dims[i], before = pad->before[i], after = pad->after[i];
        if (size < 0) {
            result->dims[i] = before + after == 0 ? size : IR_UNKNOWN;
            continue;
        }
        const int64_t kept = size + (before < 0 ? before : 0) + (after < 0 ? after : 0);
        if (kept < 0)
            return ck_fail(err, CK_ERR_INVALID,
                           "x has %" PRId64 " elements along axis %u: it cannot lose %" PRId64,
                           size, i, size - kept);
        if (__builtin_add_overflow(size, before + after, &result->dims[i]))
            return ck_fail(err, CK_ERR_LIMIT, "the result's axis %u overflows", i);
        if (kept == 0 && result->dims[i] > 0 && pad->mode != CK_PAD_CONSTANT)
            return ck_fail(err, CK_ERR_INVALID,
                           "x has no elements along axis %u, so only a constant can pad it", i);
    }
    return CK_OK;
}

static bool splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                   uint32_t axis, int along[IR_MAX_OPERANDS])
{
    (void)operands, (void)result;
    along[0] = (int)axis;
    return op->with.pad.before[axis] == 0 && op->with.pad.after[axis] == 0;
}

const ir_rules ir_pad_rules = {
    .name = "pad",
    .operand_names = {"x"},
    .operand_count = 1,
    .required_count = 1,
    .word_count = sizeof(ck_pad_attributes) / sizeof(int64_t),
    .settle = settle,
    .infer = infer,
    .splits = splits,
};
