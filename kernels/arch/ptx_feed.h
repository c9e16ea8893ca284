// The NVIDIA instructions that feed matrix units through LDS.
#pragma once
#include "arch/ptx.h"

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
} // namespace ptx
#endif
