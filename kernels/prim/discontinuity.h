// Compares blocked items with their neighbours, to flag where runs start and end.
#pragma once
#include "prim/reduce.h"

namespace prim
{
// The value of the thread before this one. The first thread gets `outside`.
template <class T> CKD_INLINE T wave_previous(T value, T outside)
{
    const T below = arch::from_lane_below(value, 1);
    return arch::lane_index() ? below : outside;
}
template <class T, int Threads>
CKD_INLINE T block_previous(T value, T outside, block_storage<T, Threads> &storage)
{
    if (arch::lane_index() == arch::wave_size - 1)
        storage.waves[arch::wave_index()] = value;
    arch::barrier();
    if (arch::wave_index())
        outside = storage.waves[arch::wave_index() - 1];
    return wave_previous(value, outside);
}

// The value of the thread after this one. The last thread gets `outside`.
template <class T> CKD_INLINE T wave_next(T value, T outside)
{
    const T above = arch::from_lane_above(value, 1);
    return arch::lane_index() < arch::wave_size - 1 ? above : outside;
}
template <class T, int Threads>
CKD_INLINE T block_next(T value, T outside, block_storage<T, Threads> &storage)
{
    if (arch::lane_index() == 0)
        storage.waves[arch::wave_index()] = value;
    arch::barrier();
    if (arch::wave_index() + 1 < storage.count)
        outside = storage.waves[arch::wave_index() + 1];
    return wave_next(value, outside);
}

// out[i] = op(the item before, item i), as for adjacent differences.
template <class Out, class T, int Items, class Op>
CKD_INLINE void thread_adjacent(Out (&out)[Items], const T (&items)[Items], T previous, Op op)
{
    CKD_UNROLL
    for (int i = 0; i < Items; ++i) {
        const T item = items[i];
        out[i] = op(previous, item);
        previous = item;
    }
}

// out[i] = op(item i, the item after).
template <class Out, class T, int Items, class Op>
CKD_INLINE void thread_adjacent_next(Out (&out)[Items], const T (&items)[Items], T next, Op op)
{
    CKD_UNROLL
    for (int i = Items - 1; i >= 0; --i) {
        const T item = items[i];
        out[i] = op(item, next);
        next = item;
    }
}

// An item is a head if it `differs` from the one before it. The first item always is.
template <class T, int Items, class Differs>
CKD_INLINE void wave_flag_heads(bool (&heads)[Items], const T (&items)[Items], Differs differs)
{
    thread_adjacent(heads, items, wave_previous(items[Items - 1], items[0]), differs);
    heads[0] |= arch::lane_index() == 0;
}
template <class T, int Items, int Threads, class Differs>
CKD_INLINE void block_flag_heads(bool (&heads)[Items], const T (&items)[Items], Differs differs,
                                 block_storage<T, Threads> &storage)
{
    thread_adjacent(heads, items, block_previous(items[Items - 1], items[0], storage), differs);
    heads[0] |= arch::thread_index() == 0;
}

// An item is a tail if it `differs` from the one after it. The last item always is.
template <class T, int Items, class Differs>
CKD_INLINE void wave_flag_tails(bool (&tails)[Items], const T (&items)[Items], Differs differs)
{
    thread_adjacent_next(tails, items, wave_next(items[0], items[Items - 1]), differs);
    tails[Items - 1] |= arch::lane_index() == arch::wave_size - 1;
}
template <class T, int Items, int Threads, class Differs>
CKD_INLINE void block_flag_tails(bool (&tails)[Items], const T (&items)[Items], Differs differs,
                                 block_storage<T, Threads> &storage)
{
    thread_adjacent_next(tails, items, block_next(items[0], items[Items - 1], storage), differs);
    tails[Items - 1] |= arch::thread_index() == Threads - 1;
}
} // namespace prim
