// RDNA2 has no matrix unit. Its atom is the portable one, with two fp16 products an instruction, or
// four of i8.
#pragma once
#include "arch/fma.h"
#include "arch/packed.h"

#if defined(__gfx1030__) || defined(__gfx1031__) || defined(__gfx1032__)
namespace arch
{
// There is no such instruction for other types.
template <class T> struct dot_atom : fma_atom<T> {
};

template <> struct dot_atom<f16> : fma_atom<f16> {
    static CKD_INLINE void multiply(float (&c)[1], const chunk (&a)[1], const chunk (&b)[1])
    {
        using pair = packed<_Float16, 2>;
        CKD_UNROLL
        for (int i = 0; i < chunk::holds<pair>; ++i)
            c[0] = __builtin_amdgcn_fdot2(a[0].get<pair>(i), b[0].get<pair>(i), c[0], false);
    }
};

template <> struct dot_atom<i8> : fma_atom<i8> {
    static CKD_INLINE void multiply(int (&c)[1], const chunk (&a)[1], const chunk (&b)[1])
    {
        CKD_UNROLL
        for (int i = 0; i < chunk::holds<int>; ++i)
            c[0] = __builtin_amdgcn_sdot4(a[0].get<int>(i), b[0].get<int>(i), c[0], false);
    }
};
} // namespace arch
#endif
