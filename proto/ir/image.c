#include "proto/ir/image.h"

#include "proto/error.h"
#include "proto/ir/product.h"

#include <inttypes.h>

ck_status ir_image_axes(const ir_shape *x, uint32_t *axes, ck_error *err)
{
    if (x->rank <= IR_IMAGE_SPACE || x->rank > IR_IMAGE_SPACE + CK_MAX_SPACE)
        return ck_fail(err, CK_ERR_INVALID,
                       "x is %s, of rank %u; it must be [n, channels] and 1 to %d axes of space",
                       ir_format(x).text, x->rank, CK_MAX_SPACE);
    *axes = x->rank - IR_IMAGE_SPACE;
    return CK_OK;
}

ck_status ir_image_check_sides(const ir_shape *image, const char *name, ck_error *err)
{
    for (uint32_t i = IR_IMAGE_SPACE; i < image->rank; i++)
        if (image->dims[i] > IR_MAX_SIDE)
            return ck_fail(err, CK_ERR_LIMIT, "%s is %s; an axis of space has at most %" PRId64,
                           name, ir_format(image).text, IR_MAX_SIDE);
    return CK_OK;
}

ck_status ir_image_settle(int64_t values[CK_MAX_SPACE], uint32_t axes, int64_t least, int64_t most,
                          const char *name, ck_error *err)
{
    for (uint32_t i = 0; i < CK_MAX_SPACE; i++) {
        if (i >= axes)
            values[i] = least;
        if (values[i] < least || values[i] > most)
            return ck_fail(err, CK_ERR_INVALID,
                           "%s[%u] is %" PRId64 "; it must be from %" PRId64 " to %" PRId64, name,
                           i, values[i], least, most);
    }
    return CK_OK;
}

ck_status ir_image_settle_sweeps(int64_t *stride, int64_t *dilation, int64_t *before,
                                 int64_t *after, uint32_t axes, ck_error *err)
{
    CK_TRY(ir_image_settle(stride, axes, 1, IR_MAX_STEP, "stride", err));
    CK_TRY(ir_image_settle(dilation, axes, 1, IR_MAX_STEP, "dilation", err));
    CK_TRY(ir_image_settle(before, axes, 0, IR_MAX_STEP, "pad_before", err));
    return ir_image_settle(after, axes, 0, IR_MAX_STEP, "pad_after", err);
}

ck_status ir_image_places(const ir_sweep *sweep, int64_t size, bool rounds_up, uint32_t axis,
                          int64_t *places, ck_error *err)
{
    if (sweep->window < 0) {
        *places = IR_UNKNOWN;
        return CK_OK;
    }
    const int64_t padding = sweep->before + sweep->after, reach = ir_sweep_reach(sweep);
    if (size < 0) {
        *places = sweep->stride == 1 && padding == reach - 1 ? size : IR_UNKNOWN;
        return CK_OK;
    }
    const int64_t slack = size + padding - reach + (rounds_up ? sweep->stride - 1 : 0);
    if (slack < 0)
        return ck_fail(err, CK_ERR_INVALID,
                       "on axis %u the window spans %" PRId64 " elements, but x has %" PRId64
                       " with its padding",
                       axis, reach, size + padding);
    *places = slack / sweep->stride + 1;
    if (rounds_up && (*places - 1) * sweep->stride >= size + sweep->before)
        --*places;
    return CK_OK;
}

static ck_status check_filtered(ck_type type, const char *name, ck_error *err)
{
    if (!ir_is_wide_float(type) && type != CK_I8 && type != CK_U8)
        return ck_fail(err, CK_ERR_INVALID, "%s is %s; it must be f16, bf16, f32, i8 or u8", name,
                       ck_type_name(type));
    return CK_OK;
}

ck_status ir_image_filtered(const ir_op *op, const ir_shape *x, ir_shape *result, ck_error *err)
{
    *result = *x;
    result->type = op->type ? op->type : x->type;
    CK_TRY(check_filtered(x->type, "x", err));
    CK_TRY(check_filtered(result->type, "the result", err));
    return ir_image_check_sides(x, "x", err);
}

bool ir_image_splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                     uint32_t axis, int along[IR_MAX_OPERANDS])
{
    (void)op, (void)operands, (void)result;
    along[0] = (int)axis;
    return axis < IR_IMAGE_SPACE;
}

ck_status ir_image_depth(const ir_shape *window, const char *name, int64_t most, int64_t *depth,
                         ck_error *err)
{
    *depth = 1;
    for (const int64_t *size = window->dims; size < window->dims + window->rank; size++) {
        if (*size > most / *depth)
            return ck_fail(err, CK_ERR_LIMIT, "%s is %s; it may have at most %" PRId64 " elements",
                           name, ir_format(window).text, most);
        *depth *= *size > 0 ? *size : 1;
    }
    return CK_OK;
}
