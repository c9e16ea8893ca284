#include "daemon/plan/shape_view.h"

#include "proto/ir/symbol.h"

/* From the innermost axis out, each new axis takes a share of a run of evenly spaced elements. */
static bool reshape(const view *from, view *out)
{
    uint32_t next = from->rank;
    int64_t left = 1, stride = 1;
    for (uint32_t axis = out->rank; axis-- > 0 && !view_is_empty(out);) {
        while (out->shape[axis] != 1 && ir_over(left, out->shape[axis]) == IR_UNKNOWN) {
            if (next-- == 0)
                return false;
            if (from->shape[next] == 1)
                continue;
            if (left == 1)
                stride = from->strides[next];
            else if (!ir_sizes_equal(ir_times(left, stride), from->strides[next]))
                return false;
            left = ir_times(left, from->shape[next]);
        }
        out->strides[axis] = stride;
        stride = ir_times(stride, out->shape[axis]);
        left = ir_over(left, out->shape[axis]);
    }
    return true;
}

static bool expand(const view *from, view *out)
{
    const uint32_t added = out->rank - from->rank;
    for (uint32_t axis = 0; axis < from->rank; axis++) {
        if (ir_sizes_equal(from->shape[axis], out->shape[added + axis]))
            out->strides[added + axis] = from->strides[axis];
        else if (from->shape[axis] != 1)
            return false;
    }
    return true;
}

static bool slice(const ck_slice_attributes *cut, const view *from, view *out)
{
    memcpy(out->strides, from->strides, sizeof out->strides);
    if (view_is_empty(out))
        return true;
    if (out->shape[cut->axis] != 1)
        out->strides[cut->axis] = ir_times(from->strides[cut->axis], cut->step);
    const int64_t skipped = ir_times(cut->start, from->strides[cut->axis]);
    out->address += (uint64_t)skipped * ck_type_size(from->type);
    return skipped >= 0;
}

bool shape_view_of(const ir_op *bound_op, const view *from, const ir_shape *result, view *out)
{
    view made = {from->address, from->residence, from->type, result->rank};
    memcpy(made.shape, result->dims, result->rank * sizeof *made.shape);
    bool expressed = true;
    if (bound_op->kind == CK_OP_RESHAPE)
        expressed = reshape(from, &made);
    else if (bound_op->kind == CK_OP_EXPAND)
        expressed = expand(from, &made);
    else if (bound_op->kind == CK_OP_SLICE)
        expressed = slice(&bound_op->with.slice, from, &made);
    else
        for (uint32_t axis = 0; axis < made.rank; axis++)
            made.strides[axis] = from->strides[bound_op->with.permute.axes[axis]];
    for (uint32_t axis = 0; axis < made.rank; axis++)
        expressed &= made.strides[axis] != IR_UNKNOWN;
    *out = made;
    return expressed;
}

int64_t shape_dense(const ir_shape *shape, const uint8_t *order, view *out)
{
    *out = (view){.residence = RESIDES_DEVICE, .type = shape->type, .rank = shape->rank};
    int64_t elements = 1;
    for (uint32_t i = shape->rank; i-- > 0;) {
        const uint32_t axis = order ? order[i] : i;
        out->shape[axis] = shape->dims[axis];
        out->strides[axis] = elements == IR_UNKNOWN ? 0 : elements; /* only if it is empty */
        elements = ir_times(elements, shape->dims[axis]);
    }
    return elements;
}
