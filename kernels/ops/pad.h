// Pad.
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

template <class Config> CKD_INLINE void pad(const abi_pad &args)
{
    tile::run_block<Config::threads>(args.signal, [&](unsigned block) {
        const tile::walk_part<0> part(args.walk, block);
        const tile::unit_item item(part, part.block * Config::threads + arch::thread_index());
        abi_address from[ABI_MOVE_WIDTH], indices[ABI_MOVE_WIDTH];
        item.addresses(ABI_MOVE_X, from);
        unsigned outside = 0;
        CKD_NO_UNROLL
        for (unsigned axis = 0; ABI_MOVE_FIRST_PADDED + axis < args.walk.tensors; ++axis) {
            const abi_size length = part.own_value(axis * ABI_SOURCE_VALUES + ABI_SOURCE_LENGTH);
            const abi_size stride = part.own_value(axis * ABI_SOURCE_VALUES + ABI_SOURCE_STRIDE);
            item.addresses(ABI_MOVE_FIRST_PADDED + axis, indices);
            CKD_UNROLL
            for (int i = 0; i < ABI_MOVE_WIDTH; ++i) {
                const bool is_outside = indices[i] >= abi_address(length);
                if (args.mode == ABI_PAD_CONSTANT)
                    outside |= unsigned(is_outside) << i;
                else if (is_outside)
                    indices[i] = folded(indices[i], length, args.mode);
                from[i] += indices[i] * stride;
            }
        }
        arch::await_previous_kernel();
        item.move(args.unit_bytes, from, outside, args.filling);
    });
}
} // namespace ops
