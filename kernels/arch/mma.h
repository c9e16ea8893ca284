// NVIDIA's matrix atom from sm_80 on: 16 x 8 sums over 64 bytes of k, whatever the type.
#pragma once
#include "arch/number.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
namespace arch
{
template <class T> struct mma_atom {
    static constexpr int m = 16, n = 8, depth = 4;
    static constexpr int a_chunks = 2, b_chunks = 1, c_values = 4;

    static CKD_INLINE constexpr spot a_at(int lane, int i) { return {lane / 4 + 8 * i, lane % 4}; }
    static CKD_INLINE constexpr spot b_at(int lane, int) { return {lane / 4, lane % 4}; }
    static CKD_INLINE constexpr spot c_at(int lane, int i)
    {
        return {lane / 4 + i / 2 * 8, lane % 4 * 2 + i % 2};
    }

    static CKD_INLINE void multiply(sum_of<T> (&c)[4], const chunk (&a)[2], const chunk (&b)[1])
    {
        if constexpr (same<T, f64>) {
            const double left[] = {a[0].get<T>(0), a[1].get<T>(0), a[0].get<T>(1), a[1].get<T>(1)};
            const double right[] = {b[0].get<T>(0), b[0].get<T>(1)};
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
            ptx::mma_m16n8k8(c, left, right);
#else
            CKD_UNROLL
            for (int i = 0; i < 4; ++i)
                ptx::mma_m8n8k4(c[i % 2 * 2], c[i % 2 * 2 + 1], left[i], right[i / 2]);
#endif
        } else {
            CKD_UNROLL
            for (int i = 0; i < 4; i += 2) {
                const unsigned left[] = {a[0].words[i], a[1].words[i], a[0].words[i + 1],
                                         a[1].words[i + 1]};
                const unsigned right[] = {b[0].words[i], b[0].words[i + 1]};
                if constexpr (same<T, i8>)
                    ptx::mma_m16n8k32(c, left, right);
                else
                    ptx::mma_m16n8k16<same<T, bf16>>(c, left, right);
            }
        }
    }
};
} // namespace arch
#endif
