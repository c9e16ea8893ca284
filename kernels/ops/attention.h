// softmax(scale q k^T + mask) v, for several parts at once. The scores are never written out.
#pragma once
#include "tile/attention/portable.h"
#include "tile/attention/waves.h"
#include "tile/signal.h"

namespace ops
{
template <class Cfg> CKD_INLINE void attention(const abi_attention &args)
{
    tile::run_block<Cfg::threads>(
        args.signal, [&](unsigned block) __attribute__((always_inline)) {
            typename Cfg::template pipeline<Cfg>(args, block).run();
        });
}
} // namespace ops
