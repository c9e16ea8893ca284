/* The ops that only give another view of the same elements. */
#pragma once

#include "daemon/plan/batch.h"
#include "proto/ir/program.h"

static inline bool shape_op_is_view(ir_kind kind)
{
    return kind >= CK_OP_RESHAPE && kind <= CK_OP_EXPAND;
}

static inline ir_shape shape_of_view(const view *at)
{
    ir_shape shape = {at->type, at->rank};
    memcpy(shape.dims, at->shape, sizeof shape.dims);
    return shape;
}

/* The result of such an op, whose size attributes are bound. Sizes and strides may be symbols.
 * False if no strides express it, or if a symbol would move its address. */
bool shape_view_of(const ir_op *bound_op, const view *from, const ir_shape *result, view *out);

/* A dense view at address 0. `order` lists its axes from the slowest; NULL means row-major. Returns
 * its elements. */
int64_t shape_dense(const ir_shape *shape, const uint8_t *order, view *out);
