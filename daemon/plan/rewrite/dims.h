/* Questions about shapes with symbols. Each answers yes only if that holds in every run. */
#pragma once

#include "proto/ir/product.h"

/* Axis 1 is the last. A shape has size 1 on the axes that it lacks. */
static inline int64_t dims_from_end(const ir_shape *shape, uint32_t axis)
{
    return axis <= shape->rank ? shape->dims[shape->rank - axis] : 1;
}

/* Whether the last `count` axes agree. */
static inline bool dims_end_alike(const ir_shape *one, const ir_shape *other, uint32_t count)
{
    for (uint32_t axis = 1; axis <= count; axis++)
        if (!ir_sizes_equal(dims_from_end(one, axis), dims_from_end(other, axis)))
            return false;
    return one->rank >= count && other->rank >= count;
}

static inline bool dims_equal(const ir_shape *one, const ir_shape *other)
{
    return one->rank == other->rank && dims_end_alike(one, other, one->rank);
}

/* Whether all but the last two axes agree. */
static inline bool dims_same_batch(const ir_shape *one, const ir_shape *other)
{
    for (uint32_t axis = 0; axis + 2 < one->rank; axis++)
        if (!ir_sizes_equal(one->dims[axis], other->dims[axis]))
            return false;
    return one->rank == other->rank;
}

/* Whether `part` broadcasts to `whole`, and leaves it as it is. */
static inline bool dims_within(const ir_shape *part, const ir_shape *whole)
{
    for (uint32_t axis = 1; axis <= part->rank; axis++)
        if (dims_from_end(part, axis) != 1 &&
            !ir_sizes_equal(dims_from_end(part, axis), dims_from_end(whole, axis)))
            return false;
    return part->rank <= whole->rank;
}

static inline bool dims_are_numbers(const ir_shape *shape)
{
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < 0)
            return false;
    return true;
}

/* The types that arithmetic is done in. fp8 saturates, so a cast to it is more than rounding. */
static inline bool dims_is_real(ck_type type)
{
    return ir_is_wide_float(type) || type == CK_F64;
}
