// The functions of floats and doubles that need no library.
#pragma once
#include "arch/number.h"

#if defined(__clang__)
#define CKD_MATH(name) __builtin_##name
#else
#define CKD_MATH(name) ::name
#endif

#define CKD_MATH_OF_ONE(ours, name)                                                                \
    CKD_INLINE float ours(float x)                                                                 \
    {                                                                                              \
        return CKD_MATH(name##f)(x);                                                               \
    }                                                                                              \
    CKD_INLINE double ours(double x)                                                               \
    {                                                                                              \
        return CKD_MATH(name)(x);                                                                  \
    }

namespace arch
{
CKD_MATH_OF_ONE(magnitude, fabs)
CKD_MATH_OF_ONE(square_root, sqrt)
CKD_MATH_OF_ONE(round_down, floor)
CKD_MATH_OF_ONE(round_up, ceil)
CKD_MATH_OF_ONE(round_to_even, rint)

CKD_INLINE float multiply_add(float a, float b, float c)
{
    return CKD_MATH(fmaf)(a, b, c);
}
CKD_INLINE double multiply_add(double a, double b, double c)
{
    return CKD_MATH(fma)(a, b, c);
}
// Rounded by itself: the compiler cannot fuse it with an addition.
CKD_INLINE float rounded_product(float a, float b)
{
#if defined(__clang__)
    const volatile float product = a * b;
    return product;
#else
    return __fmul_rn(a, b);
#endif
}
CKD_INLINE float with_sign_of(float sign, float x)
{
    return CKD_MATH(copysignf)(x, sign);
}
CKD_INLINE double with_sign_of(double sign, double x)
{
    return CKD_MATH(copysign)(x, sign);
}

// To two units of the last place.
template <class T> CKD_INLINE T reciprocal_root(T x)
{
#if !defined(__clang__)
    if constexpr (same<T, float>)
        return ::rsqrtf(x);
#endif
    return 1 / square_root(x);
}
} // namespace arch
