// Reads long rows once, and counts their digits for every pass of a radix sort.
#pragma once
#include "ops/keys.h"

namespace ops
{
template <class Word, int Items, class Counts>
CKD_INLINE void count_digits(const Word (&codes)[Items], unsigned *bins, unsigned copies,
                             unsigned passes, Counts counts)
{
    CKD_UNROLL
    for (unsigned pass = 0; pass < sizeof(Word); ++pass, bins += ABI_DIGITS * copies) {
        if (pass >= passes)
            return;
        CKD_UNROLL
        for (int i = 0; i < Items; ++i)
            if (counts(i))
                arch::atomic_add(bins + arch::byte_of(codes[i] >> pass / 4 * 32, pass % 4) * copies,
                                 1u);
    }
}

template <class Config> CKD_INLINE void sort_count(const abi_sort_count &args)
{
    using word = typename Config::word;
    using stripes = prim::striped<Config::threads>;
    constexpr int threads = Config::threads, items = Config::items, tile = threads * items;
    tile::run_block<threads>(args.signal, [&](unsigned block) {
        unsigned *const counts = reinterpret_cast<unsigned *>(arch::lds());
        const unsigned bins = args.passes * ABI_DIGITS, copies = 1u << args.copy_bits;
        for (unsigned i = arch::thread_index(); i < bins * copies; i += threads)
            counts[i] = 0;
        arch::barrier();
        arch::await_previous_kernel();

        const unsigned row = block / args.blocks_per_row;
        unsigned *const own = counts + arch::thread_index() % copies;
        const abi_size stride = abi_size(args.blocks_per_row) * tile;
        const auto count_from = [&](abi_size first) {
            return int(arch::most<abi_size>(arch::least<abi_size>(args.length - first, tile), 0));
        };
        // Counting takes about as long as loading, so the next tile is loaded meanwhile.
        abi_size first = abi_size(block % args.blocks_per_row) * tile;
        word next[items];
        load_words<stripes, tile>(next, args.keys, row, first, count_from(first));
        CKD_NO_UNROLL
        for (; first < args.length; first += stride) {
            word codes[items];
            CKD_UNROLL
            for (int i = 0; i < items; ++i)
                codes[i] = next[i];
            encode(codes, args.format);
            load_words<stripes, tile>(next, args.keys, row, first + stride,
                                      count_from(first + stride));
            const int count = count_from(first);
            if (count == tile)
                count_digits(codes, own, copies, args.passes, [](int) { return true; });
            else
                count_digits(codes, own, copies, args.passes,
                             [&](int i) { return stripes::template place<items>(i) < count; });
        }
        arch::barrier();

        for (unsigned bin = arch::thread_index(); bin < bins; bin += threads) {
            arch::u64 total = 0;
            for (unsigned copy = 0; copy < copies; ++copy)
                total += counts[bin * copies + ((copy + bin) & (copies - 1))];
            if (total)
                arch::atomic_add(arch::at<arch::u64>(args.counts) + abi_size(row) * bins + bin,
                                 total);
        }
    });
}
} // namespace ops
