// Starts one stretch of an abi_lookahead on its way. The whole block calls it.
#pragma once
#include "abi/lookahead.h"
#include "arch/lane.h"

namespace tile
{
CKD_INLINE void look_ahead(const abi_lookahead &ahead, abi_size stretch)
{
    const abi_size offset = stretch * ahead.stretch_bytes;
    if (arch::thread_index() == 0 && offset < ahead.bytes)
        arch::prefetch(arch::at<const char>(ahead.first) + offset,
                       arch::least(ahead.stretch_bytes, ahead.bytes - offset));
}
} // namespace tile
