// Merges two sorted rows. Each block, and then each thread, searches for where its stretch of the
// result starts in both. Every place of the result is written, and every read is in bounds, even
// if the rows are not sorted.
#pragma once
#include "ops/keys.h"

namespace ops
{
// How many of the first `taken` keys of the merge are a's. b_leads(i, j) says whether b[j] < a[i].
template <class Index, class Leads>
CKD_INLINE Index merge_split(Index taken, Index a_length, Index b_length, Leads b_leads)
{
    Index low = arch::most<Index>(taken - b_length, 0), high = arch::least(taken, a_length);
    while (low < high) {
        const Index middle = low + (high - low) / 2;
        if (b_leads(middle, taken - 1 - middle))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

template <class Config> class merger
{
    using word = typename Config::word;
    using stripes = prim::striped<Config::threads>;
    static constexpr int threads = Config::threads, items = Config::items, tile = threads * items;

    // A slot numbers the block's keys: a's, then b's.
    struct shared {
        word codes[tile];
        abi_size splits[2];
        unsigned short slots[tile];
    };

  public:
    CKD_INLINE merger(const abi_merge &args, abi_size number)
        : args(args), lds(storage_of<shared, Config>()), row(number / args.tiles_per_row),
          first(number % args.tiles_per_row * tile),
          count(arch::least<abi_size>(args.lengths[0] + args.lengths[1] - first, tile))
    {
        if (arch::thread_index() < 2)
            lds.splits[arch::thread_index()] =
                merge_split(first + arch::thread_index() * count, args.lengths[0], args.lengths[1],
                            [&](abi_size i, abi_size j) {
                                return load_code<word>(args.format, args.keys[1], row, j) <
                                       load_code<word>(args.format, args.keys[0], row, i);
                            });
        arch::barrier();
        a_first = lds.splits[0];
        b_first = first - a_first;
        a_count = arch::least<abi_size>(arch::most<abi_size>(lds.splits[1] - a_first, 0), count);
    }

    CKD_INLINE void run() const
    {
        word codes[items];
        gather(codes, args.keys, [](int place) { return place; });
        encode(codes, args.format);
        prim::store<stripes>(lds.codes, codes);
        arch::barrier();
        choose_slots();
        arch::barrier();
        store(args.keys, args.merged_keys);
        if (args.merged_values.address)
            store(args.values, args.merged_values);
    }

  private:
    template <class Word, class SlotOf>
    CKD_INLINE void gather(Word (&words)[items], const abi_lists (&from)[2], SlotOf slot_of) const
    {
        with_width<Word>(from[0].bytes, [&](auto *type) {
            const auto *const a = row_of(type, from[0], row), *const b = row_of(type, from[1], row);
            CKD_UNROLL
            for (int i = 0; i < items; ++i) {
                const int place = stripes::template place<items>(i);
                words[i] = 0;
                if (place < count) {
                    const int slot = slot_of(place);
                    words[i] =
                        *(slot < a_count ? a + a_first + slot : b + b_first + (slot - a_count));
                }
            }
        });
    }

    CKD_INLINE void choose_slots() const
    {
        const int start = arch::least(arch::thread_index() * items, count);
        int a = merge_split(start, a_count, count - a_count,
                            [&](int i, int j) { return lds.codes[a_count + j] < lds.codes[i]; });
        int b = a_count + start - a;
        for (int place = start; place < arch::least(start + items, count); ++place) {
            const bool takes_b = a == a_count || (b < count && lds.codes[b] < lds.codes[a]);
            lds.slots[place] = takes_b ? b : a;
            a += !takes_b;
            b += takes_b;
        }
    }

    CKD_INLINE void store(const abi_lists (&from)[2], const abi_lists &to) const
    {
        arch::u64 moved[items];
        gather(moved, from, [&](int place) { return lds.slots[place]; });
        with_row<arch::u64>(to, row, [&](auto *start) {
            CKD_UNROLL
            for (int i = 0; i < items; ++i)
                if (const int place = stripes::template place<items>(i); place < count)
                    start[first + place] = moved[i];
        });
    }

    const abi_merge &args;
    shared &lds;
    const abi_size row, first;
    const int count;
    abi_size a_first, b_first;
    int a_count;
};

template <class Config> CKD_INLINE void merge(const abi_merge &args)
{
    tile::run_block<Config::threads>(args.signal, [&](unsigned block) {
        arch::await_previous_kernel();
        CKD_NO_UNROLL
        for (abi_size number = block; number < args.tiles; number += args.blocks)
            merger<Config>(args, number).run();
    });
}
} // namespace ops
