// Splits a number into its place along each of several axes, or among several parts.
#pragma once
#include "arch/base.h"

namespace tile
{
// Takes the fastest axis, of `length`, off an index.
template <class Index> CKD_INLINE Index peel(Index &index, Index length)
{
    const Index outer = index / length, inner = index - outer * length;
    index = outer;
    return inner;
}

// The part that a block of the launch works on. `block` becomes its number within that part.
template <class Part> CKD_INLINE const Part &peel_part(const Part *parts, unsigned &block)
{
    int index = 0;
    CKD_NO_UNROLL
    for (; block >= parts[index].blocks; ++index)
        block -= parts[index].blocks;
    return parts[index];
}
} // namespace tile
