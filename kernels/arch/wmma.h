// RDNA3's matrix atom for 16-bit types: one 16 x 16 x 16 instruction, in waves of 32.
#pragma once
#include "arch/packed.h"

#if defined(__GFX11__)
namespace arch
{
template <class T> struct wmma_atom {
    static_assert(sizeof(T) == 2, "WMMA has no fp32 operands");
    static constexpr int m = 16, n = 16, depth = 2;
    static constexpr int a_chunks = 2, b_chunks = 2, c_values = 8;

    // A lane holds a whole row, and both halves of the wave must hold the same rows.
    static CKD_INLINE constexpr spot a_at(int lane, int i) { return {lane % 16, i}; }
    static CKD_INLINE constexpr spot b_at(int lane, int i) { return a_at(lane, i); }
    static CKD_INLINE constexpr spot c_at(int lane, int i)
    {
        return {2 * i + lane / 16, lane % 16};
    }

    static CKD_INLINE void multiply(float (&c)[8], const chunk (&a)[2], const chunk (&b)[2])
    {
        using halves = packed<_Float16, 16>;
        using shorts = packed<short, 16>;
        if constexpr (same<T, f16>)
            unpack(c, __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(bits_as<halves>(a),
                                                                 bits_as<halves>(b), pack(c)));
        else
            unpack(c, __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(bits_as<shorts>(a),
                                                                  bits_as<shorts>(b), pack(c)));
    }
};
} // namespace arch
#endif
