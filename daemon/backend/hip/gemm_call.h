/* A GEMM whose operands are where a kernel will read them, and its arguments. No GPU is needed. */
#pragma once

#include "daemon/backend/hip/choice.h"
#include "daemon/plan/batch.h"

/* Where a plan's scratch memory is, until gemm_run() is given its address. */
#define RESIDES_SCRATCH ((residence)(RESIDES_HOST + 1))

typedef struct matrix {
    abi_matrix at;
    int64_t rows, cols;
    ck_type type;
    residence residence;
} matrix;

typedef struct gemm_scales {
    matrix values; /* of type 0 if there are none */
    int64_t block_rows, block_k;
} gemm_scales;

typedef struct gemm_call {
    const ir_gemm *attributes;
    gemm_method method;
    int64_t layers;
    matrix a, b; /* [m, k] and [n, k] */
    matrix d;
    const operand *scattered; /* if not NULL, d's parts: ABI_MAX_PARTS aligned rows at most */
    gemm_scales b_scales;     /* for METHOD_STREAMING */
    int early_terms, term_count;
    struct gemm_term {
        matrix values;
        int combine; /* ABI_ADD and so on */
    } terms[ABI_MAX_TERMS];
} gemm_call;

matrix matrix_transposed(matrix source);

/* With `scratch` added if that is where it lies. */
abi_matrix matrix_placed(const matrix *source, uint64_t scratch);
abi_scales gemm_scales_placed(const gemm_scales *scales, uint64_t scratch);

/* How an operand of [rows, k] lies: ABI_STRIDED and so on. */
int matrix_layout(const matrix *source);

/* Writes the call into `args`, all but the tensor maps, the schedule and the signal, and says what
 * a kernel has to handle. A d whose columns are contiguous is computed as its transpose. */
gemm_problem gemm_describe(const gemm_call *call, uint64_t scratch, abi_gemm *args);
