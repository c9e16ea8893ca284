// RDNA3's matrix atom for 16-bit types and i8: one 16 x 16 x 16 instruction, in waves of 32.
#pragma once
#include "arch/packed.h"

#if defined(__GFX11__)
namespace arch
{
template <class T> struct wmma_atom {
    static_assert(sizeof(T) <= 2, "WMMA has no wider operands");
    static constexpr int m = 16, n = 16, depth = sizeof(T);
    static constexpr int a_chunks = depth, b_chunks = depth, c_values = 8;

    // A lane holds a whole row, and both halves of the wave must hold the same rows.
    static CKD_INLINE constexpr spot a_at(int lane, int i) { return {lane % 16, i}; }
    static CKD_INLINE constexpr spot b_at(int lane, int i) { return a_at(lane, i); }
    static CKD_INLINE constexpr spot c_at(int lane, int i)
    {
        return {2 * i + lane / 16, lane % 16};
    }

    static CKD_INLINE void multiply(sum_of<T> (&c)[8], const chunk (&a)[depth],
                                    const chunk (&b)[depth])
    {
        using halves = packed<_Float16, 16>;
        using shorts = packed<short, 16>;
        using words = packed<int, 4>;
        constexpr bool is_signed = true, saturates = false;
        if constexpr (same<T, i8>)
            unpack(c, __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(is_signed, bits_as<words>(a),
                                                                 is_signed, bits_as<words>(b),
                                                                 pack(c), saturates));
        else if constexpr (same<T, f16>)
            unpack(c, __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(bits_as<halves>(a),
                                                                 bits_as<halves>(b), pack(c)));
        else
            unpack(c, __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(bits_as<shorts>(a),
                                                                  bits_as<shorts>(b), pack(c)));
    }
};
} // namespace arch
#endif
