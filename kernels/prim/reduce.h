// Reductions over a thread's items, a wave and a block. The order of operations is fixed, so floats
// give the same bits every time, and every thread gets the result.
#pragma once
#include "arch/lane.h"
#include "prim/functor.h"

namespace prim
{
// LDS for a block's reduction or scan. Pass a barrier before using it a second time.
template <class T, int Threads> struct block_storage {
    static_assert(Threads % arch::wave_size == 0, "a block is made of whole waves");
    static constexpr int count = Threads / arch::wave_size;
    T waves[count];
};

template <class T, int Items, class Op> CKD_INLINE T thread_reduce(const T (&items)[Items], Op op)
{
    T total = items[0];
    CKD_UNROLL
    for (int i = 1; i < Items; ++i)
        total = op(total, items[i]);
    return total;
}

// Over each group of `Width` neighbouring lanes, a power of two. `op` must commute.
template <int Width = arch::wave_size, class T, class Op> CKD_INLINE T wave_reduce(T value, Op op)
{
    CKD_UNROLL
    for (int mask = 1; mask < Width; mask *= 2)
        value = op(value, arch::from_lane_xor(value, mask));
    return value;
}

// The same for an `op` that does not commute: lower lanes are on its left.
template <int Width = arch::wave_size, class T, class Op>
CKD_INLINE T wave_reduce_in_order(T value, Op op)
{
    CKD_UNROLL
    for (int distance = 1; distance < Width; distance *= 2)
        value = op(value, arch::from_lane_above(value, distance));
    return arch::from_lane(value, arch::lane_index() / Width * Width);
}

// `op` must commute.
template <class T, int Threads, class Op>
CKD_INLINE T block_reduce(T value, Op op, block_storage<T, Threads> &storage)
{
    constexpr int waves = block_storage<T, Threads>::count;
    value = wave_reduce(value, op);
    if constexpr (waves == 1)
        return value;
    if (arch::lane_index() == 0)
        storage.waves[arch::wave_index()] = value;
    arch::barrier();
    if constexpr (waves > 8 && (waves & (waves - 1)) == 0)
        return wave_reduce<waves>(storage.waves[arch::lane_index() % waves], op);
    else
        return thread_reduce(storage.waves, op);
}
} // namespace prim
