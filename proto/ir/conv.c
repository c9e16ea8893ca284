/* Convolution: see ops/image.h. */
#include "proto/error.h"
#include "proto/ir/image.h"
#include "proto/ir/product.h"

#include <inttypes.h>

static ck_status settle(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    ck_conv_attributes *conv = &op->with.conv;
    uint32_t axes;
    CK_TRY(ir_image_axes(operands[CK_CONV_X], &axes, err));
    CK_TRY(ir_image_settle_sweeps(conv->stride, conv->dilation, conv->pad_before, conv->pad_after,
                                  axes, err));
    CK_TRY(ir_check_choice(conv->activation, CK_TANH, "activation", err));
    if (conv->groups < 1 || conv->groups > INT32_MAX)
        return ck_fail(err, CK_ERR_INVALID, "groups is %" PRId64 "; it must be from 1 to %d",
                       conv->groups, INT32_MAX);
    conv->transposed = conv->transposed != 0;
    return ir_image_settle(conv->output_padding, conv->transposed ? axes : 0, 0, IR_MAX_STEP,
                           "output_padding", err);
}

/* Of the bias, the residual and the scale. */
static ck_status check_terms(const ir_op *op, const ir_shape *const *operands, ck_type result,
                             ck_error *err)
{
    const bool whole = result == CK_I32;
    if (whole && (operands[CK_CONV_SCALE] || op->with.conv.activation > CK_RELU))
        return ck_fail(err, CK_ERR_INVALID,
                       "an i32 result takes no scale, and no activation but ReLU");
    for (unsigned i = CK_CONV_BIAS; i <= CK_CONV_SCALE; i++)
        if (operands[i] &&
            (whole ? operands[i]->type != CK_I32 : !ir_is_wide_float(operands[i]->type)))
            return ck_fail(err, CK_ERR_INVALID, "%s is %s; with a result of %s it must be %s",
                           ir_rules_of(CK_OP_CONV)->operand_names[i],
                           ck_type_name(operands[i]->type), ck_type_name(result),
                           whole ? "i32" : "f16, bf16 or f32");
    return CK_OK;
}

static ck_status infer_type(const ir_op *op, const ir_shape *const *operands, ck_type *result,
                            ck_error *err)
{
    const ck_type x = operands[CK_CONV_X]->type, w = operands[CK_CONV_W]->type;
    if (x != w || (!ir_is_wide_float(x) && x != CK_I8))
        return ck_fail(err, CK_ERR_INVALID,
                       "x is %s and w is %s: they must both be f16, bf16, f32 or i8",
                       ck_type_name(x), ck_type_name(w));
    *result = op->type ? op->type
                       : ir_default_product(x, check_terms(op, operands, CK_I32, NULL) == CK_OK);
    if (!ir_is_wide_float(*result) && *result != CK_I8 && (*result != CK_I32 || x != CK_I8))
        return ck_fail(err, CK_ERR_INVALID,
                       "the result is %s; with x of %s it must be %sf16, bf16, f32 or i8",
                       ck_type_name(*result), ck_type_name(x), x == CK_I8 ? "i32, " : "");
    return check_terms(op, operands, *result, err);
}

static ck_status infer_filters(const ck_conv_attributes *conv, const ir_shape *x, const ir_shape *w,
                               int64_t *filters, ck_error *err)
{
    const int64_t whole = w->dims[0], grouped = ir_times(w->dims[1], conv->groups);
    if (whole > 0 && whole % conv->groups != 0)
        return ck_fail(err, CK_ERR_INVALID,
                       "w is %s: its %" PRId64 " %s do not divide into %" PRId64 " groups",
                       ir_format(w).text, whole, conv->transposed ? "channels" : "filters",
                       conv->groups);
    if (w->dims[1] >= 0 && grouped < 0)
        return ck_fail(err, CK_ERR_LIMIT, "w is %s: %" PRId64 " such groups overflow a size",
                       ir_format(w).text, conv->groups);
    const int64_t channels = conv->transposed ? whole : grouped;
    if (ir_sizes_differ(x->dims[IR_IMAGE_CHANNELS], channels))
        return ck_fail(err, CK_ERR_INVALID,
                       "x is %s, but w is %s: in %" PRId64 " group%s it takes %" PRId64 " channels",
                       ir_format(x).text, ir_format(w).text, conv->groups,
                       conv->groups > 1 ? "s" : "", channels);
    *filters = conv->transposed ? grouped : whole;
    return CK_OK;
}

