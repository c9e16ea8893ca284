/* Test data, and an oracle that shares no arithmetic with any backend. Large calls use every
 * processor until they return. */
#pragma once

#include <ckclient.h>

/* Fills `count` dense elements: floating-point ones evenly over [-1, 1], i32 over [-2^20, 2^20),
 * and other integers over their whole range. The values depend only on the type, the seed and their
 * index. An odd count of i4 fills its last byte. */
void check_fill(void *data, ck_type type, size_t count, uint64_t seed);

/* A matrix in this process's memory, or a batch of them. Absent if `type` is 0. */
typedef struct check_matrix {
    const void *data; /* the first element */
    ck_type type;
    int64_t row_stride, column_stride, batch_stride; /* in elements */
} check_matrix;

/* `tensor`, a row, a matrix or a batch of rank 3, with its first element at `data`. Its buffer and
 * offset play no part, and its axes of length 1 broadcast. Absent if `tensor` is NULL. */
check_matrix check_matrix_of(const ck_tensor *tensor, const void *data);

/* One value for each block of an operand. Absent if `values` is. */
typedef struct check_scale {
    check_matrix values;
    int64_t block_rows, block_columns;
} check_scale;

/* The scale of an operand of `rows` by `columns`. `block` is as in ck_gemm_desc, or NULL. */
check_scale check_scale_of(const ck_tensor *scale, const void *data, int64_t rows, int64_t columns,
                           const int64_t block[2]);

/* As ck_gemm_desc, with what each operand held before the run, and what d held after it. */
typedef struct check_gemm {
    int64_t m, n, k;
    check_matrix a, b, c, bias, d; /* bias is one row */
    double alpha, beta;
    ck_activation activation;
    uint64_t samples; /* 0 checks every element; else the corners and this many random ones */
    uint64_t seed;    /* chooses the samples */
    int64_t batches;  /* 0 for 1 */
    check_scale a_scale, b_scale, gate_scale;
    check_matrix extras[CK_MAX_EXTRAS];
    ck_combine combine[CK_MAX_EXTRAS];
    check_matrix gate, gate_bias;
    ck_precision precision;
    bool expects_nan; /* otherwise a NaN is wrong even where the operands explain it */
} check_gemm;

typedef struct check_report {
    uint64_t checked, wrong;
    /* The element with the largest ratio of error to bound. It is wrong if that is above 1. */
    double ratio;
    int64_t row, column;
    double got, expected, bound;
    int64_t batch;
} check_report;

/* Compares d with wider arithmetic. Each element may be off by what ck_gemm_desc allows for its
 * types and precision, and an i32 by nothing. If any is wrong, the result is false and `err`
 * describes the worst. `report` and `err` may be NULL. */
bool check_gemm_result(const check_gemm *gemm, check_report *report, ck_error *err);
