/* A convolution's geometry: which pixel of x lies under each tap of a window. */
#pragma once

#include "daemon/backend/cpu/pixel.h"

typedef struct window {
    const step *work;
    view x, filters, result; /* as image.h gives them */
    ir_sweep sweeps[CK_MAX_SPACE];
    int64_t taps;
} window;

static inline window window_of(const step *work)
{
    window it = {work, image_view(work->operands[CK_CONV_X].parts), image_filters(work),
                 image_view(work->result.parts)};
    for (int axis = 0; axis < CK_MAX_SPACE; axis++)
        it.sweeps[axis] = image_sweep(work, axis);
    it.taps = (int64_t)tensor_elements(CK_MAX_SPACE, it.filters.shape + 2);
    return it;
}

/* The element of x under a tap, on one axis; negative if there is none. */
static inline int64_t window_source(const window *it, int axis, int64_t place, int64_t tap)
{
    const ir_sweep *sweep = &it->sweeps[axis];
    int64_t source = place * sweep->stride - sweep->before + tap * sweep->dilation;
    if (it->work->op->with.conv.transposed) {
        const int64_t spread = place + sweep->before - tap * sweep->dilation;
        source = spread % sweep->stride ? -1 : spread / sweep->stride;
    }
    return source < it->x.shape[IR_IMAGE_SPACE + axis] ? source : -1;
}

/* For a convolution with one channel in each group, for which GEMMs would be all overhead. */
ck_status depthwise_convolve(const window *it, ck_error *err);
