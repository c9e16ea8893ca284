// Loads and stores of a tile, of which each thread holds `Items` items.
//
// An arrangement says where in the tile each item lies. `Group` threads share a tile: a block's
// threads, or a wave's lanes.
#pragma once
#include "arch/lane.h"

namespace prim
{
// A thread's items are neighbours.
template <int Group> struct blocked {
    template <int Items> static CKD_INLINE int place(int item)
    {
        return unsigned(arch::thread_index()) % Group * Items + item;
    }
};

// Neighbouring threads hold neighbouring items, so that their accesses merge.
template <int Group> struct striped {
    template <int Items> static CKD_INLINE int place(int item)
    {
        return item * Group + unsigned(arch::thread_index()) % Group;
    }
};

// Each wave has one stretch of the block's tile, striped over its lanes.
struct wave_striped {
    template <int Items> static CKD_INLINE int place(int item)
    {
        return (arch::wave_index() * Items + item) * arch::wave_size + arch::lane_index();
    }
};

template <class Arrangement> constexpr bool is_blocked = false;
template <int Group> constexpr bool is_blocked<blocked<Group>> = true;

// Whether a thread's items can move as whole chunks.
template <class Arrangement, class T, int Items>
constexpr bool
    fills_chunks = is_blocked<Arrangement> && sizeof(T) <= 8 &&
                   (sizeof(T) & (sizeof(T) - 1)) == 0 && Items * sizeof(T) % ABI_CHUNK_BYTES == 0;

CKD_INLINE bool starts_chunk(const void *address)
{
    return reinterpret_cast<abi_address>(address) % ABI_CHUNK_BYTES == 0;
}

// A whole tile.
template <class Arrangement, class T, int Items>
CKD_INLINE void load(T (&items)[Items], const T *tile)
{
    if constexpr (fills_chunks<Arrangement, T, Items>) {
        if (starts_chunk(tile)) {
            constexpr int holds = arch::chunk::holds<T>;
            CKD_UNROLL
            for (int i = 0; i < Items; i += holds) {
                const arch::chunk whole =
                    arch::load_chunk(tile + Arrangement::template place<Items>(i));
                CKD_UNROLL
                for (int j = 0; j < holds; ++j)
                    items[i + j] = whole.template get<T>(j);
            }
            return;
        }
    }
    CKD_UNROLL
    for (int i = 0; i < Items; ++i)
        items[i] = tile[Arrangement::template place<Items>(i)];
}

template <class Arrangement, class T, int Items>
CKD_INLINE void store(T *tile, const T (&items)[Items])
{
    if constexpr (fills_chunks<Arrangement, T, Items>) {
        if (starts_chunk(tile)) {
            constexpr int holds = arch::chunk::holds<T>;
            CKD_UNROLL
            for (int i = 0; i < Items; i += holds) {
                arch::chunk whole{};
                CKD_UNROLL
                for (int j = 0; j < holds; ++j)
                    whole.put(j, items[i + j]);
                arch::store_chunk(tile + Arrangement::template place<Items>(i), whole);
            }
            return;
        }
    }
    CKD_UNROLL
    for (int i = 0; i < Items; ++i)
        tile[Arrangement::template place<Items>(i)] = items[i];
}

// The first `count` items of a tile. The others become `fill`.
template <class Arrangement, class T, int Items>
CKD_INLINE void load(T (&items)[Items], const T *tile, int count, T fill)
{
    CKD_UNROLL
    for (int i = 0; i < Items; ++i) {
        const int place = Arrangement::template place<Items>(i);
        items[i] = fill;
        if (place < count)
            items[i] = tile[place];
    }
}

template <class Arrangement, class T, int Items>
CKD_INLINE void store(T *tile, const T (&items)[Items], int count)
{
    CKD_UNROLL
    for (int i = 0; i < Items; ++i) {
        const int place = Arrangement::template place<Items>(i);
        if (place < count)
            tile[place] = items[i];
    }
}
} // namespace prim
