// Copies between any two views. It also gathers a batch's rows, and repacks awkward operands.
#pragma once
#include "arch/number.h"
#include "tile/signal.h"

namespace ops
{
// Items are numbered in `Index`, since 64-bit division is several times slower.
template <class T, class Index, int Threads>
CKD_INLINE void copy_items(const abi_copy &args, unsigned block)
{
    constexpr int width = arch::chunk::holds<T>;
    const auto &part = args.parts[block / args.blocks_per_part];
    const Index first = Index(block % args.blocks_per_part) * Threads;
    CKD_NO_UNROLL
    for (Index item = first + arch::thread_index(); item < Index(part.items);
         item += Index(args.blocks_per_part) * Threads) {
        abi_address from = part.from, to = part.to;
        int count = width;
        Index rest = item;
        CKD_NO_UNROLL
        for (unsigned axis = 0; axis < args.rank; ++axis) {
            const Index items = Index(args.axes[axis].items);
            const Index outer = axis + 1 < args.rank ? rest / items : 0;
            const abi_size index = rest - outer * items;
            rest = outer;
            from += index * args.axes[axis].from_bytes;
            to += index * args.axes[axis].to_bytes;
            if (axis == args.run_axis)
                count = arch::least<abi_size>(width, args.run_length - index * width);
        }

        const auto is_chunk = [&](abi_address address, abi_size element_bytes) {
            return count == width && element_bytes == sizeof(T) && address % ABI_CHUNK_BYTES == 0;
        };
        const arch::chunk moved =
            is_chunk(from, args.from_element)
                ? arch::load_chunk(arch::at<const T>(from))
                : arch::gather_chunk(arch::at<const T>(from), args.from_element / sizeof(T), count);
        if (is_chunk(to, args.to_element)) {
            arch::store_chunk(arch::at<T>(to), moved);
            continue;
        }
        CKD_UNROLL
        for (int i = 0; i < width; ++i)
            if (i < count)
                *arch::at<T>(to + i * args.to_element) = moved.get<T>(i);
    }
}

template <class T, int Threads> CKD_INLINE void copy_elements(const abi_copy &args, unsigned block)
{
    if (args.parts[block / args.blocks_per_part].items < 1ll << 31)
        copy_items<T, unsigned, Threads>(args, block);
    else
        copy_items<T, unsigned long long, Threads>(args, block);
}

template <int Threads> CKD_INLINE void copy(const abi_copy &args)
{
    tile::run_block<Threads>(args.signal, [&](unsigned block) {
        arch::await_previous_kernel();
        if (args.element_bytes == 1)
            copy_elements<unsigned char, Threads>(args, block);
        else if (args.element_bytes == 2)
            copy_elements<unsigned short, Threads>(args, block);
        else if (args.element_bytes == 4)
            copy_elements<unsigned, Threads>(args, block);
        else
            copy_elements<unsigned long long, Threads>(args, block);
    });
}
} // namespace ops
