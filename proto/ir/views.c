/* Reshape, expand, permute and slice: the ops that strides can express. */
#include "proto/error.h"
#include "proto/ir/rules.h"

#include <inttypes.h>

static ck_status settle_shape(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    (void)operands;
    ck_reshape_attributes *to = &op->with.reshape;
    if (to->rank < 0 || to->rank > CK_MAX_RANK)
        return ck_fail(err, CK_ERR_INVALID,
                       "the shape has rank %" PRId64 "; it must be from 0 to %d", to->rank,
                       CK_MAX_RANK);
    unsigned open = 0;
    for (int64_t axis = 0; axis < CK_MAX_RANK; axis++) {
        to->shape[axis] = axis < to->rank ? to->shape[axis] : 0;
        open += to->shape[axis] == CK_SIZE_REST;
    }
    if (open > 1)
        return ck_fail(err, CK_ERR_INVALID, "the shape leaves %u axes open; it may leave one",
                       open);
    return CK_OK;
}

/* Of the sizes that are stated. */
static int64_t product_of(const ir_shape *shape)
{
    int64_t product = 1;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != CK_SIZE_REST)
            product = ir_times(product, shape->dims[axis]);
    return product;
}

static bool is_numbers(const ir_shape *shape)
{
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < 0 && shape->dims[axis] != CK_SIZE_REST)
            return false;
    return true;
}

static ir_shape stated_shape(const ir_op *op, ck_type type)
{
    ir_shape shape = {type, (uint32_t)op->with.reshape.rank};
    memcpy(shape.dims, op->with.reshape.shape, sizeof shape.dims);
    return shape;
}

static ck_status infer_reshape(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                               int64_t *depth, ck_error *err)
{
    const ir_shape *x = operands[0], wanted = stated_shape(op, x->type);
    const int64_t has = product_of(x), stated = product_of(&wanted);
    const bool numbers = is_numbers(x) && is_numbers(&wanted);
    bool fits = numbers ? ir_sizes_equal(has, stated) : !ir_sizes_differ(has, stated);
    *result = wanted;
    *depth = 0;
    for (uint32_t axis = 0; axis < wanted.rank; axis++) {
        if (wanted.dims[axis] != CK_SIZE_REST)
            continue;
        result->dims[axis] = ir_over(has, stated);
        fits = !numbers || result->dims[axis] != IR_UNKNOWN;
    }
    if (!fits)
        return ck_fail(err, CK_ERR_INVALID, "x is %s, whose elements do not make %s",
                       ir_format(x).text, ir_format(&wanted).text);
    return CK_OK;
}

static ck_status infer_expand(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                              int64_t *depth, ck_error *err)
{
    const ir_shape *x = operands[0], wanted = stated_shape(op, x->type);
    const ir_shape *shorter = x->rank < wanted.rank ? x : &wanted;
    *result = shorter == x ? wanted : *x;
    *depth = 0;
    for (uint32_t axis = 0; axis < shorter->rank; axis++)
        if (!ir_broadcast(&result->dims[result->rank - shorter->rank + axis], shorter->dims[axis]))
            return ck_fail(err, CK_ERR_INVALID, "x is %s, which does not broadcast against %s",
                           ir_format(x).text, ir_format(&wanted).text);
    return CK_OK;
}

static ck_status settle_permute(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    int64_t *axes = op->with.permute.axes;
    unsigned taken = 0;
    for (uint32_t i = 0; i < operands[0]->rank; i++) {
        CK_TRY(ir_settle_axis(&axes[i], operands[0], "x", err));
        if (taken >> axes[i] & 1u)
            return ck_fail(err, CK_ERR_INVALID, "axes has %" PRId64 " twice", axes[i]);
        taken |= 1u << axes[i];
    }
    for (uint32_t i = operands[0]->rank; i < CK_MAX_RANK; i++)
        axes[i] = 0;
    return CK_OK;
}

static ck_status infer_permute(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                               int64_t *depth, ck_error *err)
{
    (void)err;
    *result = *operands[0];
    *depth = 0;
    for (uint32_t axis = 0; axis < result->rank; axis++)
        result->dims[axis] = operands[0]->dims[op->with.permute.axes[axis]];
    return CK_OK;
}

static ck_status settle_slice(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    if (op->with.slice.step < 1)
        return ck_fail(err, CK_ERR_INVALID, "step is %" PRId64 "; it must be at least 1",
                       op->with.slice.step);
    return ir_settle_axis(&op->with.slice.axis, operands[0], "x", err);
}

static bool slice_fits(const ck_slice_attributes *slice, int64_t size)
{
    if (size < 0 || slice->start < 0 || slice->length < 0)
        return true;
    return slice->length == 0 ? slice->start <= size
                              : slice->start < size &&
                                    slice->length - 1 <= (size - slice->start - 1) / slice->step;
}

static ck_status infer_slice(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                             int64_t *depth, ck_error *err)
{
    const ck_slice_attributes *slice = &op->with.slice;
    if (!slice_fits(slice, operands[0]->dims[slice->axis]))
        return ck_fail(err, CK_ERR_INVALID,
                       "x is %s: %" PRId64 " elements from %" PRId64 " in steps of %" PRId64
                       " reach past axis %" PRId64,
                       ir_format(operands[0]).text, slice->length, slice->start, slice->step,
                       slice->axis);
    *result = *operands[0];
    result->dims[slice->axis] = slice->length;
    *depth = 0;
    return CK_OK;
}

#define VIEW(title, attributes)                                                                    \
    .name = (title), .operand_names = {"x"}, .operand_count = 1, .required_count = 1,              \
    .word_count = sizeof(attributes) / sizeof(int64_t)

const ir_rules ir_reshape_rules = {
    VIEW("reshape", ck_reshape_attributes),
    .first_size = 1,
    .size_count = CK_MAX_RANK,
    .settle = settle_shape,
    .infer = infer_reshape,
};

const ir_rules ir_expand_rules = {
    VIEW("expand", ck_reshape_attributes),
    .first_size = 1,
    .size_count = CK_MAX_RANK,
    .settle = settle_shape,
    .infer = infer_expand,
};

const ir_rules ir_permute_rules = {
    VIEW("permute", ck_permute_attributes),
    .defaults.permute = {{0, 1, 2, 3, 4, 5, 6, 7}},
    .settle = settle_permute,
    .infer = infer_permute,
};

const ir_rules ir_slice_rules = {
    VIEW("slice", ck_slice_attributes), .first_size = 1,        .size_count = 2,
    .defaults.slice.step = 1,           .settle = settle_slice, .infer = infer_slice,
};
