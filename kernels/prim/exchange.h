// Moves items between the threads of a block, or the lanes of a wave, through LDS.
#pragma once
#include "prim/load.h"

namespace prim
{
// For a tile of `Group` threads. If `Group` is the wave size, each wave needs one of its own, and
// no wave waits for another. Pass a barrier before using it a second time.
template <class T, int Group, int Items> struct exchange_storage {
    // A gap after each row of banks keeps blocked accesses from colliding.
    static constexpr int row = sizeof(T) >= 8 ? 16 : 128 / sizeof(T);
    static constexpr int gap = Items % 2 ? 0 : sizeof(T) >= 4 ? 1 : 4 / sizeof(T);
    T slots[Group * Items + Group * Items / row * gap];

    CKD_INLINE T &operator[](unsigned place) { return slots[place + place / row * gap]; }
};

template <int Group> CKD_INLINE void group_barrier()
{
    if constexpr (Group <= arch::wave_size)
        arch::wave_barrier();
    else
        arch::barrier();
}

// Sends each item to the place in the tile that its rank names. The ranks are a permutation.
template <class To, class T, class Rank, int Group, int Items>
CKD_INLINE void scatter(T (&items)[Items], const Rank (&ranks)[Items],
                        exchange_storage<T, Group, Items> &storage)
{
    CKD_UNROLL
    for (int i = 0; i < Items; ++i)
        storage[ranks[i]] = items[i];
    group_barrier<Group>();
    CKD_UNROLL
    for (int i = 0; i < Items; ++i)
        items[i] = storage[To::template place<Items>(i)];
}

// From one arrangement to another.
template <class From, class To, class T, int Group, int Items>
CKD_INLINE void exchange(T (&items)[Items], exchange_storage<T, Group, Items> &storage)
{
    int ranks[Items];
    CKD_UNROLL
    for (int i = 0; i < Items; ++i)
        ranks[i] = From::template place<Items>(i);
    scatter<To>(items, ranks, storage);
}
} // namespace prim
