/* The wrappers of kernels/arch/ptx_feed.h, and wgmma_held(), for the host. */
#pragma once

#if __CUDA_ARCH__ >= 800
namespace ptx
{
// clang-format off
template <bool = false> void async_copy(unsigned to, const void *from, bool present) { simt_async_copy(to, from, present); }
inline void async_commit() { simt_async_commit(); }
template <int Pending> void async_wait() { simt_async_wait(Pending); }
// clang-format on

template <bool Transposed> void ldmatrix_x4(unsigned (&pairs)[4], unsigned row)
{
    simt_load_matrices(row, pairs, Transposed);
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
inline void pin(unsigned &) {}

template <int N, bool Bf16, bool MnMajorB>
void wgmma_held(float *d, const unsigned (&a)[4], unsigned long long b, bool accumulate)
{
    constexpr simt_type type = Bf16 ? SIMT_BF16 : SIMT_F16;
    const simt_wgmma_op op{0, b, type, type, N, accumulate, false, MnMajorB};
    simt_wgmma_held(&op, a, d);
}
#endif
} // namespace ptx
#endif
