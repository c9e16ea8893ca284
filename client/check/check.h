/* Test data, and an oracle that shares no arithmetic with any backend. */
#pragma once

#include <ckclient.h>

/* Fills `count` dense elements: floating-point ones evenly over [-1, 1], u8 with any byte. The
 * values depend only on the type, the seed and their index. */
void check_fill(void *data, ck_type type, size_t count, uint64_t seed);

/* A matrix in this process's memory. Absent if `type` is 0. */
typedef struct check_matrix {
    const void *data; /* the first element */
    ck_type type;
    int64_t row_stride, column_stride; /* in elements */
} check_matrix;

/* `tensor`, of rank 2 or a row of rank 1, with its first element at `data`. Its buffer and offset
 * play no part. Absent if `tensor` is NULL. */
check_matrix check_matrix_of(const ck_tensor *tensor, const void *data);

/* As ck_gemm_desc, with what each operand held before the run, and what d held after it. */
typedef struct check_gemm {
    int64_t m, n, k;
    check_matrix a, b, c, bias, d; /* bias is one row */
    double alpha, beta;
    ck_activation activation;
    uint64_t samples; /* 0 checks every element; else the corners and this many random ones */
    uint64_t seed;    /* chooses the samples */
} check_gemm;

typedef struct check_report {
    uint64_t checked, wrong;
    /* The element with the largest ratio of error to bound. It is wrong if that is above 1. */
    double ratio;
    int64_t row, column;
    double got, expected, bound;
} check_report;

/* Compares d with fp64 arithmetic. Each element may be off by what accumulating in fp32 and
 * rounding once to d's type explain; NaN is always wrong. If any is wrong, the result is false and
 * `err` describes the worst. `report` and `err` may be NULL. */
bool check_gemm_result(const check_gemm *gemm, check_report *report, ck_error *err);
