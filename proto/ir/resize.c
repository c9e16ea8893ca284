/* Resizing: see ops/image.h. */
#include "proto/error.h"
#include "proto/ir/image.h"
#include "proto/ir/product.h"

#include <inttypes.h>

static ck_status settle(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    ck_resize_attributes *resize = &op->with.resize;
    uint32_t axes;
    CK_TRY(ir_image_axes(operands[0], &axes, err));
    CK_TRY(ir_check_choice(resize->mode, CK_RESIZE_LINEAR, "mode", err));
    CK_TRY(
        ir_check_choice(resize->coordinates, CK_RESIZE_HALF_PIXEL_SYMMETRIC, "coordinates", err));
    CK_TRY(ir_check_choice(resize->rounding, CK_RESIZE_CEIL, "rounding", err));
    for (uint32_t i = 0; i < CK_MAX_SPACE; i++) {
        const double scale = resize->scale[i];
        if (i >= axes)
            resize->size[i] = 0;
        if (i >= axes || scale == 0)
            resize->scale[i] = 0;
        else if (!(scale >= 1.0 / IR_MAX_STEP && scale <= IR_MAX_STEP))
            return ck_fail(err, CK_ERR_INVALID,
                           "scale[%u] is %g; it must be 0, or from 2^-20 to 2^20", i, scale);
    }
    if (resize->mode != CK_RESIZE_NEAREST)
        resize->rounding = 0;
    resize->single_precision = resize->single_precision != 0;
    return CK_OK;
}

static int64_t scaled(int64_t size, double scale)
{
    const int64_t whole = (int64_t)scale;
    return (double)whole == scale ? ir_times(size, whole)
           : size < 0             ? IR_UNKNOWN
                                  : (int64_t)((double)size * scale);
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ck_resize_attributes *resize = &op->with.resize;
    const ir_shape *x = operands[0];
    CK_TRY(ir_image_filtered(op, x, result, err));
    *depth = 1;
    for (uint32_t i = 0, axis = IR_IMAGE_SPACE; axis < x->rank; i++, axis++) {
        const int64_t side =
            resize->size[i] ? resize->size[i] : scaled(x->dims[axis], resize->scale[i]);
        if (x->dims[axis] == 0 && side > 0)
            return ck_fail(err, CK_ERR_INVALID,
                           "x is %s: axis %u has no elements to make %" PRId64 " from",
                           ir_format(x).text, axis, side);
        result->dims[axis] = side;
        *depth <<= resize->mode == CK_RESIZE_LINEAR;
    }
    return ir_image_check_sides(result, "the result", err);
}

const ir_rules ir_resize_rules = {
    .name = "resize",
    .operand_names = {"x"},
    .operand_count = 1,
    .required_count = 1,
    .word_count = sizeof(ck_resize_attributes) / sizeof(int64_t),
    .size_count = CK_MAX_SPACE,
    .settle = settle,
    .infer = infer,
    .splits = ir_image_splits,
};
