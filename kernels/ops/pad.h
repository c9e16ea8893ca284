// Pads any tensor unit by unit, or many small planes word by word: see abi_pad.
#pragma once
#include "tile/signal.h"
#include "tile/units.h"

namespace ops
{
// For an index outside the axis.
CKD_INLINE abi_size folded(abi_size index, abi_size length, int mode)
{
    if (mode == ABI_PAD_EDGE || length == 1)
        return index < 0 ? 0 : length - 1;
    const abi_size period = mode == ABI_PAD_WRAP ? length : 2 * length - 2;
    abi_size phase = index < -period || index >= 2 * period ? index % period : index;
    phase += phase < 0 ? period : phase >= period ? -period : 0;
    return phase < length ? phase : period - phase;
}

// Finds where each of a thread's units comes from, and gives a bit for each that is the constant.
// `locate(tensor, out)` gives their addresses in the walk.
template <class Part, int Count, class Locate>
CKD_INLINE unsigned find_sources(const abi_pad &args, const Part &part, abi_address (&from)[Count],
                                 Locate locate)
{
    abi_address indices[Count];
    locate(ABI_MOVE_X, from);
    unsigned outside = 0;
    CKD_NO_UNROLL
    for (unsigned axis = 0; ABI_MOVE_FIRST_PADDED + axis < args.walk.tensors; ++axis) {
        const abi_size length = part.own_value(axis * ABI_SOURCE_VALUES + ABI_SOURCE_LENGTH);
        const abi_size stride = part.own_value(axis * ABI_SOURCE_VALUES + ABI_SOURCE_STRIDE);
        locate(ABI_MOVE_FIRST_PADDED + axis, indices);
        CKD_UNROLL
        for (int i = 0; i < Count; ++i) {
            const bool is_outside = indices[i] >= abi_address(length);
            if (args.mode == ABI_PAD_CONSTANT)
                outside |= unsigned(is_outside) << i;
            else if (is_outside)
                indices[i] = folded(indices[i], length, args.mode);
            from[i] += indices[i] * stride;
        }
    }
    return outside;
}

template <int Threads> CKD_INLINE void pad_units(const abi_pad &args, unsigned block)
{
    const tile::walk_part<0> part(args.walk, block);
    const tile::unit_item item(part, part.block * Threads + arch::thread_index());
    abi_address from[ABI_MOVE_WIDTH];
    const unsigned outside =
        find_sources(args, part, from, [&](int tensor, auto &out) { item.addresses(tensor, out); });
    arch::await_previous_kernel();
    item.move(args.unit_bytes, from, outside, args.filling);
}

template <int Threads, int Size> CKD_INLINE void pad_planes(const abi_pad &args, unsigned block)
{
    const tile::walk_part<ABI_PAD_RANK> part(args.walk, block);
    using element = arch::unsigned_of<Size>;
    constexpr int width = 4 / Size, batch = Size == 1 ? 8 : 16;
    const unsigned first = (part.block * Threads + arch::thread_index()) * width;
    tile::walk_part<ABI_PAD_RANK>::place places[width];
    CKD_UNROLL
    for (int i = 0; i < width; ++i)
        places[i] = part.locate(first + i);
    abi_address from[width];
    const unsigned outside = find_sources(args, part, from, [&](int tensor, auto &out) {
        CKD_UNROLL
        for (int i = 0; i < width; ++i)
            out[i] = part.address(tensor, places[i]);
    });
    abi_address to = part.address(ABI_MOVE_RESULT, places[0]);
    int left = 0;
    if (first < part.items() && to < args.result_end)
        left = arch::least<unsigned>(unsigned(args.result_end - to - 1) / args.result_period + 1,
                                     ABI_PAD_PERIODS);
    arch::await_previous_kernel();
    CKD_NO_UNROLL
    for (; left > 0; left -= batch) {
        unsigned loaded[batch][width];
        CKD_UNROLL
        for (int period = 0; period < batch; ++period) {
            CKD_UNROLL
            for (int i = 0; i < width; from[i++] += args.x_period) {
                loaded[period][i] = element(args.filling[0]);
                if (period < (outside >> i & 1 ? 0 : left))
                    loaded[period][i] = *arch::at<const element>(from[i]);
            }
        }
        CKD_UNROLL
        for (int period = 0; period < batch; ++period, to += args.result_period) {
            unsigned word = 0;
            CKD_UNROLL
            for (int i = 0; i < width; ++i)
                word += loaded[period][i] << 8 * Size * i;
            if (period < left)
                *arch::at<unsigned>(to) = word;
        }
    }
}

// Config::size is that of an element of the planes, or 0.
template <class Config> CKD_INLINE void pad(const abi_pad &args)
{
    tile::run_block<Config::threads>(args.signal, [&](unsigned block) {
        if constexpr (Config::size == 0)
            pad_units<Config::threads>(args, block);
        else
            pad_planes<Config::threads, Config::size>(args, block);
    });
}
} // namespace ops
