/* Lets loops over these functions be vectorised, in a file that has -fno-math-errno. */
#pragma once

#include <math.h>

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
