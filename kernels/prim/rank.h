// Radix ranking: the place that a stable sort by one digit gives each of a block's items, which are
// wave-striped. Call rank_count(), rank_prepare() and rank_place() in turn, or block_rank().
#pragma once
#include "arch/atomic.h"
#include "arch/match.h"
#include "prim/load.h"
#include "prim/scan.h"

namespace prim
{
// A thread's digits, of up to 8 bits, four to a register. Start from {}.
template <int Items> struct digit_pack {
    unsigned words[(Items + 3) / 4];

    CKD_INLINE unsigned operator[](int item) const { return words[item / 4] >> item % 4 * 8 & 255; }
    // Sets these bits of an item's digit.
    CKD_INLINE void set(int item, unsigned bits) { words[item / 4] |= bits << item % 4 * 8; }
};

template <int Threads, int Bits = 8> struct rank_storage {
    static constexpr int digits = 1 << Bits, waves = Threads / arch::wave_size;
    static_assert(Bits <= 8 && digits <= Threads, "each digit needs a thread");
    unsigned counts[waves][digits];
    block_storage<unsigned, Threads> scan;
};

// Thread d gets the number of items whose digit is d, and threads past the last digit get 0.
template <int Items, int Threads, int Bits>
CKD_INLINE unsigned rank_count(const digit_pack<Items> &digits,
                               rank_storage<Threads, Bits> &storage)
{
    unsigned *const counts = storage.counts[arch::wave_index()];
    CKD_UNROLL
    for (int first = 0; first < storage.digits; first += arch::wave_size)
        counts[(first + arch::lane_index()) % storage.digits] = 0;
    arch::wave_barrier();
    CKD_UNROLL
    for (int i = 0; i < Items; ++i)
        arch::atomic_add(counts + digits[i], 1u);
    arch::barrier();

    unsigned count = 0;
    if (arch::thread_index() < storage.digits) {
        CKD_UNROLL
        for (int wave = 0; wave < storage.waves; ++wave)
            count += storage.counts[wave][arch::thread_index()];
    }
    return count;
}

// Takes what rank_count() gave. Thread d gets the first place of digit d.
template <int Threads, int Bits>
CKD_INLINE unsigned rank_prepare(unsigned count, rank_storage<Threads, Bits> &storage)
{
    const unsigned first = block_scan(count, sum(), 0u, storage.scan).before;
    if (arch::thread_index() < storage.digits) {
        unsigned next = first;
        CKD_UNROLL
        for (int wave = 0; wave < storage.waves; ++wave) {
            unsigned &slot = storage.counts[wave][arch::thread_index()];
            const unsigned own = slot;
            slot = next;
            next += own;
        }
    }
    arch::barrier();
    return first;
}

// Calls place(item, its place) for each item. It waits for no other wave.
template <int Items, int Threads, int Bits, class Place>
CKD_INLINE void rank_place(const digit_pack<Items> &digits, rank_storage<Threads, Bits> &storage,
                           Place place)
{
    unsigned *const next = storage.counts[arch::wave_index()];
    CKD_UNROLL
    for (int i = 0; i < Items; ++i) {
        const unsigned digit = arch::byte_of(digits.words[i / 4], i % 4);
        const arch::lane_mask peers = arch::lanes_matching<Bits>(digit);
        // Lanes that share a digit all store the same number, which saves choosing one of them.
        const unsigned first = next[digit];
        arch::wave_barrier();
        next[digit] = first + arch::count_bits(peers);
        arch::wave_barrier();
        place(i, first + arch::count_below(peers));
    }
}

template <int Items, int Threads, int Bits, class Place>
CKD_INLINE void block_rank(const digit_pack<Items> &digits, rank_storage<Threads, Bits> &storage,
                           Place place)
{
    rank_prepare(rank_count(digits, storage), storage);
    rank_place(digits, storage, place);
}
} // namespace prim
