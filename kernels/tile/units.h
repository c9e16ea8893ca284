// Moves the units of an item of a gather or a pad.
#pragma once
#include "abi/gather.h"
#include "arch/packet.h"
#include "tile/walk.h"

namespace tile
{
struct unit_item {
    const walk_part<0> &part;
    walk_part<0>::place place;
    int count; // 0 past the last item

    CKD_INLINE unit_item(const walk_part<0> &whole, unsigned item)
        : part(whole), place(part.locate(arch::least(item, part.items() - 1))),
          count(item < part.items() ? part.row_of(part.row_length() - place.index[0] - 1) + 1 : 0)
    {
    }

    CKD_INLINE void addresses(int tensor, abi_address (&out)[ABI_MOVE_WIDTH]) const
    {
        const abi_address first = part.address(tensor, place);
        CKD_UNROLL
        for (int i = 0; i < ABI_MOVE_WIDTH; ++i)
            out[i] = first + i * part.row_items() * part.stride(tensor);
    }

    // A unit whose bit is set in `missing` comes from `filling` instead.
    CKD_INLINE void move(int unit_bytes, const abi_address (&from)[ABI_MOVE_WIDTH],
                         unsigned missing, const unsigned (&filling)[ABI_CHUNK_BYTES / 4]) const
    {
        abi_address to[ABI_MOVE_WIDTH];
        addresses(ABI_MOVE_RESULT, to);
        const auto move_as = [&](auto filled) {
            CKD_UNROLL
            for (unsigned i = 0; i < sizeof filled / 4; ++i)
                filled.words[i] = filling[i];
            decltype(filled) units[ABI_MOVE_WIDTH];
            CKD_UNROLL
            for (int i = 0; i < ABI_MOVE_WIDTH; ++i) {
                units[i] = filled;
                if (i < count && !(missing >> i & 1))
                    units[i] = filled.load(from[i]);
            }
            CKD_UNROLL
            for (int i = 0; i < ABI_MOVE_WIDTH; ++i)
                if (i < count)
                    units[i].store(to[i]);
        };
        if (unit_bytes == 16)
            move_as(arch::packet<ABI_U8, 16>());
        else if (unit_bytes == 8)
            move_as(arch::packet<ABI_U8, 8>());
        else if (unit_bytes == 4)
            move_as(arch::packet<ABI_U8, 4>());
        else if (unit_bytes == 2)
            move_as(arch::packet<ABI_U8, 2>());
        else
            move_as(arch::packet<ABI_U8, 1>());
    }
};
} // namespace tile
