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
    matrix a, b;         /* [m, k] and [n, k] */
    abi_windows windows; /* that a stands for, unless they have no places */
    matrix d;
    const operand *scattered; /* if not NULL, d's parts: ABI_MAX_PARTS aligned rows at most */
    gemm_scales b_scales;     /* for METHOD_STREAMING */
    int early_terms, term_count;
    struct gemm_term {
        matrix values;
        int combine; /* ABI_ADD and so on */
    } terms[ABI_MAX_TERMS];
} gemm_call;

static inline bool gemm_has_windows(const gemm_call *call)
{
    return call->windows.axes[0].places > 0;
}

/* Whether it is computed as its transpose, which suits a d whose columns are contiguous. */
bool gemm_is_turned(const gemm_call *call);

/* Makes the call's a the windows of `images`, an image_view() with the channels of one layer. */
void gemm_view_windows(gemm_call *call, const view *images, const ir_windows *moving);

abi_window_axis gemm_sweep(const view *images, int axis, const ir_sweep *sweep, int64_t places);

matrix matrix_transposed(matrix source);

/* With `scratch` added if that is where it lies. */
abi_matrix matrix_placed(const matrix *source, uint64_t scratch);
abi_scales gemm_scales_placed(const gemm_scales *scales, uint64_t scratch);

/* How an operand of [rows, k] lies: ABI_STRIDED and so on. */
int matrix_layout(const matrix *source);

/* What a kernel has to handle. */
gemm_problem gemm_describe(const gemm_call *call);

/* Writes the call into `args`: all but the tensor maps, the schedule, the hints and the signal. */
void gemm_write_arguments(const gemm_call *call, const gemm_problem *problem, uint64_t scratch,
                          abi_gemm *args);
