// The instructions that only sm_90a has, but for those in ptx_wgmma.h and cluster.h.
#pragma once
#include "arch/ptx.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL) && !defined(CKD_SIMT)
namespace ptx
{
CKD_PTX void grid_dependency_wait()
{
    asm volatile("griddepcontrol.wait;" ::: "memory");
}
CKD_PTX void launch_dependents()
{
    asm volatile("griddepcontrol.launch_dependents;");
}
template <int Count> CKD_PTX void registers_raise()
{
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}
template <int Count> CKD_PTX void registers_lower()
{
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}
// True in one lane of the wave. The compiler then knows that the lane is alone, and issues its
// tensor copies without a loop over the lanes.
CKD_PTX bool elect()
{
    unsigned chosen;
    asm volatile("{.reg .pred one; elect.sync _|one, 0xffffffff; selp.u32 %0, 1, 0, one;}"
                 : "=r"(chosen));
    return chosen;
}
CKD_PTX void cluster_barrier()
{
    asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

CKD_PTX void mbarrier_init(unsigned barrier, unsigned arrivals)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals)
                 : "memory");
}
CKD_PTX void mbarrier_arrive(unsigned barrier)
{
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}
// At the same address in the cluster's block `rank`.
CKD_PTX void mbarrier_arrive_at(unsigned barrier, unsigned rank)
{
    asm volatile("{.reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
                 "mbarrier.arrive.shared::cluster.b64 _, [remote];}" ::"r"(barrier),
                 "r"(rank)
                 : "memory");
}
CKD_PTX void mbarrier_arrive_expect(unsigned barrier, unsigned bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}
// Returns once the phase of this parity has completed.
CKD_PTX void mbarrier_wait(unsigned barrier, unsigned parity)
{
    asm volatile("{.reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
                 "@!done bra again;}" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}
// Orders this thread's earlier LDS writes before later reads by the copy engine or by wgmma.
CKD_PTX void fence_async_proxy()
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Both are multiples of 16.
CKD_PTX void bulk_prefetch(unsigned long long address, unsigned bytes)
{
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
}
CKD_PTX void tensor_map_prefetch(const void *map)
{
    asm volatile("prefetch.tensormap [%0];" ::"l"(map));
}
CKD_PTX void tma_prefetch(const void *map, int x, int y, int z)
{
    asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];" ::"l"(map),
                 "r"(x), "r"(y), "r"(z));
}
CKD_PTX void tma_load(unsigned to, const void *map, int x, int y, int z, unsigned barrier)
{
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
                 "l"(map), "r"(x), "r"(y), "r"(z), "r"(barrier)
                 : "memory");
}
// The same, for lines that L2 should drop first.
CKD_PTX void tma_load_passing(unsigned to, const void *map, int x, int y, int z, unsigned barrier)
{
    asm volatile("{.reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy, 1.0;"
                 "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], policy;}" ::"r"(to),
                 "l"(map), "r"(x), "r"(y), "r"(z), "r"(barrier)
                 : "memory");
}
CKD_PTX void tma_load_multicast(unsigned to, const void *map, int x, int y, int z, unsigned barrier,
                                unsigned short blocks)
{
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
                 "l"(map), "r"(x), "r"(y), "r"(z), "r"(barrier), "h"(blocks)
                 : "memory");
}
// A run of pixels, from the window whose corner is `at` (channel, w, h, d, image) on. Each is the
// one that lies `tap` (w, h, d) into its window. A `flat` map has no d.
#define CKD_IM2COL(rank, form, corner, tail)                                                       \
    asm volatile("cp.async.bulk.tensor." rank ".shared::cluster.global.im2col"                     \
                 ".mbarrier::complete_tx::bytes" form " [%0], [%1, {" corner "}], [%7], " tail     \
                 ";" ::"r"(to),                                                                    \
                 "l"(map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]),             \
                 "r"(barrier), "h"(short(tap[0])), "h"(short(tap[1])), "h"(short(tap[2])),         \
                 "h"(blocks)                                                                       \
                 : "memory")
// `blocks` is 0 without multicast.
CKD_PTX void tma_load_windows(unsigned to, const void *map, bool flat, const int (&at)[5],
                              const int (&tap)[3], unsigned barrier, unsigned short blocks)
{
    if (flat && blocks)
        CKD_IM2COL("4d", ".multicast::cluster", "%2, %3, %4, %6", "{%8, %9}, %11");
    else if (flat)
        CKD_IM2COL("4d", "", "%2, %3, %4, %6", "{%8, %9}");
    else if (blocks)
        CKD_IM2COL("5d", ".multicast::cluster", "%2, %3, %4, %5, %6", "{%8, %9, %10}, %11");
    else
        CKD_IM2COL("5d", "", "%2, %3, %4, %5, %6", "{%8, %9, %10}");
}
// Stores 16 bytes in the LDS of the cluster's block `rank`, and counts them at its mbarrier.
CKD_PTX void send_chunk(unsigned to, const unsigned (&words)[4], unsigned barrier, unsigned rank)
{
    asm volatile("{.reg .b32 place, counter; mapa.shared::cluster.u32 place, %0, %6;"
                 "mapa.shared::cluster.u32 counter, %5, %6;"
                 "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32"
                 " [place], {%1, %2, %3, %4}, [counter];}" ::"r"(to),
                 "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]), "r"(barrier), "r"(rank)
                 : "memory");
}
CKD_PTX void tma_store(const void *map, int x, int y, int z, unsigned from)
{
    asm volatile(
        "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];" ::"l"(
            map),
        "r"(x), "r"(y), "r"(z), "r"(from)
        : "memory");
}
CKD_PTX void bulk_commit()
{
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}
// Until all but the latest `Pending` groups have read their LDS.
template <int Pending> CKD_PTX void bulk_wait_read()
{
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}
// Until every group has written its destination.
CKD_PTX void bulk_wait()
{
    asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
}
CKD_PTX void stmatrix_x4(unsigned row, const unsigned (&pairs)[4])
{
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
                 "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
                 : "memory");
}

CKD_PTX void mma_m16n8k8(double (&c)[4], const double (&a)[4], const double (&b)[2])
{
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
        "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
}
} // namespace ptx
#endif
