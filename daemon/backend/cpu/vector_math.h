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

static inline float flushed_expf(float x)
{
    return zero_if(x < -87, expf(zero_if(x < -87, x)));
}

static inline float flushed_erfcf(float x)
{
    return zero_if(x > 9, erfcf(zero_if(x > 9, x)));
}

/* Doubles are too rare to matter. */
#define flushed_erfc erfc
