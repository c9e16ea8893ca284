// Binary search, by a thread for each element of x. Whatever `sorted` holds, the answer lies from 0
// to its length, and never falls as the element rises.
#pragma once
#include "ops/keys.h"

namespace ops
{
template <class Word> CKD_INLINE void search_one(const abi_search &args, abi_size item)
{
    const abi_size row = args.rows == 1 ? 0 : item / args.length;
    const abi_size column = item - row * args.length;
    const Word sought = load_code<Word>(args.format, args.x, row, column);
    abi_size low = 0, high = args.sorted_length;
    while (low < high) {
        const abi_size middle = low + (high - low) / 2;
        const Word code = load_code<Word>(args.format, args.sorted, row, middle);
        if (args.right ? code <= sought : code < sought)
            low = middle + 1;
        else
            high = middle;
    }
    with_row<arch::u64>(args.places, row, [&](auto *start) { start[column] = low; });
}

template <class Config> CKD_INLINE void search(const abi_search &args)
{
    tile::run_block<Config::threads>(args.signal, [&](unsigned block) {
        arch::await_previous_kernel();
        CKD_NO_UNROLL
        for (abi_size item = abi_size(block) * Config::threads + arch::thread_index();
             item < args.rows * args.length; item += abi_size(args.blocks) * Config::threads)
            search_one<typename Config::word>(args, item);
    });
}
} // namespace ops
