// One wrapper for each instruction that only sm_90a has.
#pragma once
#include "abi.h"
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

CKD_PTX void wgmma_fence()
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
CKD_PTX void wgmma_commit()
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
template <int Pending> CKD_PTX void wgmma_wait()
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}
// Stops the compiler from moving accesses to an accumulator across a fence or a wait.
CKD_PTX void pin(float &value)
{
    asm volatile("" : "+f"(value)::"memory");
}

CKD_PTX void pin(int &value)
{
    asm volatile("" : "+r"(value)::"memory");
}

// Inline assembly has to spell out each accumulator, by number and by name.
// clang-format off
#define CKD_NUMBERS_4 "%0,%1,%2,%3"
#define CKD_NUMBERS_8 CKD_NUMBERS_4 ",%4,%5,%6,%7"
#define CKD_NUMBERS_16 CKD_NUMBERS_8 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define CKD_NUMBERS_32 CKD_NUMBERS_16 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define CKD_NUMBERS_48 CKD_NUMBERS_32 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define CKD_NUMBERS_64 CKD_NUMBERS_48 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define CKD_NUMBERS_80 CKD_NUMBERS_64 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"
#define CKD_NUMBERS_96 CKD_NUMBERS_80 ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define CKD_NUMBERS_112 CKD_NUMBERS_96 \
    ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111"
#define CKD_NUMBERS_128 CKD_NUMBERS_112 \
    ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define CKD_NAMES_4(c, i) c(d[i]), c(d[i + 1]), c(d[i + 2]), c(d[i + 3])
#define CKD_NAMES_8(c, i) CKD_NAMES_4(c, i), CKD_NAMES_4(c, i + 4)
#define CKD_NAMES_16(c, i) CKD_NAMES_8(c, i), CKD_NAMES_8(c, i + 8)
#define CKD_NAMES_32(c, i) CKD_NAMES_16(c, i), CKD_NAMES_16(c, i + 16)
#define CKD_NAMES_64(c, i) CKD_NAMES_32(c, i), CKD_NAMES_32(c, i + 32)
#define CKD_NAMES_96(c, i) CKD_NAMES_64(c, i), CKD_NAMES_32(c, i + 64)
#define CKD_NAMES_128(c, i) CKD_NAMES_64(c, i), CKD_NAMES_64(c, i + 64)
#define CKD_WGMMA_AS(a_type, b_type, c, form, tail, n, r0, r1, r2)                                 \
    if constexpr (N == n && A == a_type && B == b_type)                                            \
        asm volatile("{.reg .pred keep; setp.ne.b32 keep, %" #r2 ", 0;"                            \
                     "wgmma.mma_async.sync.aligned.m64n" #n form                                   \
                     " {" CKD_NUMBERS_##r0 "}, %" #r0 ", %" #r1 ", keep" tail ";}"                 \
                     : CKD_NAMES_##r0(c, 0)                                                        \
                     : "l"(a), "l"(b), "r"(int(accumulate)), "n"(int(MnMajorA)), "n"(int(MnMajorB)))
#define CKD_WGMMA_WIDE(n, r0, r1, r2, r3, r4)                                                      \
    CKD_WGMMA_AS(ABI_F16, ABI_F16, "+f", "k16.f32.f16.f16", ", 1, 1, %" #r3 ", %" #r4, n, r0, r1, r2);     \
    CKD_WGMMA_AS(ABI_BF16, ABI_BF16, "+f", "k16.f32.bf16.bf16", ", 1, 1, %" #r3 ", %" #r4, n, r0, r1, r2); \
    CKD_WGMMA_AS(ABI_F32, ABI_F32, "+f", "k8.f32.tf32.tf32", ", 1, 1", n, r0, r1, r2);             \
    CKD_WGMMA_AS(ABI_I8, ABI_I8, "+r", "k32.s32.s8.s8", "", n, r0, r1, r2)
#define CKD_WGMMA(n, r0, r1, r2, r3, r4)                                                           \
    CKD_WGMMA_WIDE(n, r0, r1, r2, r3, r4);                                                         \
    CKD_WGMMA_AS(ABI_E4M3, ABI_E4M3, "+f", "k32.f32.e4m3.e4m3", ", 1, 1", n, r0, r1, r2);          \
    CKD_WGMMA_AS(ABI_E4M3, ABI_E5M2, "+f", "k32.f32.e4m3.e5m2", ", 1, 1", n, r0, r1, r2);          \
    CKD_WGMMA_AS(ABI_E5M2, ABI_E4M3, "+f", "k32.f32.e5m2.e4m3", ", 1, 1", n, r0, r1, r2);          \
    CKD_WGMMA_AS(ABI_E5M2, ABI_E5M2, "+f", "k32.f32.e5m2.e5m2", ", 1, 1", n, r0, r1, r2)
// clang-format on

// 64 x N sums, N / 2 to a lane, over 32 bytes of k from two LDS descriptors. A and B are ABI_F16
// and so on, where ABI_F32 is read as TF32. Only the 16-bit types can be MN-major.
template <int N, int A, int B, bool MnMajorA, bool MnMajorB, class Sum>
CKD_PTX void wgmma(Sum *d, unsigned long long a, unsigned long long b, bool accumulate)
{
    static_assert(N == 16 || N == 32 || N == 64 || N == 128 ||
                      ((N == 192 || N == 256) && A != ABI_E4M3 && A != ABI_E5M2),
                  "no such wrapper");
    CKD_WGMMA(16, 8, 9, 10, 11, 12);
    CKD_WGMMA(32, 16, 17, 18, 19, 20);
    CKD_WGMMA(64, 32, 33, 34, 35, 36);
    CKD_WGMMA(128, 64, 65, 66, 67, 68);
    CKD_WGMMA_WIDE(192, 96, 97, 98, 99, 100);
    CKD_WGMMA_WIDE(256, 128, 129, 130, 131, 132);
}
} // namespace ptx
#endif
