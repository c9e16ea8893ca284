// Radix selection: finds a block's k least items without sorting the others.
#pragma once
#include "prim/sort.h"

namespace prim
{
// Fills a place that has no item. It follows every item, and is never chosen.
template <class Code> CKD_INLINE constexpr indexed<Code> vacancy()
{
    return {~0u, Code(~Code(0))};
}

template <class Code, int Threads> struct least_storage {
    static constexpr int digits = 256;
    static_assert(Threads >= digits, "each digit needs a thread");
    indexed<Code> chosen[Threads];
    // One is counted into while the next is cleared, and the one before may still be read.
    alignas(16) unsigned counts[3][digits];
    unsigned chosen_count;
};

namespace selection
{
struct bin {
    unsigned digit, before, count;
};

// The digit that holds item number `rank`. Each wave works it out, which saves a barrier.
template <int Digits> CKD_INLINE bin find_bin(const unsigned (&counts)[Digits], unsigned rank)
{
    constexpr int each = Digits / arch::wave_size;
    unsigned own[each];
    load<blocked<arch::wave_size>>(own, counts);
    unsigned before = wave_scan(thread_reduce(own, sum()), sum(), 0u).before;
    const int lane = arch::highest_bit(arch::ballot(before <= rank));
    bin found{};
    CKD_UNROLL
    for (int i = 0; i < each; ++i) {
        if (before <= rank)
            found = {unsigned(lane * each + i), before, own[i]};
        before += own[i];
    }
    return arch::from_lane(found, lane);
}

// A bound that at least `k` and at most `room` of the items do not pass, vacancies aside. It fixes
// a digit at a time, of the code and then of the index, and stops as soon as few enough are left.
template <class Code, int Items, int Threads>
CKD_INLINE indexed<Code> find_bound(const indexed<Code> (&items)[Items], unsigned k, unsigned room,
                                    least_storage<Code, Threads> &storage, int code_bits)
{
    const auto clear = [&](int turn) {
        if (arch::thread_index() < storage.digits)
            storage.counts[turn][arch::thread_index()] = 0;
    };
    arch::barrier();
    clear(0);
    if (arch::thread_index() == 0)
        storage.chosen_count = 0;
    arch::barrier();

    indexed<Code> low{};
    unsigned below = 0;
    CKD_NO_UNROLL
    for (int shift = code_bits + 24, turn = 0;; shift -= 8) {
        auto &counts = storage.counts[turn];
        turn = turn == 2 ? 0 : turn + 1;
        clear(turn);
        CKD_UNROLL
        for (int i = 0; i < Items; ++i) {
            const Code digit = shift >= 32 ? Code(items[i].code - low.code) >> (shift - 32)
                               : items[i].code == low.code ? (items[i].index - low.index) >> shift
                                                           : storage.digits;
            if (digit < storage.digits && items[i].index != ~0u)
                arch::atomic_add(counts + digit, 1u);
        }
        arch::barrier();

        const bin found = find_bin(counts, k - 1 - below);
        below += found.before;
        const bool done = below + found.count <= room || shift == 0;
        if (shift >= 32) {
            low.code |= Code(found.digit) << (shift - 32);
            if (done)
                return {~0u, Code(low.code | ((Code(1) << (shift - 32)) - 1))};
        } else {
            low.index |= found.digit << shift;
            if (done)
                return {low.index | ((1u << shift) - 1), low.code};
        }
    }
}

// Counts the items within the bound, and keeps up to `room` of them.
template <class Code, int Items, int Threads>
CKD_INLINE unsigned gather(const indexed<Code> (&items)[Items], indexed<Code> bound, unsigned room,
                           least_storage<Code, Threads> &storage)
{
    bound.index = arch::least(bound.index, ~0u - 1);
    CKD_UNROLL
    for (int i = 0; i < Items; ++i) {
        if (!(bound < items[i])) {
            const unsigned place = arch::atomic_add(&storage.chosen_count, 1u);
            if (place < room)
                storage.chosen[place] = items[i];
        }
    }
    arch::barrier();
    return storage.chosen_count;
}
} // namespace selection

// Leaves in storage.chosen, in no order, the `k` least items and perhaps a few more, and returns
// how many. 0 < k <= room <= Threads. Codes have `code_bits`, a multiple of 8. The storage can be
// used again at once.
template <class Code, int Items, int Threads>
CKD_INLINE unsigned block_least(const indexed<Code> (&items)[Items], unsigned k, unsigned room,
                                least_storage<Code, Threads> &storage,
                                int code_bits = 8 * sizeof(Code))
{
    using namespace selection;
    // The least few items mostly belong to different threads, so one of each gives a good bound.
    if (Items > 1 && 2 * k <= room) {
        indexed<Code> best[] = {items[0]};
        CKD_UNROLL
        for (int i = 1; i < Items; ++i)
            best[0] = pick(items[i] < best[0], items[i], best[0]);
        const unsigned count =
            gather(items, find_bound(best, k, (k + room) / 2, storage, code_bits), room, storage);
        if (count <= room)
            return count;
    }
    return gather(items, find_bound(items, k, room, storage, code_bits), room, storage);
}
} // namespace prim
