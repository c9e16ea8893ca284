/* Lets loops over these functions be vectorised, in a file that has -fno-math-errno. */
#pragma once

#include "proto/number.h"

/* glibc has vector forms of these, but says so only under -ffast-math. */
#if defined(__x86_64__) && defined(__GLIBC__) && __GLIBC_MINOR__ >= 35 && !defined(__clang__)
#define HAS_VECTOR_FORM(name) extern __typeof__(name) name __attribute__((simd("notinbranch")))
HAS_VECTOR_FORM(expf);
HAS_VECTOR_FORM(logf);
HAS_VECTOR_FORM(log1pf);
HAS_VECTOR_FORM(sinf);
HAS_VECTOR_FORM(cosf);
HAS_VECTOR_FORM(erff);
HAS_VECTOR_FORM(erfcf);
HAS_VECTOR_FORM(tanhf);
HAS_VECTOR_FORM(exp);
HAS_VECTOR_FORM(erfc);
HAS_VECTOR_FORM(tanh);
#endif

/* Those forms hand an argument whose result underflows to the scalar function, which is ten times
 * slower, and masks are full of them. These give 0 instead of a subnormal. */

/* By its bits, or the compiler would call the function first and choose afterwards. */
static inline float zero_if(bool is_so, float x)
{
    return number_from_bits(number_bits(x) & ((uint32_t)is_so - 1));
}

/* For x that is not positive, to within an ulp: 2^twos e^r, by a minimax polynomial in r. ln 2
 * comes in two parts, so that the first product is exact. */
static inline float flushed_expf(float x)
{
    const float rounder = 0x1.8p23f + 127; /* leaves a power of two's exponent in the low bits */
    const float biased = x * (float)M_LOG2E + rounder;
    const float twos = biased - rounder;
    const float r = x - twos * 0.693359375f + twos * 2.12194440e-4f, square = r * r;
    const float high = 0.00138145674f * square + (0.008368738f * r + 0.041668389f);
    const float curve = high * square + (0.166665211f * r + 0.49999994f);
    return zero_if(x < -87, (curve * square + r + 1) * number_from_bits(number_bits(biased) << 23));
}

static inline float flushed_erfcf(float x)
{
    return zero_if(x > 9, erfcf(zero_if(x > 9, x)));
}

/* Doubles are too rare to matter. */
#define flushed_erfc erfc
