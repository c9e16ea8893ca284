#include "daemon/backend/cpu/epilogue.h"

#include "daemon/backend/cpu/activation.h"
#include "daemon/backend/cpu/ops.h"

#include <math.h>

/* y = y + factor * x, or y * factor * x. For i32 that is modulo 2^32. */
static void combine(double *y, ck_combine how, double factor, const double *x, int64_t count,
                    ck_type type)
{
    if (type != CK_I32) {
        for (int64_t i = 0; i < count; i++)
            y[i] = how == CK_ADD ? y[i] + factor * x[i] : y[i] * (factor * x[i]);
        return;
    }
    const uint32_t times = (uint32_t)(int64_t)fmod(factor, 0x1p32);
    for (int64_t i = 0; i < count; i++) {
        const uint32_t left = (uint32_t)(int32_t)y[i], right = times * (uint32_t)(int32_t)x[i];
        y[i] = (int32_t)(how == CK_ADD ? left + right : left * right);
    }
}

static void combine_line(double *y, ck_combine how, double factor, line from, int64_t count,
                         ck_type type)
{
    double x[TILE_N];
    convert_to_doubles(x, from, count);
    combine(y, how, factor, x, count, type);
}

void epilogue_finish(const step *work, int64_t row, range columns, const double *sums)
{
    const ir_gemm *gemm = &work->op->gemm;
    const operand *c = &work->operands[IR_GEMM_C], *bias = &work->operands[IR_GEMM_BIAS];
    const line result = matrix_line(&work->result, row, columns.first, 1);
    const int64_t count = columns.count;

    double y[TILE_N];
    memset(y, 0, (size_t)count * sizeof *y);
    combine(y, CK_ADD, gemm->alpha, sums, count, result.type);
    if (c->count)
        combine_line(y, CK_ADD, gemm->beta, matrix_line(c, row, columns.first, 1), count,
                     result.type);
    if (bias->count) {
        const view *from = bias->parts;
        const line values = {cpu_pointer(from->address), from->type,
                             columns.first * from->strides[0], from->strides[0]};
        combine_line(y, CK_ADD, 1, values, count, result.type);
    }
    activation_apply(gemm->activation, y, count);
    for (int i = 0; i < CK_MAX_EXTRAS; i++) {
        const operand *extra = &work->operands[IR_GEMM_EXTRA + i];
        if (extra->count)
            combine_line(y, gemm->combine[i], 1, matrix_line(extra, row, columns.first, 1), count,
                         result.type);
    }
    convert_from_doubles(result, y, count);
}
