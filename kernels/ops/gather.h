// Gather. Each index is read once, and bounded: a bad one fails its run, and gathers zeros.
#pragma once
#include "tile/fault.h"
#include "tile/signal.h"
#include "tile/units.h"

namespace ops
{
CKD_INLINE abi_size load_index(const abi_gather &args, abi_address address)
{
    const arch::u64 bits = arch::load_bits(arch::element_bytes(args.index_type), address, 0);
    const int spare = arch::is_signed_integer(args.index_type)
                          ? 64 - 8 * arch::element_bytes(args.index_type)
                          : 0;
    return abi_size(bits << spare) >> spare;
}

template <class Config> CKD_INLINE void gather(const abi_gather &args)
{
    tile::run_block<Config::threads>(args.signal, [&](unsigned block) {
        const tile::walk_part<0> part(args.walk, block);
        const unsigned thread = arch::thread_index(), first = part.block * Config::threads;
        const tile::unit_item item(part, first + thread);
        abi_address from[ABI_MOVE_WIDTH], places[ABI_MOVE_WIDTH];
        abi_size indices[ABI_MOVE_WIDTH];
        item.addresses(ABI_MOVE_X, from);
        if (args.by_rows) {
            // One request fetches the block's indices, which may lie across the bus.
            abi_size *const shared = reinterpret_cast<abi_size *>(arch::lds());
            const unsigned first_row = part.row_of(first),
                           start = (first_row + thread) * part.row_items();
            const unsigned last = arch::least(first + Config::threads, part.items()) - 1;
            const abi_address place =
                part.address(ABI_MOVE_INDICES, part.locate(arch::least(start, last)));
            arch::await_previous_kernel();
            if (first_row + thread <= part.row_of(last))
                shared[thread] = load_index(args, place);
            arch::barrier();
            CKD_UNROLL
            for (abi_size &index : indices)
                index = shared[part.row_of(arch::least(first + thread, last)) - first_row];
        } else {
            item.addresses(ABI_MOVE_INDICES, places);
            arch::await_previous_kernel();
            CKD_UNROLL
            for (int i = 0; i < ABI_MOVE_WIDTH; ++i)
                indices[i] = i < item.count ? load_index(args, places[i]) : 0;
        }

        const abi_size length = part.own_value(ABI_SOURCE_LENGTH);
        unsigned bad = 0;
        CKD_UNROLL
        for (int i = 0; i < ABI_MOVE_WIDTH; ++i) {
            const arch::u64 index =
                indices[i] + (indices[i] < 0 && args.index_type != ABI_U64 ? length : 0);
            bad |= unsigned(i < item.count && index >= arch::u64(length)) << i;
            from[i] += index * part.own_value(ABI_SOURCE_STRIDE);
        }
        item.move(args.unit_bytes, from, bad, {});
        if (arch::ballot(bad != 0) && arch::lane_index() == 0)
            tile::report_fault({abi_address(part.own_value(ABI_FAULT_ADDRESS)),
                                arch::u64(part.own_value(ABI_FAULT_VALUE))});
    });
}
} // namespace ops