static ck_status infer_side(const ck_conv_attributes *conv, int64_t size, int64_t window,
                            uint32_t axis, int64_t *side, ck_error *err)
{
    const uint32_t i = axis - IR_IMAGE_SPACE;
    const ir_sweep sweep = {window, conv->stride[i], conv->dilation[i], conv->pad_before[i],
                            conv->pad_after[i]};
    if (window == 0)
        return ck_fail(err, CK_ERR_INVALID, "w has no elements on axis %u", axis);
    if (!conv->transposed)
        return ir_image_places(&sweep, size, false, axis, side, err);
    *side = IR_UNKNOWN;
    if (window < 0)
        return CK_OK;
    const int64_t cropped = sweep.before + sweep.after;
    const int64_t extra = ir_sweep_reach(&sweep) - sweep.stride + conv->output_padding[i] - cropped;
    if (size >= 0 && size * sweep.stride + extra < 0)
        return ck_fail(err, CK_ERR_INVALID,
                       "on axis %u the padding crops %" PRId64 " elements of only %" PRId64, axis,
                       cropped, size * sweep.stride + extra + cropped);
    if (size >= 0 || extra == 0)
        *side = ir_times(size, sweep.stride) + extra;
    return CK_OK;
}

static ck_status check_term_shapes(const ir_shape *const *operands, const ir_shape *result,
                                   ck_error *err)
{
    const ir_shape filters = {.rank = 1, .dims = {result->dims[IR_IMAGE_CHANNELS]}};
    for (unsigned i = CK_CONV_BIAS; i <= CK_CONV_SCALE; i++) {
        const ir_shape *given = operands[i], *wanted = i == CK_CONV_RESIDUAL ? result : &filters;
        bool differs = given && given->rank != wanted->rank;
        for (uint32_t axis = 0; given && !differs && axis < wanted->rank; axis++)
            differs = ir_sizes_differ(given->dims[axis], wanted->dims[axis]);
        if (differs)
            return ck_fail(err, CK_ERR_INVALID, "%s is %s; it must be %s",
                           ir_rules_of(CK_OP_CONV)->operand_names[i], ir_format(given).text,
                           ir_format(wanted).text);
    }
    return CK_OK;
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ck_conv_attributes *conv = &op->with.conv;
    const ir_shape *x = operands[CK_CONV_X], *w = operands[CK_CONV_W];
    if (w->rank != x->rank)
        return ck_fail(err, CK_ERR_INVALID, "x is %s and w is %s: they must have one rank",
                       ir_format(x).text, ir_format(w).text);
    CK_TRY(ir_image_check_sides(x, "x", err));
    CK_TRY(ir_image_check_sides(w, "w", err));
    *result = *x;
    CK_TRY(infer_type(op, operands, &result->type, err));
    CK_TRY(infer_filters(conv, x, w, &result->dims[IR_IMAGE_CHANNELS], err));
    for (uint32_t i = IR_IMAGE_SPACE; i < x->rank; i++)
        CK_TRY(infer_side(conv, x->dims[i], w->dims[i], i, &result->dims[i], err));
    CK_TRY(ir_image_check_sides(result, "the result", err));

    ir_shape filter = {.rank = w->rank - 1};
    for (uint32_t i = 0; i < filter.rank; i++)
        filter.dims[i] = w->dims[i + 1];
    if (conv->transposed)
        filter.dims[0] = w->dims[0] > 0 ? w->dims[0] / conv->groups : w->dims[0];
    CK_TRY(ir_image_depth(&filter, "each filter of w", IR_MAX_FILTER, depth, err));
    return check_term_shapes(operands, result, err);
}

static bool splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                   uint32_t axis, int along[IR_MAX_OPERANDS])
{
    (void)op, (void)result;
    along[CK_CONV_X] = IR_IMAGE_N;
    if (operands[CK_CONV_RESIDUAL])
        along[CK_CONV_RESIDUAL] = IR_IMAGE_N;
    return axis == IR_IMAGE_N;
}

const ir_rules ir_conv_rules = {
    .name = "conv",
    .operand_names = {"x", "w", "bias", "residual", "scale"},
    .operand_count = CK_CONV_SCALE + 1,
    .required_count = CK_CONV_W + 1,
    .in_place = 1u << CK_CONV_RESIDUAL,
    .word_count = sizeof(ck_conv_attributes) / sizeof(int64_t),
    .defaults.conv = {.stride = {1, 1, 1}, .dilation = {1, 1, 1}, .groups = 1},
    .settle = settle,
    .infer = infer,
    .splits = splits,
};
