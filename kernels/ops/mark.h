// Turns a scan's offsets into flags.
#pragma once
#include "tile/line.h"
#include "tile/signal.h"

namespace ops
{
template <class Cfg> CKD_INLINE void mark(const abi_mark &args)
{
    tile::run_block<Cfg::threads>(args.signal, [&](unsigned block) {
        arch::await_previous_kernel();
        for (abi_size i = abi_size(block) * Cfg::threads + arch::thread_index(); i < args.count;
             i += args.blocks * Cfg::threads) {
            const abi_size offset = arch::load_as<abi_size>(args.offset_type, args.offsets.address,
                                                            i * args.offsets.stride);
            if (offset >= 0 && offset < args.length)
                arch::at<arch::u8>(args.flags)[offset] = 1;
        }
    });
}
} // namespace ops
