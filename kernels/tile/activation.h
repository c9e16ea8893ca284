// Activations, accurate to a few units of fp32's last place. NaN stays NaN.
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

CKD_INLINE float activate(int activation, float x)
{
    switch (activation) {
    case ABI_RELU:
        return x < 0 ? 0 : x;
    case ABI_GELU:
        return x * normal_distribution(x);
    case ABI_GELU_TANH:
        return x * sigmoid(1.59576912f * (x + 0.044715f * x * x * x));
    case ABI_SILU:
        return x * sigmoid(x);
    case ABI_SIGMOID:
        return sigmoid(x);
    case ABI_TANH:
        return hyperbolic_tangent(x);
    default:
        return x;
    }
}
} // namespace tile
