#include "daemon/backend/hip/gemm_call.h"

#include "daemon/backend/hip/im2col.h"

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

bool gemm_is_turned(const gemm_call *call)
{
    return !call->scattered && call->method != METHOD_STREAMING && !gemm_has_windows(call) &&
           call->d.rows > 1 && (call->d.cols == 1 || call->d.at.row_stride < call->d.at.col_stride);
}

void gemm_view_windows(gemm_call *call, const view *images, const ir_windows *moving)
{
    call->a =
        (matrix){{images->address, images->strides[0], images->strides[1], images->batch_stride},
                 images->shape[0],
                 images->shape[1],
                 images->type,
                 images->residence};
    abi_windows *all = &call->windows;
    for (int i = 0; i < ABI_SPACE; i++) {
        all->axes[i] = gemm_sweep(images, i, &moving->sweeps[i], moving->places[i]);
        call->a.rows *= moving->places[i];
        call->a.cols *= moving->sweeps[i].window;
    }
    all->channels = images->shape[1];
    all->transposed = moving->transposed != 0;
    all->is_flat = all->axes[0].size == 1 && all->axes[0].window == 1 && all->axes[0].places == 1 &&
                   all->axes[0].before == 0;
}

abi_window_axis gemm_sweep(const view *images, int axis, const ir_sweep *sweep, int64_t places)
{
    return (abi_window_axis){
        images->shape[2 + axis], images->strides[2 + axis], sweep->window,      places,
        (int)sweep->stride,      (int)sweep->dilation,      (int)sweep->before, (int)sweep->after};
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

static matrix as_computed(const gemm_call *call, matrix values)
{
    return gemm_is_turned(call) ? matrix_transposed(values) : values;
}

static void describe_terms(const gemm_call *call, gemm_problem *problem)
{
    abi_fusion *fusion = &problem->fusion;
    *fusion = (abi_fusion){(unsigned char)call->d.type, (unsigned char)call->attributes->activation,
                           (unsigned char)call->early_terms, (unsigned char)call->term_count};
    for (int i = 0; i < call->term_count; i++) {
        const matrix values = as_computed(call, call->terms[i].values);
        const int varies =
            (values.at.row_stride ? ABI_BY_ROW : 0) | (values.at.col_stride ? ABI_BY_COL : 0);
        fusion->terms[i].combine = (unsigned char)call->terms[i].combine;
        fusion->terms[i].type = (unsigned char)values.type;
        fusion->terms[i].varies = (unsigned char)varies;
        if (varies == (ABI_BY_ROW | ABI_BY_COL) && values.type == call->d.type &&
            ck_type_size(values.type) == 2 && values.residence != RESIDES_HOST &&
            matrix_layout(&values) == ABI_K_MAJOR && !problem->lined_term)
            problem->lined_term = 1 + i;
    }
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

gemm_problem gemm_describe(const gemm_call *call)
{
    const ir_gemm *asked = call->attributes;
    const bool turned = gemm_is_turned(call), gathers = gemm_has_windows(call);
    const matrix *a = turned ? &call->b : &call->a, *b = turned ? &call->a : &call->b;
    const matrix d = as_computed(call, call->d);
    abi_matrix a_at = {.row_stride = call->windows.channels}, b_at;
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
        .a_layout = gathers ? ABI_WINDOWS : describe_operand(a, 0, &a_at),
        .b_layout = describe_operand(b, 0, &b_at),
        .exit = exit_for(call, &d, matrix_layout(&d) == ABI_K_MAJOR),
        .on_host = (short)(a->residence == RESIDES_HOST || b->residence == RESIDES_HOST),
        .to_host = (short)(d.residence == RESIDES_HOST),
        .schedule = (int)asked->schedule,
        .reduction = (int)asked->reduction,
        .splits = (int)MIN(asked->splits, INT32_MAX),
        .channels = gathers && im2col_reaches(call) ? (int)call->windows.channels : 0,
    };
    describe_terms(call, &problem);
    problem.a_ragged = is_ragged(&a_at, a->type);
    problem.b_ragged = is_ragged(&b_at, b->type);
    return problem;
}

void gemm_write_arguments(const gemm_call *call, const gemm_problem *problem, uint64_t scratch,
                          abi_gemm *args)
{
    const bool turned = gemm_is_turned(call);
    const matrix *a = turned ? &call->b : &call->a, *b = turned ? &call->a : &call->b;
    const matrix d = as_computed(call, call->d);
    args->m = problem->m;
    args->n = problem->n;
    args->k = problem->k;
    args->windows = call->windows;
    if (gemm_has_windows(call))
        args->a = matrix_placed(a, scratch);
    else
        describe_operand(a, scratch, &args->a);
    describe_operand(b, scratch, &args->b);
    args->b_is_constant = b->residence == RESIDES_CONSTANT;
    args->b_scales = gemm_scales_placed(&call->b_scales, scratch);

    args->alpha = factor(call->attributes->alpha);
    args->beta = factor(call->attributes->beta);
    args->fusion = problem->fusion;
    for (int i = 0; i < call->term_count; i++) {
        const matrix values = as_computed(call, call->terms[i].values);
        args->terms[i] = matrix_placed(&values, scratch);
    }

    abi_size pitch = 0;
    args->d_aligned = call->scattered || has_lines(&d, &pitch);
    args->d = matrix_placed(&d, scratch);
    if (args->d_aligned)
        args->d.row_stride = pitch;
    args->d_scattered = call->scattered != NULL;
    if (call->scattered)
        describe_scattered(args, call->scattered);
}
