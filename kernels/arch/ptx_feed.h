// The NVIDIA instructions that feed matrix units from LDS and from registers.
#pragma once
#include "arch/ptx_sm90.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800 && !defined(CKD_SIMT)
namespace ptx
{
// Starts to copy a chunk into LDS. Unless it is `present`, zeros arrive and nothing is read. L2
// drops `Passing` lines first.
template <bool Passing = false> CKD_PTX void async_copy(unsigned to, const void *from, bool present)
{
    if constexpr (Passing)
        asm volatile(
            "{.reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy, 1.0;"
            "cp.async.cg.shared.global.L2::cache_hint.L2::128B [%0], [%1], 16, %2, policy;}" ::"r"(
                to),
            "l"(from), "r"(present ? 16 : 0)
            : "memory");
    else
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                     "r"(present ? 16 : 0)
                     : "memory");
}
CKD_PTX void async_commit()
{
    asm volatile("cp.async.commit_group;" ::: "memory");
}
// Until all but this thread's latest `Pending` groups have arrived.
template <int Pending> CKD_PTX void async_wait()
{
    asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

#define CKD_LDMATRIX(form)                                                                         \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];"        \
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])                  \
                 : "r"(row)                                                                        \
                 : "memory")

// Four 8 by 8 matrices. Lane 8i + r names row r of matrix i.
template <bool Transposed> CKD_PTX void ldmatrix_x4(unsigned (&pairs)[4], unsigned row)
{
    if constexpr (Transposed)
        CKD_LDMATRIX(".trans");
    else
        CKD_LDMATRIX("");
}

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)

CKD_PTX void pin(unsigned &value)
{
    asm volatile("" : "+r"(value)::"memory");
}

// clang-format off
#define CKD_WGMMA_HELD(n, is_bf16, type, sums, a0, a1, a2, a3, r4, r5, r6)                         \
    if constexpr (N == n && Bf16 == is_bf16)                                                       \
        asm volatile("{.reg .pred keep; setp.ne.b32 keep, %" #r5 ", 0;"                            \
                     "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type               \
                     " {" CKD_NUMBERS_##sums "}, {%" #a0 ",%" #a1 ",%" #a2 ",%" #a3 "}, %" #r4     \
                     ", keep, 1, 1, %" #r6 ";}"                                                    \
                     : CKD_NAMES_##sums("+f", 0)                                                   \
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(int(accumulate)),   \
                       "n"(int(MnMajorB)))
// clang-format on

// As wgmma(), with each wave's 16 by 16 of A held in registers as for mma_m16n8k16(). They must
// not change until the wait.
template <int N, bool Bf16, bool MnMajorB>
CKD_PTX void wgmma_held(float *d, const unsigned (&a)[4], unsigned long long b, bool accumulate)
{
    static_assert(N == 64 || N == 128, "no such wrapper");
    CKD_WGMMA_HELD(64, false, "f16", 32, 32, 33, 34, 35, 36, 37, 38);
    CKD_WGMMA_HELD(64, true, "bf16", 32, 32, 33, 34, 35, 36, 37, 38);
    CKD_WGMMA_HELD(128, false, "f16", 64, 64, 65, 66, 67, 68, 69, 70);
    CKD_WGMMA_HELD(128, true, "bf16", 64, 64, 65, 66, 67, 68, 69, 70);
}
#endif
} // namespace ptx
#endif
