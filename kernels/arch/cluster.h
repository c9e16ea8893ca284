// The two halves of a cluster's barrier on sm_90a, so that work can go on between them.
#pragma once
#include "arch/base.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
namespace ptx
{
#if defined(CKD_SIMT)
constexpr auto cluster_announce = simt_cluster_arrive, cluster_await = simt_cluster_wait;
#else
// It publishes the mbarriers that the thread has initialised, and no other writes.
CKD_PTX void cluster_announce()
{
    asm volatile("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed;" ::
                     : "memory");
}
CKD_PTX void cluster_await()
{
    asm volatile("barrier.cluster.wait;" ::: "memory");
}
#endif

// Every thread calls it, so that once they have called cluster_await(), blocks may send these
// bytes.
CKD_INLINE void cluster_expect(unsigned barrier, unsigned bytes)
{
    if (arch::thread_index() == 0) {
        mbarrier_init(barrier, 1);
        mbarrier_arrive_expect(barrier, bytes);
    }
    cluster_announce();
}
} // namespace ptx
#endif
