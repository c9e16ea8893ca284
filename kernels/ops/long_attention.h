// Attention over long sequences on sm_90a. Waves specialise: one thread loads, one wave signals,
// and two groups of four multiply. A block stays on its processor, and takes tile after tile.
#pragma once
#include "tile/attention/group.h"
#include "tile/signal.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
namespace ops
{
template <class Cfg> CKD_INLINE void long_attention(const abi_long_attention &args)
{
    using group = tile::attention::group<Cfg>;
    using ring = tile::attention::slot_ring<Cfg>;
    tile::attention::feeder<Cfg> feeder(args);
    if (arch::thread_index() == group::threads)
        feeder.prepare();
    arch::wave_barrier();
    arch::barrier();

    // Read from one lane, so that the compiler knows that a wave takes one branch.
    const int index = arch::from_lane(arch::thread_index() / arch::group_threads, 0);
    if (index == ring::groups) {
        ptx::registers_lower<40>();
        if (arch::thread_index() == group::threads)
            feeder.run();
        else if (arch::wave_index() == ring::waves + 1 && args.signal.inherited &&
                 arch::block_index() == 0)
            tile::signal_previous(tile::wave_team{}, args.signal);
    } else {
        ptx::registers_raise<232>();
        arch::await_previous_kernel();
        group(args).run();
        if (arch::lane_index() == 0)
            ptx::bulk_wait();
        tile::signal(tile::named_team<group::threads>{1, 0}, args.signal, &ring::lds().verdict);
    }
}
} // namespace ops
#endif
