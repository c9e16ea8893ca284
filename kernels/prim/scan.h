// Scans over a wave and a block. `op` need not commute, and the order of operations is fixed.
#pragma once
#include "prim/reduce.h"

namespace prim
{
template <class T> struct scanned {
    T before; // of the threads before this one
    T total;  // of all
};

// Over each group of `width` neighbouring lanes, a power of two.
template <class T, class Op> CKD_INLINE T wave_inclusive_scan(T value, Op op, int width)
{
    const int lane = arch::lane_index() & (width - 1);
    CKD_UNROLL
    for (int distance = 1; distance < arch::wave_size; distance *= 2) {
        if (distance >= width)
            break;
        const T below = arch::from_lane_below(value, distance);
        if (lane >= distance)
            value = op(below, value);
    }
    return value;
}
template <int Width = arch::wave_size, class T, class Op>
CKD_INLINE T wave_inclusive_scan(T value, Op op)
{
    return wave_inclusive_scan(value, op, Width);
}

template <int Width = arch::wave_size, class T, class Op>
CKD_INLINE scanned<T> wave_scan(T value, Op op, T identity)
{
    const T through = wave_inclusive_scan<Width>(value, op);
    scanned<T> result{arch::from_lane_below(through, 1),
                      arch::from_lane(through, arch::lane_index() | (Width - 1))};
    if (arch::lane_index() % Width == 0)
        result.before = identity;
    return result;
}

// Over the waves of a block, each of whose lanes all give the same value.
template <class T, int Threads, class Op>
CKD_INLINE scanned<T> scan_of_waves(T value, Op op, T identity, block_storage<T, Threads> &storage)
{
    constexpr int waves = block_storage<T, Threads>::count;
    if constexpr (waves == 1)
        return {identity, value};
    if (arch::lane_index() == 0)
        storage.waves[arch::wave_index()] = value;
    arch::barrier();
    scanned<T> result{identity, storage.waves[0]};
    CKD_UNROLL
    for (int wave = 1; wave < waves; ++wave) {
        if (wave == arch::wave_index())
            result.before = result.total;
        result.total = op(result.total, storage.waves[wave]);
    }
    return result;
}

template <class T, int Threads, class Op>
CKD_INLINE scanned<T> block_scan(T value, Op op, T identity, block_storage<T, Threads> &storage)
{
    const scanned<T> lanes = wave_scan(value, op, identity);
    const scanned<T> waves = scan_of_waves(lanes.total, op, identity, storage);
    return {op(waves.before, lanes.before), waves.total};
}

// In place, starting from `before`.
template <class T, int Items, class Op>
CKD_INLINE void thread_inclusive_scan(T (&items)[Items], Op op, T before)
{
    CKD_UNROLL
    for (int i = 0; i < Items; ++i)
        items[i] = before = op(before, items[i]);
}
template <class T, int Items, class Op>
CKD_INLINE void thread_exclusive_scan(T (&items)[Items], Op op, T before)
{
    CKD_UNROLL
    for (int i = 0; i < Items; ++i) {
        const T item = items[i];
        items[i] = before;
        before = op(before, item);
    }
}

// In place, over blocked items. They return the block's total.
template <class T, int Items, int Threads, class Op>
CKD_INLINE T block_inclusive_scan(T (&items)[Items], Op op, T identity,
                                  block_storage<T, Threads> &storage)
{
    const scanned<T> threads = block_scan(thread_reduce(items, op), op, identity, storage);
    thread_inclusive_scan(items, op, threads.before);
    return threads.total;
}
template <class T, int Items, int Threads, class Op>
CKD_INLINE T block_exclusive_scan(T (&items)[Items], Op op, T identity,
                                  block_storage<T, Threads> &storage)
{
    const scanned<T> threads = block_scan(thread_reduce(items, op), op, identity, storage);
    thread_exclusive_scan(items, op, threads.before);
    return threads.total;
}
} // namespace prim
