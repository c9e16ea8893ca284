/* Clang's AMDGPU builtins. Each exists only on the targets that have its instruction. */
#pragma once

namespace simt
{
template <class T, int N> using vector = T __attribute__((ext_vector_type(N)));

template <class Input, class Sums>
inline Sums multiply(simt_atom atom, simt_type type, Input a, Input b, Sums sums, int modifiers = 0)
{
    if (modifiers)
        simt_fault("MFMA's broadcast modifiers are not emulated");
    simt_multiply(atom, type, &a, &b, &sums);
    return sums;
}
} // namespace simt

// clang-format off
inline unsigned __builtin_amdgcn_workitem_id_x() { return simt_thread(); }
inline unsigned __builtin_amdgcn_workgroup_id_x() { return simt_block(); }
inline unsigned short __builtin_amdgcn_workgroup_size_x() { return simt_threads(); }
inline unsigned __builtin_amdgcn_grid_size_x() { return simt_blocks() * simt_threads(); }
inline void __builtin_amdgcn_s_barrier() { simt_barrier(0, 0); }
inline void __builtin_amdgcn_fence(int, const char *) { __atomic_thread_fence(__ATOMIC_ACQ_REL); }
inline int __builtin_amdgcn_ds_bpermute(int address, int value) { return simt_shuffle(value, address / 4); }
inline simt_u64 __builtin_amdgcn_uicmp(unsigned a, unsigned b, int condition)
{
    if (condition != 33)
        simt_fault("of v_cmp's conditions, only inequality is emulated");
    return simt_ballot(a != b);
}
inline void __builtin_amdgcn_wave_barrier() { simt_wave_barrier(); }
inline void __builtin_amdgcn_s_sleep(int) { simt_sleep(); }
inline float __builtin_amdgcn_rcpf(float x) { return 1 / x; }
// clang-format on

#define SIMT_MFMA(name, atom, type, sum, ...)                                                      \
    inline simt::vector<sum, 4> __builtin_amdgcn_mfma_##name(                                      \
        __VA_ARGS__ a, __VA_ARGS__ b, simt::vector<sum, 4> c, int cbsz, int abid, int blgp)        \
    {                                                                                              \
        return simt::multiply(atom, type, a, b, c, cbsz | abid | blgp);                            \
    }

#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__)
SIMT_MFMA(f32_16x16x16f16, SIMT_MFMA_16X16X16, SIMT_F16, float, simt::vector<_Float16, 4>)
SIMT_MFMA(f32_16x16x4f32, SIMT_MFMA_16X16X4, SIMT_F32, float, float)
#endif
#if defined(__gfx908__) || defined(__gfx90a__)
SIMT_MFMA(f32_16x16x8bf16, SIMT_MFMA_16X16X8, SIMT_BF16, float, simt::vector<short, 2>)
SIMT_MFMA(i32_16x16x16i8, SIMT_MFMA_16X16X16, SIMT_I8, int, int)
#endif
#if defined(__gfx90a__) || defined(__gfx942__)
SIMT_MFMA(f32_16x16x16bf16_1k, SIMT_MFMA_16X16X16, SIMT_BF16, float, simt::vector<short, 4>)
SIMT_MFMA(f64_16x16x4f64, SIMT_MFMA_16X16X4_F64, SIMT_F64, double, double)
#endif
#if defined(__gfx942__)
SIMT_MFMA(i32_16x16x32_i8, SIMT_MFMA_16X16X32, SIMT_I8, int, long)
#endif

#define SIMT_WMMA(name, type, element)                                                             \
    inline simt::vector<float, 8> __builtin_amdgcn_wmma_f32_16x16x16_##name##_w32(                 \
        simt::vector<element, 16> a, simt::vector<element, 16> b, simt::vector<float, 8> c)        \
    {                                                                                              \
        return simt::multiply(SIMT_WMMA_16X16X16, type, a, b, c);                                  \
    }

#ifdef __GFX11__
SIMT_WMMA(f16, SIMT_F16, _Float16)
SIMT_WMMA(bf16, SIMT_BF16, short)

inline simt::vector<int, 8>
__builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(bool a_signed, simt::vector<int, 4> a, bool b_signed,
                                           simt::vector<int, 4> b, simt::vector<int, 8> c,
                                           bool clamp)
{
    if (!a_signed || !b_signed || clamp)
        simt_fault("v_wmma's unsigned operands and clamp are not emulated");
    return simt::multiply(SIMT_WMMA_16X16X16, SIMT_I8, a, b, c);
}
#endif

inline float __builtin_amdgcn_fdot2(simt::vector<_Float16, 2> a, simt::vector<_Float16, 2> b,
                                    float c, bool clamp)
{
    if (clamp)
        simt_fault("v_dot2's clamp is not emulated");
    return simt_dot2(__builtin_bit_cast(simt_u32, a), __builtin_bit_cast(simt_u32, b), c);
}

inline int __builtin_amdgcn_sdot4(int a, int b, int c, bool clamp)
{
    if (clamp)
        simt_fault("v_dot4's clamp is not emulated");
    return simt_dot4(a, b, c);
}
