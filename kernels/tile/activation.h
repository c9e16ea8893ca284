// Activations, accurate to a few units of the last place. NaN stays NaN.
#pragma once
#include "arch/base.h"

namespace tile
{
CKD_INLINE float exponential(float x)
{
    return arch::exp2(x * 1.44269504f);
}
CKD_INLINE float sigmoid(float x)
{
    return arch::reciprocal(1 + exponential(-x));
}

CKD_INLINE float hyperbolic_tangent(float x)
{
    // Near zero the difference would cancel, so take the Taylor series there.
    const float s = x * x;
    const float series =
        1 + s * (-1.f / 3 + s * (2.f / 15 + s * (-17.f / 315 + s * (62.f / 2835))));
    return s < 0.09f ? x * series : 2 * sigmoid(2 * x) - 1;
}

// By Abramowitz and Stegun's formula 7.1.26 for erf, whose error is under 1.5e-7.
CKD_INLINE float normal_distribution(float x)
{
    const float t = arch::reciprocal(1 + 0.3275911f * 0.70710678f * (x < 0 ? -x : x));
    const float series =
        0.254829592f +
        t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f)));
    const float tail = 0.5f * t * series * exponential(-0.5f * x * x);
    return x < 0 ? tail : 1 - tail;
}

// No math library comes with every compiler, so fp64 takes plain series: short, exact, and slow.

// e^x - 1, for |x| under 0.35.
CKD_INLINE double small_exponential(double x)
{
    double series = 1;
    CKD_NO_UNROLL
    for (int i = 14; i > 1; --i)
        series = 1 + series * x / i;
    return x * series;
}

CKD_INLINE double exponential(double x)
{
    if (!(x > -746 && x < 710))
        return x < 0 ? 0 : x * 0x1p1023;
    const int twos = int(x * 1.4426950408889634 + (x < 0 ? -0.5 : 0.5));
    // ln 2 in two parts, of which the first multiplies exactly.
    const double rest = x - twos * 0x1.62e42feep-1 - twos * 0x1.a39ef35793c76p-33;
    const auto power = [](int n) { return arch::bits_as<double>((1023ll + n) << 52); };
    return (1 + small_exponential(rest)) * power(twos / 2) * power(twos - twos / 2);
}

CKD_INLINE double sigmoid(double x)
{
    return 1 / (1 + exponential(-x));
}

CKD_INLINE double hyperbolic_tangent(double x)
{
    if (!(x * x < 0.03))
        return 2 * sigmoid(2 * x) - 1;
    const double grown = small_exponential(2 * x);
    return grown / (grown + 2);
}

CKD_INLINE double normal_distribution(double x)
{
    const double size = x < 0 ? -x : x, density = 0.3989422804014327 * exponential(-0.5 * x * x);
    const bool near = size < 2;
    // Near zero a power series; further out, Laplace's continued fraction for the tail.
    double nested = near ? 1 : size;
    CKD_NO_UNROLL
    for (int i = near ? 30 : 120; i > 0; --i)
        nested = near ? 1 + nested * x * x / (2 * i + 1) : size + i / nested;
    return near ? 0.5 + density * x * nested : x < 0 ? density / nested : 1 - density / nested;
}

// For any activation but the identity.
template <class T> CKD_INLINE T activate(int activation, T x)
{
    if (activation == ABI_RELU)
        return x < 0 ? 0 : x;
    if constexpr (!arch::same<T, int>) {
        if (activation == ABI_GELU)
            return x * normal_distribution(x);
        if (activation == ABI_TANH)
            return hyperbolic_tangent(x);
        const T gate = sigmoid(activation == ABI_GELU_TANH
                                   ? T(1.5957691216057308) * (x + T(0.044715) * x * x * x)
                                   : x);
        return activation == ABI_SIGMOID ? gate : x * gate;
    }
    return x;
}
} // namespace tile
