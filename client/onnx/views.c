/* The ops of emit.h that only move elements. */
#include "client/onnx/emit.h"

#include "client/onnx/node.h"
#include "client/onnx/ramp.h"
#include "proto/number.h"

#include <inttypes.h>
#include <sys/param.h>

static bool is_same_shape(const onnx_shape *one, const onnx_shape *other)
{
    for (uint32_t axis = 0; axis < one->rank; axis++)
        if (!onnx_same(one->dims[axis], other->dims[axis]))
            return false;
    return one->rank == other->rank;
}

static bool stays_known(const onnx_value *x, const onnx_shape *shape)
{
    return x->items && onnx_few(shape) >= 0;
}

/* The items in one step along an axis of a known value. */
static int64_t stride_of(const onnx_shape *shape, uint32_t axis)
{
    int64_t stride = 1;
    while (++axis < shape->rank)
        stride *= shape->dims[axis].number;
    return stride;
}

static onnx_value *to_shape(onnx_importer *self, ck_op_kind kind, onnx_value *x,
                            const onnx_shape *stated, const onnx_shape *result)
{
    ck_op op = ck_op_of(kind);
    op.with.reshape.rank = stated->rank;
    for (uint32_t axis = 0; axis < stated->rank; axis++)
        op.with.reshape.shape[axis] = onnx_builder_size(self, stated->dims[axis]);
    return ONNX_APPLY(self, &op, result, x);
}

onnx_value *onnx_reshape(onnx_importer *self, onnx_value *x, const onnx_shape *shape)
{
    if (is_same_shape(&x->shape, shape))
        return x;
    if (!x->items || onnx_few(shape) != onnx_few(&x->shape))
        return onnx_ramp_reshape(self, to_shape(self, CK_OP_RESHAPE, x, shape, shape), x);
    onnx_value *known = onnx_value_of(self, x->type, shape);
    known->items = x->items;
    return known;
}

onnx_value *onnx_expand(onnx_importer *self, onnx_value *x, const onnx_shape *shape)
{
    const onnx_shape both = onnx_broadcast(self, &x->shape, shape);
    if (is_same_shape(&x->shape, &both))
        return x;
    if (!stays_known(x, &both))
        return onnx_ramp_expand(self, to_shape(self, CK_OP_EXPAND, x, shape, &both), x);
    onnx_value *known = onnx_known(self, x->type, &both);
    for (int64_t i = 0; i < onnx_few(&both); i++)
        known->items[i] = x->items[onnx_broadcast_index(&x->shape, &both, i)];
    return known;
}

onnx_value *onnx_permute(onnx_importer *self, onnx_value *x, const int64_t *axes)
{
    ck_op op = ck_op_of(CK_OP_PERMUTE);
    onnx_shape shape = x->shape;
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        op.with.permute.axes[axis] = axes[axis];
        shape.dims[axis] = x->shape.dims[axes[axis]];
    }
    if (!x->items)
        return ONNX_APPLY(self, &op, &shape, x);
    onnx_value *known = onnx_known(self, x->type, &shape);
    for (int64_t i = 0; i < onnx_few(&shape); i++) {
        int64_t from = 0;
        for (uint32_t axis = 0; axis < shape.rank; axis++)
            from += i / stride_of(&shape, axis) % shape.dims[axis].number *
                    stride_of(&x->shape, (uint32_t)axes[axis]);
        known->items[i] = x->items[from];
    }
    return known;
}

