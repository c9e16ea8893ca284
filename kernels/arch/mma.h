// NVIDIA's matrix atom for 16-bit types, from sm_80 on: two m16n8k16 instructions.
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

    static CKD_INLINE void multiply(float (&c)[4], const chunk (&a)[2], const chunk (&b)[1])
    {
        CKD_UNROLL
        for (int i = 0; i < 4; i += 2)
            ptx::mma_m16n8k16<same<T, bf16>>(
                c, {a[0].words[i], a[1].words[i], a[0].words[i + 1], a[1].words[i + 1]},
                {b[0].words[i], b[0].words[i + 1]});
    }
};
} // namespace arch
#endif
