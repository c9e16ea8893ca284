/* What the launches of attention, rope and append share. */
#pragma once

#include "daemon/backend/hip/family.h"
#include "kernels/abi/tokens.h"
#include "proto/ir/attention.h"

/* A part's operand, or NULL if it is absent. */
static inline const view *heads_operand(const step *work, unsigned index, uint32_t part)
{
    return work->operands[index].count ? operand_part(&work->operands[index], part) : NULL;
}

/* Of a tensor that broadcasts to [batch, heads, length, dim]; 0 along an axis that never moves. */
static inline int64_t heads_stride(const view *tensor, int axis)
{
    const int own = axis - (IR_HEADED_RANK - (int)tensor->rank);
    return own >= 0 && tensor->shape[own] > 1 ? tensor->strides[own] : 0;
}

/* Whether every row is contiguous, and is whole chunks. */
static inline bool heads_are_aligned(const view *tensor)
{
    const int64_t holds = ABI_CHUNK_BYTES / (int64_t)ck_type_size(tensor->type);
    bool aligned = tensor->address % ABI_CHUNK_BYTES == 0 && heads_stride(tensor, IR_DIM) == 1 &&
                   tensor->shape[tensor->rank - 1] % holds == 0;
    for (int axis = 0; axis < IR_DIM; axis++)
        aligned = aligned && heads_stride(tensor, axis) % holds == 0;
    return aligned;
}
