// Copies between any two views. It also gathers a batch's rows, and repacks awkward operands.
#pragma once
#include "arch/number.h"
#include "tile/peel.h"
#include "tile/signal.h"

namespace ops
{
// Items are numbered in `Index`, since 64-bit division is several times slower.
template <class T, class Index>
CKD_INLINE void copy_items(const abi_copy_shape &shape, const abi_copy_part &part, unsigned first,
                           unsigned threads)
{
    constexpr int width = arch::chunk::holds<T>;
    CKD_NO_UNROLL
    for (Index item = first; item < Index(part.items); item += threads) {
        abi_address from = part.from, to = part.to;
        int count = width;
        Index rest = item;
        CKD_NO_UNROLL
        for (unsigned axis = 0; axis < shape.rank; ++axis) {
            const Index items = Index(shape.axes[axis].items);
            const Index outer = axis + 1 < shape.rank ? rest / items : 0;
            const abi_size index = rest - outer * items;
            rest = outer;
            from += index * shape.axes[axis].from_bytes;
            to += index * shape.axes[axis].to_bytes;
            if (axis == shape.run_axis)
                count = arch::least<abi_size>(width, part.run_length - index * width);
        }

        const arch::chunk moved =
            shape.from_element == sizeof(T)
                ? arch::loose_chunk(arch::at<const T>(from), count * sizeof(T)).aligned(from)
                : arch::gather_chunk(arch::at<const T>(from), shape.from_element / sizeof(T),
                                     count);
        if (count == width && shape.to_element == sizeof(T) && to % ABI_CHUNK_BYTES == 0) {
            arch::store_chunk(arch::at<T>(to), moved);
            continue;
        }
        CKD_UNROLL
        for (int i = 0; i < width; ++i, to += shape.to_element)
            if (i < count)
                *arch::at<T>(to) = moved.get<T>(i);
    }
}

template <int Threads> CKD_INLINE void copy(const abi_copy &args)
{
    tile::run_block<Threads>(args.signal, [&](unsigned block) {
        const abi_copy_part &part = tile::peel_part(args.parts, block);
        const abi_copy_shape &shape = args.shapes[part.shape];
        const auto copy_as = [&](auto element) {
            const unsigned first = block * Threads + arch::thread_index(),
                           threads = part.blocks * Threads;
            if (part.items < 1ll << 31)
                copy_items<decltype(element), unsigned>(shape, part, first, threads);
            else
                copy_items<decltype(element), unsigned long long>(shape, part, first, threads);
        };
        arch::await_previous_kernel();
        if (shape.element_bytes == 1)
            copy_as(arch::i8());
        else if (shape.element_bytes == 2)
            copy_as(short());
        else if (shape.element_bytes == 4)
            copy_as(int());
        else
            copy_as(abi_size());
    });
}
} // namespace ops
