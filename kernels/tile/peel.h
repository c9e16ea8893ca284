// Splits a number into its place along each of several axes.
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
} // namespace tile
