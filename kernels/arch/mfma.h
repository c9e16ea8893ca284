// CDNA's matrix atom: 16 x 16 instructions, as many as it takes to use up a chunk.
#pragma once
#include "arch/packed.h"

#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__)
namespace arch
{
// The instruction for elements of type T, and what a lane holds of each of its operands.
template <class T> struct mfma;
template <class T> using mfma_sums = packed<sum_of<T>, 4>;

template <> struct mfma<f16> {
    using operand = packed<_Float16, 4>;
    static CKD_INLINE auto issue(operand a, operand b, mfma_sums<f32> c)
    {
        return __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0);
    }
};

template <> struct mfma<bf16> {
#if defined(__gfx908__)
    using operand = packed<short, 2>;
    static CKD_INLINE auto issue(operand a, operand b, mfma_sums<f32> c)
    {
        return __builtin_amdgcn_mfma_f32_16x16x8bf16(a, b, c, 0, 0, 0);
    }
#else
    using operand = packed<short, 4>;
    static CKD_INLINE auto issue(operand a, operand b, mfma_sums<f32> c)
    {
        return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, b, c, 0, 0, 0);
    }
#endif
};

// True fp32 products, unlike those of gfx942's xf32 instructions.
template <> struct mfma<f32> {
    using operand = float;
    static CKD_INLINE auto issue(operand a, operand b, mfma_sums<f32> c)
    {
        return __builtin_amdgcn_mfma_f32_16x16x4f32(a, b, c, 0, 0, 0);
    }
};

template <> struct mfma<i8> {
#if defined(__gfx942__)
    using operand = packed<int, 2>; // as a long, the compiler would read LDS in halves
    static CKD_INLINE auto issue(operand a, operand b, mfma_sums<i8> c)
    {
        return __builtin_amdgcn_mfma_i32_16x16x32_i8(bits_as<long>(a), bits_as<long>(b), c, 0, 0,
                                                     0);
    }
#else
    using operand = int;
    static CKD_INLINE auto issue(operand a, operand b, mfma_sums<i8> c)
    {
        return __builtin_amdgcn_mfma_i32_16x16x16i8(a, b, c, 0, 0, 0);
    }
#endif
};

#if !defined(__gfx908__)
template <> struct mfma<f64> {
    using operand = double;
    static CKD_INLINE auto issue(operand a, operand b, mfma_sums<f64> c)
    {
        return __builtin_amdgcn_mfma_f64_16x16x4f64(a, b, c, 0, 0, 0);
    }
};
#endif

template <class T> struct mfma_atom {
    static constexpr int m = 16, n = 16, depth = 4;
    static constexpr int a_chunks = 1, b_chunks = 1, c_values = 4;

    static CKD_INLINE constexpr spot a_at(int lane, int) { return {lane % 16, lane / 16}; }
    static CKD_INLINE constexpr spot b_at(int lane, int i) { return a_at(lane, i); }
    static CKD_INLINE constexpr spot c_at(int lane, int i)
    {
        // A lane has four adjacent rows, but of f64 every fourth row.
        return {same<T, f64> ? 4 * i + lane / 16 : lane / 16 * 4 + i, lane % 16};
    }

    static CKD_INLINE void multiply(sum_of<T> (&c)[4], const chunk (&a)[1], const chunk (&b)[1])
    {
        using operand = typename mfma<T>::operand;
        mfma_sums<T> d = pack(c);
        CKD_UNROLL
        for (int i = 0; i < chunk::holds<operand>; ++i)
            d = mfma<T>::issue(slice<operand>(a[0], i), slice<operand>(b[0], i), d);
        unpack(c, d);
    }
};
} // namespace arch
#endif
