/* What convolution, pooling and resizing have in common. */
#pragma once

#include "proto/ir/rules.h"

/* These keep every coordinate within 63 bits. */
#define IR_MAX_SIDE (INT64_C(1) << 40)
#define IR_MAX_STEP (INT64_C(1) << 20) /* of a stride, a dilation or padding */

/* Of one window's elements. A few threads sum them, however much of the GPU is idle. */
#define IR_MAX_FILTER (INT64_C(1) << 24)
#define IR_MAX_POOLED (INT64_C(1) << 28)

enum { IR_IMAGE_N, IR_IMAGE_CHANNELS, IR_IMAGE_SPACE };

static inline int64_t ir_sweep_reach(const ir_sweep *sweep)
{
    return (sweep->window - 1) * sweep->dilation + 1;
}

/* Gives the number of axes of space. */
ck_status ir_image_axes(const ir_shape *x, uint32_t *axes, ck_error *err);

/* Refuses an axis of space that is longer than IR_MAX_SIDE. */
ck_status ir_image_check_sides(const ir_shape *image, const char *name, ck_error *err);

/* Checks an attribute's first `axes` elements, and gives the others the least value. */
ck_status ir_image_settle(int64_t values[CK_MAX_SPACE], uint32_t axes, int64_t least, int64_t most,
                          const char *name, ck_error *err);

/* The same for all that a sweep has but its window. */
ck_status ir_image_settle_sweeps(int64_t *stride, int64_t *dilation, int64_t *before,
                                 int64_t *after, uint32_t axes, ck_error *err);

/* How many places the window takes on an axis of `size` elements, which may be a symbol. */
ck_status ir_image_places(const ir_sweep *sweep, int64_t size, bool rounds_up, uint32_t axis,
                          int64_t *places, ck_error *err);

/* Starts the result of a pool or a resize: x's shape, in the op's type. */
ck_status ir_image_filtered(const ir_op *op, const ir_shape *x, ir_shape *result, ck_error *err);

/* Their rule for stacking runs. */
bool ir_image_splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                     uint32_t axis, int along[IR_MAX_OPERANDS]);

/* Gives the elements of a window, and refuses more than `most`. A symbol counts as 1, and so does
 * an empty axis, since the loops around it still run. */
ck_status ir_image_depth(const ir_shape *window, const char *name, int64_t most, int64_t *depth,
                         ck_error *err);