onnx_value *onnx_transposed(onnx_importer *self, onnx_value *x)
{
    int64_t axes[CK_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    const uint32_t rows = onnx_axis(self, -2, x->shape.rank);
    axes[rows] = rows + 1;
    axes[rows + 1] = rows;
    return onnx_permute(self, x, axes);
}

onnx_value *onnx_flatten(onnx_importer *self, onnx_value *x, uint32_t axis)
{
    const onnx_size rows = onnx_elements(self, &x->shape, 0, axis);
    const onnx_size columns = onnx_elements(self, &x->shape, axis, x->shape.rank);
    return onnx_reshape(self, x, &(onnx_shape){2, {rows, columns}});
}

onnx_value *onnx_squeeze(onnx_importer *self, onnx_value *x, uint32_t axes)
{
    onnx_shape shape = {0};
    for (uint32_t axis = 0; axis < x->shape.rank; axis++)
        if (!(axes >> axis & 1u))
            onnx_append(self, &shape, x->shape.dims[axis]);
    return onnx_reshape(self, x, &shape);
}

onnx_value *onnx_unsqueeze(onnx_importer *self, onnx_value *x, uint32_t axes)
{
    onnx_shape shape = {0};
    for (uint32_t taken = 0; taken < x->shape.rank || axes; axes >>= 1)
        onnx_append(self, &shape,
                    axes & 1u || taken == x->shape.rank ? onnx_number(1) : x->shape.dims[taken++]);
    return onnx_reshape(self, x, &shape);
}

static onnx_value *slice_forward(onnx_importer *self, onnx_value *x, uint32_t axis, onnx_size start,
                                 onnx_size length, int64_t step)
{
    onnx_shape shape = x->shape;
    shape.dims[axis] = length;
    if (step == 1 && onnx_is(start, 0) && is_same_shape(&shape, &x->shape))
        return x;
    if (x->parts && axis + 1 == shape.rank && onnx_is(length, 1) && !start.count &&
        start.number >= 0 && start.number < x->shape.dims[axis].number)
        return x->parts[start.number];
    ck_op op = ck_op_of(CK_OP_SLICE);
    op.with.slice = (ck_slice_attributes){.axis = axis, .step = step};
    op.with.slice.start = onnx_builder_size(self, start);
    op.with.slice.length = onnx_builder_size(self, length);
    return onnx_ramp_slice(self, ONNX_APPLY(self, &op, &shape, x), x, axis, start, step);
}

onnx_value *onnx_slice(onnx_importer *self, onnx_value *x, uint32_t axis, onnx_size start,
                       onnx_size length, int64_t step)
{
    onnx_shape shape = x->shape;
    shape.dims[axis] = length;
    if (step < 0 || (stays_known(x, &shape) && !start.count)) {
        onnx_value *steps = onnx_binary(self, CK_FN_MULTIPLY, onnx_iota(self, length, 1),
                                        onnx_integer(self, onnx_number(step)));
        return onnx_gather(self, x, onnx_binary(self, CK_FN_ADD, steps, onnx_integer(self, start)),
                           axis);
    }
    return slice_forward(self, x, axis, start, length, step);
}

static bool are_numbers(const onnx_value *indices)
{
    for (int64_t i = 0; indices->items && i < onnx_few(&indices->shape); i++)
        if (indices->items[i].size.count)
            return false;
    return indices->items && number_is_integer(indices->type);
}

static onnx_value *gather_items(onnx_importer *self, const onnx_value *x, const onnx_value *indices,
                                uint32_t axis, const onnx_shape *shape)
{
    onnx_value *known = onnx_known(self, x->type, shape);
    const int64_t inner = stride_of(&x->shape, axis), length = x->shape.dims[axis].number;
    const int64_t taken = onnx_few(&indices->shape);
    for (int64_t i = 0; i < onnx_few(shape); i++) {
        const int64_t index = indices->items[i / inner % taken].size.number;
        if (index < -length || index >= length)
            onnx_invalid(self, "index %" PRId64 " is outside an axis of %" PRId64, index, length);
        const int64_t row = i / inner / taken * length + (index < 0 ? index + length : index);
        known->items[i] = x->items[row * inner + i % inner];
    }
    return known;
}

onnx_value *onnx_gather(onnx_importer *self, onnx_value *x, onnx_value *indices, uint32_t axis)
{
    onnx_shape shape = x->shape;
    shape.rank = axis;
    for (uint32_t i = 0; i < indices->shape.rank; i++)
        onnx_append(self, &shape, indices->shape.dims[i]);
    for (uint32_t i = axis + 1; i < x->shape.rank; i++)
        onnx_append(self, &shape, x->shape.dims[i]);
    if (stays_known(x, &shape) && are_numbers(indices))
        return gather_items(self, x, indices, axis, &shape);

    /* One known index is a view. */
    if (!x->items && indices->items && onnx_few(&indices->shape) == 1 &&
        number_is_integer(indices->type)) {
        onnx_size index = indices->items->size;
        if (onnx_below(self, index, onnx_number(0)))
            index = onnx_plus(self, index, x->shape.dims[axis]);
        return onnx_reshape(self, slice_forward(self, x, axis, index, onnx_number(1), 1), &shape);
    }
    /* So are indices that count up. */
    onnx_size first;
    onnx_shape distinct;
    if (onnx_ramp_counts(self, indices, &first, &distinct)) {
        onnx_shape once = shape;
        memcpy(once.dims + axis, distinct.dims, distinct.rank * sizeof *once.dims);
        x = slice_forward(self, x, axis, first, onnx_elements(self, &distinct, 0, distinct.rank),
                          1);
        return onnx_expand(self, onnx_reshape(self, x, &once), &shape);
    }
    ck_op op = ck_op_of(CK_OP_GATHER);
    op.with.gather.axis = axis;
    return ONNX_APPLY(self, &op, &shape, x, indices);
}

static onnx_value *concat_some(onnx_importer *self, onnx_value **parts, size_t count, uint32_t axis)
{
    onnx_shape shape = parts[0]->shape;
    bool is_known = true, are_columns = axis + 1 == shape.rank;
    for (size_t i = 0; i < count; i++) {
        onnx_shape beside = parts[i]->shape;
        are_columns &= onnx_is(beside.dims[axis], 1);
        if (i > 0)
            shape.dims[axis] = onnx_plus(self, shape.dims[axis], beside.dims[axis]);
        beside.dims[axis] = shape.dims[axis];
        is_known &= stays_known(parts[i], &shape) && parts[i]->type == parts[0]->type &&
                    is_same_shape(&beside, &shape);
    }
    if (!is_known) {
        ck_op op = ck_op_of(CK_OP_CONCAT);
        op.with.concat.axis = axis;
        onnx_value *joined = onnx_apply(self, &op, parts, count, &shape);
        if (are_columns)
            joined->parts = memcpy(onnx_allocate(self, count, sizeof(onnx_value *)), parts,
                                   count * sizeof(onnx_value *));
        return joined;
    }
    onnx_value *known = onnx_known(self, parts[0]->type, &shape);
    for (int64_t done = 0, row = 0; done < onnx_few(&shape); row++) {
        for (size_t i = 0; i < count; i++) {
            const int64_t length = parts[i]->shape.dims[axis].number * stride_of(&shape, axis);
            memcpy(known->items + done, parts[i]->items + row * length,
                   (size_t)length * sizeof *known->items);
            done += length;
        }
    }
    return known;
}

onnx_value *onnx_concat(onnx_importer *self, onnx_value **parts, size_t count, uint32_t axis)
{
    onnx_unify(self, parts, count);
    while (count > 1) {
        size_t joined = 0;
        for (size_t first = 0; first < count; first += CK_MAX_OPERANDS)
            parts[joined++] =
                concat_some(self, parts + first, MIN(count - first, CK_MAX_OPERANDS), axis);
        count = joined;
    }
    return parts[0];
}
