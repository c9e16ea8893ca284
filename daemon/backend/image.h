/* The geometry of convolution, pooling and resizing, as every backend sees it. */
#pragma once

#include "daemon/plan/batch.h"
#include "proto/ir/image.h"

#define IMAGE_RANK (IR_IMAGE_SPACE + CK_MAX_SPACE)

/* With all three axes of space: those that it lacks come first, and have one element. */
static inline view image_view(const view *given)
{
    view full = *given;
    const uint32_t lacking = IMAGE_RANK - given->rank;
    full.rank = IMAGE_RANK;
    for (uint32_t i = IR_IMAGE_SPACE; i < IMAGE_RANK; i++) {
        const bool added = i < IR_IMAGE_SPACE + lacking;
        full.shape[i] = added ? 1 : given->shape[i - lacking];
        full.strides[i] = added ? 0 : given->strides[i - lacking];
    }
    return full;
}

/* The attributes' index for one of those three axes; negative if x lacks it. */
static inline int image_attribute(const step *work, int axis)
{
    return axis - (int)(IMAGE_RANK - work->result.parts->rank);
}

static inline int64_t image_pixels(const view *image)
{
    return image->shape[IR_IMAGE_N] * image->shape[2] * image->shape[3] * image->shape[4];
}

/* A convolution's or a pool's window on one of the three axes. */
static inline ir_sweep image_sweep(const step *work, int axis)
{
    const int i = image_attribute(work, axis);
    if (i < 0)
        return (ir_sweep){1, 1, 1};
    if (work->op->kind == CK_OP_CONV) {
        const ck_conv_attributes *conv = &work->op->with.conv;
        return (ir_sweep){work->operands[CK_CONV_W].parts->shape[IR_IMAGE_SPACE + i],
                          conv->stride[i], conv->dilation[i], conv->pad_before[i],
                          conv->pad_after[i]};
    }
    const ck_pool_attributes *pool = &work->op->with.pool;
    const int64_t whole = work->operands[0].parts->shape[IR_IMAGE_SPACE + i];
    return (ir_sweep){pool->window[i] ? pool->window[i] : whole, pool->stride[i], pool->dilation[i],
                      pool->pad_before[i], pool->pad_after[i]};
}

/* A convolution's w as [groups, filters of a group, space, channels of a group]. */
static inline view image_filters(const step *work)
{
    const ck_conv_attributes *conv = &work->op->with.conv;
    const view w = image_view(work->operands[CK_CONV_W].parts);
    const int64_t sizes[] = {w.shape[0] / conv->groups, w.shape[1]};
    const int filters = conv->transposed != 0, channels = !filters;
    return (view){
        w.address,
        w.residence,
        w.type,
        IMAGE_RANK + 1,
        {conv->groups, sizes[filters], w.shape[2], w.shape[3], w.shape[4], sizes[channels]},
        {sizes[0] * w.strides[0], w.strides[filters], w.strides[2], w.strides[3], w.strides[4],
         w.strides[channels]}};
}

/* Element i of a resize's result lies at (i + shift) * times / over + offset in x. The arithmetic
 * is exact up to the division, so ties are too. In single precision `over` is 1, and the product
 * is rounded to fp32. */
typedef struct image_placement {
    double shift, times, over, offset;
} image_placement;

static inline image_placement image_place(const step *work, int axis)
{
    const ck_resize_attributes *resize = &work->op->with.resize;
    const int i = image_attribute(work, axis);
    if (i < 0)
        return (image_placement){.over = 1};
    const double from = (double)work->operands[0].parts->shape[IR_IMAGE_SPACE + i];
    const double to = (double)work->result.parts->shape[IR_IMAGE_SPACE + i];
    const double scale = resize->scale[i];
    image_placement place = {0.5, scale ? 1 : from, scale ? scale : to, -0.5};
    if (resize->coordinates == CK_RESIZE_ASYMMETRIC)
        place.shift = place.offset = 0;
    else if (resize->coordinates == CK_RESIZE_ALIGN_CORNERS)
        place = (image_placement){0, from - 1, to > 1 ? to - 1 : 1};
    else if (resize->coordinates == CK_RESIZE_PYTORCH_HALF_PIXEL && to == 1)
        place = (image_placement){.over = 1};
    else if (resize->coordinates == CK_RESIZE_HALF_PIXEL_SYMMETRIC && scale)
        place.offset += (from - to / scale) / 2;
    if (resize->single_precision)
        place = (image_placement){place.shift, (float)(place.times / place.over), 1, place.offset};
    return place;
}
