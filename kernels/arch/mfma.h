// CDNA's matrix atom: 16 x 16 instructions, as many as it takes to use up a chunk.
#pragma once
#include "arch/packed.h"

#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__)
namespace arch
{
// The instruction for elements of type T, and what a lane holds of each of its operands.
template <class T> struct mfma;
using mfma_sums = packed<float, 4>;

template <> struct mfma<f16> {
    using operand = packed<_Float16, 4>;
    static CKD_INLINE mfma_sums issue(operand a, operand b, mfma_sums c)
    {
        return __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0);
    }
};

template <> struct mfma<bf16> {
#if defined(__gfx908__)
    using operand = packed<short, 2>;
    static CKD_INLINE mfma_sums issue(operand a, operand b, mfma_sums c)
    {
        return __builtin_amdgcn_mfma_f32_16x16x8bf16(a, b, c, 0, 0, 0);
    }
#else
    using operand = packed<short, 4>;
    static CKD_INLINE mfma_sums issue(operand a, operand b, mfma_sums c)
    {
        return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, 0, 0, 0);
    }
#endif
};

// True fp32 products, unlike those of gfx942's xf32 instructions.
template <> struct mfma<f32> {
    using operand = float;
    static CKD_INLINE mfma_sums issue(operand a, operand b, mfma_sums c)
    {
        return __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, c, 0, 0, 0);
    }
};

template <class T> struct mfma_atom {
    static constexpr int m = 16, n = 16, depth = 4;
    static constexpr int a_chunks = 1, b_chunks = 1, c_values = 4;

    static CKD_INLINE constexpr spot a_at(int lane, int) { return {lane % 16, lane / 16}; }
    static CKD_INLINE constexpr spot b_at(int lane, int i) { return a_at(lane, i); }
    static CKD_INLINE constexpr spot c_at(int lane, int i)
    {
        return {lane / 16 * 4 + i, lane % 16};
    }

    static CKD_INLINE void multiply(float (&c)[4], const chunk (&a)[1], const chunk (&b)[1])
    {
        using operand = typename mfma<T>::operand;
        mfma_sums d = pack(c);
        CKD_UNROLL
        for (int i = 0; i < chunk::holds<operand>; ++i)
            d = mfma<T>::issue(slice<operand>(a[0], i), slice<operand>(b[0], i), d);
        unpack(c, d);
    }
};
} // namespace arch
#endif
