// Sorts: a network for the lanes of a wave, and a stable radix sort for a block.
#pragma once
#include "arch/typed.h"
#include "prim/rank.h"

namespace prim
{
// An unsigned number that orders as NumPy orders `key`: -0 equals +0, and NaNs come last.
template <class T> CKD_INLINE arch::unsigned_of<sizeof(T)> radix_code(T key)
{
    using code = arch::unsigned_of<sizeof(T)>;
    constexpr code sign = code(1) << (8 * sizeof(T) - 1);
    const code bits = arch::bits_as<code>(key);
    if constexpr (arch::floating<T>)
        return key != key ? ~code(0) : bits & sign ? 0 - bits : bits | sign;
    else
        return T(-1) < T(0) ? bits ^ sign : bits;
}

// A code, and where it came from. No two are equal, so any sort of these is stable.
template <class Code> struct alignas(2 * sizeof(Code)) indexed {
    unsigned index;
    Code code;

    CKD_INLINE bool operator<(const indexed &other) const
    {
        if constexpr (sizeof(Code) <= 4)
            return (arch::u64(code) << 32 | index) < (arch::u64(other.code) << 32 | other.index);
        else
            return (code < other.code) | ((code == other.code) & (index < other.index));
    }
};

// Member by member, which keeps both in registers.
template <class Code>
CKD_INLINE indexed<Code> pick(bool first, const indexed<Code> one, const indexed<Code> other)
{
    return {first ? one.index : other.index, first ? one.code : other.code};
}
template <class T> CKD_INLINE T pick(bool first, const T one, const T other)
{
    return first ? one : other;
}

struct less {
    template <class T> CKD_INLINE bool operator()(const T &a, const T &b) const { return a < b; }
};

namespace network
{
// Puts in order each two items whose numbers differ by `mask`.
template <class T, int Items, class Less>
CKD_INLINE void within_lane(T (&items)[Items], int mask, Less before)
{
    CKD_UNROLL
    for (int i = 0; i < Items; ++i) {
        if (i < (i ^ mask)) {
            const T low = items[i], high = items[i ^ mask];
            const bool swaps = before(high, low);
            items[i] = pick(swaps, high, low);
            items[i ^ mask] = pick(swaps, low, high);
        }
    }
}

// The same for lanes whose numbers differ by `lanes`. The upper one has `upper_bit`.
template <int Mask, class T, int Items, class Less>
CKD_INLINE void across_lanes(T (&items)[Items], int lanes, int upper_bit, Less before)
{
    T others[Items];
    CKD_UNROLL
    for (int i = 0; i < Items; ++i)
        others[i] = arch::from_lane_xor(items[i ^ Mask], lanes);
    const bool upper = arch::lane_index() & upper_bit;
    CKD_UNROLL
    for (int i = 0; i < Items; ++i)
        items[i] = pick(upper ? before(items[i], others[i]) : before(others[i], items[i]),
                        others[i], items[i]);
}

// The last steps of merging runs into ones of `size`.
template <class T, int Items, class Less>
CKD_INLINE void finish(T (&items)[Items], int size, Less before)
{
    CKD_UNROLL
    for (int mask = Items / 2; mask > 0; mask /= 2)
        if (mask < size / 2)
            within_lane(items, mask, before);
}
} // namespace network

// Sorts each run of `span` blocked items. `Items` and `span` are powers of two. Items that are
// equal may change places, unless they are `indexed`.
template <class T, int Items, class Less = less>
CKD_INLINE void wave_sort(T (&items)[Items], Less before = {}, int span = Items * arch::wave_size)
{
    static_assert((Items & (Items - 1)) == 0, "the network needs a power of two");
    CKD_UNROLL
    for (int size = 2; size <= Items; size *= 2) {
        if (size <= span) {
            network::within_lane(items, size - 1, before);
            network::finish(items, size, before);
        }
    }
    CKD_NO_UNROLL
    for (int lanes = 2; lanes * Items <= span; lanes *= 2) {
        network::across_lanes<Items - 1>(items, lanes - 1, lanes / 2, before);
        CKD_NO_UNROLL
        for (int mask = lanes / 4; mask > 0; mask /= 2)
            network::across_lanes<0>(items, mask, mask, before);
        network::finish(items, 2 * Items, before);
    }
}

// For a sort of keys alone.
struct no_value {
};

template <class T, int Count> struct column {
    T slots[Count];
};
template <int Count> struct column<no_value, Count> {
};

// It can be used again at once.
template <class Key, class Value, int Threads, int Items> struct sort_storage {
    static constexpr int bits = Threads >= 256 ? 8 : Threads >= 128 ? 7 : Threads >= 64 ? 6 : 5;
    column<Key, Threads * Items> keys;
    column<Value, Threads * Items> values;
    rank_storage<Threads, bits> ranks;

    CKD_INLINE void put(unsigned place, const Key &key, const Value &value)
    {
        keys.slots[place] = key;
        if constexpr (!arch::same<Value, no_value>)
            values.slots[place] = value;
    }
};

// A stable sort of wave-striped pairs by digits of up to storage.bits.
template <class Key, class Value, int Threads, int Items>
CKD_INLINE void block_sort_by_digit(Key (&keys)[Items], Value (&values)[Items],
                                    const digit_pack<Items> &digits,
                                    sort_storage<Key, Value, Threads, Items> &storage)
{
    block_rank(digits, storage.ranks,
               [&](int i, unsigned place) { storage.put(place, keys[i], values[i]); });
    arch::barrier();
    load<wave_striped>(keys, storage.keys.slots);
    if constexpr (!arch::same<Value, no_value>)
        load<wave_striped>(values, storage.values.slots);
}

// A stable sort of wave-striped pairs by bits [begin_bit, end_bit) of the keys' radix_code().
template <class Key, class Value, int Threads, int Items>
CKD_INLINE void block_sort(Key (&keys)[Items], Value (&values)[Items],
                           sort_storage<Key, Value, Threads, Items> &storage, int begin_bit = 0,
                           int end_bit = 8 * sizeof(Key))
{
    CKD_NO_UNROLL
    for (int bit = begin_bit; bit < end_bit; bit += storage.bits) {
        const unsigned mask = (1u << arch::least(end_bit - bit, storage.bits)) - 1;
        digit_pack<Items> digits{};
        CKD_UNROLL
        for (int i = 0; i < Items; ++i)
            digits.set(i, radix_code(keys[i]) >> bit & mask);
        block_sort_by_digit(keys, values, digits, storage);
    }
}

template <class Key, int Threads, int Items>
CKD_INLINE void block_sort(Key (&keys)[Items], sort_storage<Key, no_value, Threads, Items> &storage,
                           int begin_bit = 0, int end_bit = 8 * sizeof(Key))
{
    no_value values[Items];
    block_sort(keys, values, storage, begin_bit, end_bit);
}
} // namespace prim
