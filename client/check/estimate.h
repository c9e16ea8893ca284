/* What one element of d should be, before it is rounded to d's type. */
#pragma once

#include "client/check/check.h"
#include "proto/number.h"

#include <float.h>

_Static_assert(LDBL_MANT_DIG > DBL_MANT_DIG + 8, "f64 is judged in long double");

typedef struct position {
    int64_t batch, row, column;
} position;

/* An exact value, and how far the arithmetic that is allowed may stray from it. */
typedef struct estimate {
    long double value;
    double slack;
} estimate;

static inline double estimate_load(const check_matrix *matrix, position at)
{
    return number_load(matrix->data, matrix->type,
                       (size_t)(at.batch * matrix->batch_stride + at.row * matrix->row_stride +
                                at.column * matrix->column_stride));
}

/* Of the arithmetic in the sums and the epilogue. */
static inline double estimate_epsilon(const check_gemm *gemm)
{
    return gemm->a.type == CK_F64 ? DBL_EPSILON : FLT_EPSILON;
}

/* A whole number, modulo 2^32. */
static inline int32_t estimate_wrap(double whole)
{
    return (int32_t)(uint32_t)(int64_t)fmod(whole, 0x1p32);
}

/* A scaled row of a, times a scaled column of `weight`, which is b or the gate. */
estimate estimate_dot(const check_gemm *gemm, const check_matrix *weight, const check_scale *scale,
                      position at);

estimate estimate_element(const check_gemm *gemm, position at);
