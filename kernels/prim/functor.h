// Ways to combine two values. Any other associative callable serves as well.
#pragma once
#include "arch/typed.h"

namespace prim
{
// Integers wrap.
template <class T>
using wrapping =
    arch::either<arch::floating<T>, T, arch::either<sizeof(T) == 8, arch::u64, arch::u32>>;

struct sum {
    template <class T> static CKD_INLINE constexpr T identity() { return T(0); }
    template <class T> CKD_INLINE T operator()(T a, T b) const
    {
        return T(wrapping<T>(a) + wrapping<T>(b));
    }
};

struct product {
    template <class T> static CKD_INLINE constexpr T identity() { return T(1); }
    template <class T> CKD_INLINE T operator()(T a, T b) const
    {
        return T(wrapping<T>(a) * wrapping<T>(b));
    }
};

// A NaN wins, as in NumPy.
struct minimum {
    template <class T> static CKD_INLINE constexpr T identity() { return arch::highest<T>(); }
    template <class T> CKD_INLINE T operator()(T a, T b) const { return b < a || b != b ? b : a; }
};

struct maximum {
    template <class T> static CKD_INLINE constexpr T identity() { return arch::lowest<T>(); }
    template <class T> CKD_INLINE T operator()(T a, T b) const { return b > a || b != b ? b : a; }
};

// Of floats, in one instruction. A NaN loses.
struct maximum_number {
    template <class T> static CKD_INLINE constexpr T identity() { return arch::lowest<T>(); }
    CKD_INLINE float operator()(float a, float b) const
    {
#if defined(__clang__)
        return __builtin_fmaxf(a, b);
#else
        return fmaxf(a, b);
#endif
    }
};
} // namespace prim
