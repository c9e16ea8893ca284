/* Reading tensors of [batch, heads, length, dim], for attention, rope and append. */
#pragma once

#include "daemon/backend/cpu/convert.h"
#include "daemon/backend/cpu/ops.h"
#include "proto/ir/attention.h"
#include "proto/number.h"

/* A row of a tensor of up to four axes, which broadcasts to the indices given. */
static inline line heads_row(const view *tensor, int64_t sequence, int64_t head, int64_t row)
{
    const int64_t at[] = {sequence, head, row};
    const int lacking = IR_HEADED_RANK - (int)tensor->rank;
    line found = {cpu_pointer(tensor->address), tensor->type};
    for (int axis = 0; axis < IR_HEADED_RANK; axis++) {
        const int own = axis - lacking;
        const int64_t stride = own >= 0 && tensor->shape[own] > 1 ? tensor->strides[own] : 0;
        if (axis == IR_DIM)
            found.stride = stride;
        else
            found.first += at[axis] * stride;
    }
    return found;
}

static inline double heads_element(line row, int64_t index)
{
    return number_load(row.array, row.type, (size_t)(row.first + index * row.stride));
}

/* One of a list of lengths, offsets or starts. A client can change it at any time, so it is read
 * exactly once. */
static inline int64_t heads_position(const operand *list, int64_t index, int64_t if_absent)
{
    if (!list->count)
        return if_absent;
    const void *first = cpu_pointer(list->parts->address);
    index *= list->parts->strides[0];
    return list->parts->type == CK_I64 ? ((const volatile int64_t *)first)[index]
                                       : ((const volatile int32_t *)first)[index];
}
