#include "daemon/backend/hip/gemm_call.h"

#include <math.h>
#include <sys/param.h>

#define TENSOR_MAP_MAX_STRIDE (1ll << 36) /* in chunks */

#define SAME(name) ((int)ABI_##name == (int)CK_##name)
_Static_assert(SAME(RELU) && SAME(GELU) && SAME(GELU_TANH) && SAME(SILU) && SAME(SIGMOID) &&
                   SAME(TANH) && SAME(ADD) && SAME(MULTIPLY) && SAME(F16) && SAME(BF16) &&
                   SAME(F32) && SAME(F64) && SAME(I8) && SAME(I32) && SAME(E4M3) && SAME(E5M2) &&
                   SAME(E4M3_FNUZ) && SAME(E5M2_FNUZ) && SAME(I4),
               "kernels number these as the API does");

matrix matrix_transposed(matrix source)
{
    const abi_matrix at = source.at;
    return (matrix){{at.address, at.col_stride, at.row_stride, at.layer_stride},
                    source.cols,
                    source.rows,
                    source.type,
                    source.residence};
}

abi_matrix matrix_placed(const matrix *source, uint64_t scratch)
{
    abi_matrix at = source->at;
    at.address += source->residence == RESIDES_SCRATCH ? scratch : 0;
    return at;
}

abi_scales gemm_scales_placed(const gemm_scales *scales, uint64_t scratch)
{
    return (abi_scales){matrix_placed(&scales->values, scratch), scales->block_rows,
                        scales->block_k, (int)scales->values.type};
}

/* Whether rows are contiguous, start on chunks and do not overlap. If so, *pitch is the distance
 * between them; an axis of one element may have any stride. */
static bool has_lines(const matrix *source, abi_size *pitch)
{
    const int64_t width = ABI_CHUNK_BYTES * 8 / (int64_t)ck_type_bits(source->type);
    const abi_matrix *at = &source->at;
    *pitch = source->rows > 1 ? at->row_stride : roundup(source->cols, width);
    return source->rows > 0 && source->cols > 0 && (source->cols == 1 || at->col_stride == 1) &&
           at->address % ABI_CHUNK_BYTES == 0 && *pitch >= source->cols &&
           ((*pitch | at->layer_stride) & (width - 1)) == 0 &&
           MAX(*pitch, at->layer_stride) < TENSOR_MAP_MAX_STRIDE * width;
}

static int describe_operand(const matrix *source, uint64_t scratch, abi_matrix *out)
{
    abi_size pitch;
    *out = matrix_placed(source, scratch);
    if (has_lines(source, &pitch)) {
        *out = (abi_matrix){out->address, pitch, 1, out->layer_stride};
        return ABI_K_MAJOR;
    }
    const matrix turned = matrix_transposed(*source);
    if (!has_lines(&turned, &pitch))
        return ABI_STRIDED;
    *out = (abi_matrix){out->address, 1, pitch, out->layer_stride};
    return ABI_MN_MAJOR;
}

int matrix_layout(const matrix *source)
{
    abi_matrix unused;
    return describe_operand(source, 0, &unused);
}

static void describe_scattered(abi_gemm *args, const operand *d)
{
    uint32_t rows = 0;
    args->d = (abi_matrix){.col_stride = 1};
    for (const view *part = d->parts; part < d->parts + d->count; part++)
        for (int64_t row = 0; row < part->shape[0]; row++)
            args->d_rows[rows++] =
                part->address + (uint64_t)(row * part->strides[0]) * ck_type_size(part->type);
}

static abi_fusion describe_terms(const gemm_call *call, bool turned, uint64_t scratch,
                                 abi_gemm *args)
{
    abi_fusion fusion = {(unsigned char)call->d.type, (unsigned char)call->attributes->activation,
                         (unsigned char)call->early_terms, (unsigned char)call->term_count};
    for (int i = 0; i < call->term_count; i++) {
        const matrix values =
            turned ? matrix_transposed(call->terms[i].values) : call->terms[i].values;
        args->terms[i] = matrix_placed(&values, scratch);
        fusion.terms[i].combine = (unsigned char)call->terms[i].combine;
        fusion.terms[i].type = (unsigned char)values.type;
        fusion.terms[i].varies =
            (values.at.row_stride ? ABI_BY_ROW : 0) | (values.at.col_stride ? ABI_BY_COL : 0);
    }
    return fusion;
}

static int exit_for(const gemm_call *call, const matrix *d, bool aligned)
{
    const int64_t size = (int64_t)ck_type_size(d->type);
    if (call->scattered || d->residence == RESIDES_HOST || (size != 2 && size != 4))
        return ABI_EXIT_STAGED;
    /* The copy engine writes whole chunks, even where one passes the end of a row. */
    return aligned && d->cols * size % ABI_CHUNK_BYTES == 0 ? ABI_EXIT_ENGINE : ABI_EXIT_LANES;
}

static bool is_ragged(const abi_matrix *at, ck_type type)
{
    return MAX(at->row_stride, at->col_stride) %
               (ABI_BOX_BYTES * 8 / (int64_t)ck_type_bits(type)) !=
           0;
}

static abi_factor factor(double value)
{
    return (abi_factor){value, (float)value, fabs(value) < 0x1p63 ? (int)(int64_t)value : 0};
}

gemm_problem gemm_describe(const gemm_call *call, uint64_t scratch, abi_gemm *args)
{
    const ir_gemm *asked = call->attributes;
    const bool turned = !call->scattered && call->method != METHOD_STREAMING && call->d.rows > 1 &&
                        (call->d.cols == 1 || call->d.at.row_stride < call->d.at.col_stride);
    const matrix *a = turned ? &call->b : &call->a, *b = turned ? &call->a : &call->b;
    const matrix d = turned ? matrix_transposed(call->d) : call->d;
    abi_size pitch = 0;
    args->d_aligned = call->scattered || has_lines(&d, &pitch);
    gemm_problem problem = {
        .m = a->rows,
        .n = b->rows,
        .k = a->cols,
        .layers = call->layers,
        .type = (int)a->type,
        .b_type = (int)b->type,
        .method = (int)call->method,
        .scale_type = (short)call->b_scales.values.type,
        .scale_group = (short)MIN(call->b_scales.block_k, ABI_STREAM_RUN),
        .a_layout = describe_operand(a, scratch, &args->a),
        .b_layout = describe_operand(b, scratch, &args->b),
        .fusion = describe_terms(call, turned, scratch, args),
        .exit = exit_for(call, &d, args->d_aligned),
        .on_host = (short)(a->residence == RESIDES_HOST || b->residence == RESIDES_HOST),
        .to_host = (short)(d.residence == RESIDES_HOST),
        .schedule = (int)asked->schedule,
        .reduction = (int)asked->reduction,
        .splits = (int)MIN(asked->splits, INT32_MAX),
    };
    problem.a_ragged = is_ragged(&args->a, a->type);
    problem.b_ragged = is_ragged(&args->b, b->type);
    args->m = problem.m;
    args->n = problem.n;
    args->k = problem.k;
    args->alpha = factor(asked->alpha);
    args->beta = factor(asked->beta);
    args->fusion = problem.fusion;
    args->b_scales = gemm_scales_placed(&call->b_scales, scratch);
    args->d = matrix_placed(&d, scratch);
    if (args->d_aligned)
        args->d.row_stride = pitch;
    args->d_scattered = call->scattered != NULL;
    if (call->scattered)
        describe_scattered(args, call->scattered);
    return problem;
}
