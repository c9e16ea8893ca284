// Reads long rows once, and counts their digits for every pass of a radix sort.
#pragma once
#include "ops/keys.h"

namespace ops
{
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
        CKD_NO_UNROLL
        for (abi_size first = abi_size(block % args.blocks_per_row) * tile; first < args.length;
             first += abi_size(args.blocks_per_row) * tile) {
            const int count = arch::least<abi_size>(args.length - first, tile);
            word codes[items];
            load_words<stripes, tile>(codes, args.keys, row, first, count);
            encode(codes, args.format);
            CKD_NO_UNROLL
            for (unsigned pass = 0; pass < args.passes; ++pass) {
                unsigned *const bin = own + pass * ABI_DIGITS * copies;
                CKD_UNROLL
                for (int i = 0; i < items; ++i) {
                    if (stripes::template place<items>(i) < count)
                        arch::atomic_add(bin + unsigned(codes[i] % ABI_DIGITS) * copies, 1u);
                    codes[i] >>= ABI_DIGIT_BITS;
                }
            }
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
