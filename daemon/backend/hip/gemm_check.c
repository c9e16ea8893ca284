/* The checks of the copy, convert and GEMM kernels. */
#include "daemon/backend/hip/check.h"

#include "daemon/backend/cpu/cpu.h"
#include "daemon/backend/hip/copy.h"
#include "daemon/backend/hip/gemm_run.h"
#include "daemon/fail.h"
#include "proto/number.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define WINDOW_TAPS 6
#define WORKERS 3 /* fewer than the tiles, so that each loops */

/* A matrix of small integers, whose products and sums are exact in any order and type. Its lines
 * have padding, which a kernel must neither use nor change. */
static matrix add_matrix(trial *data, ck_type type, int64_t rows, int64_t cols, bool by_columns)
{
    const int64_t lines = by_columns ? cols : rows, length = by_columns ? rows : cols;
    const int64_t pitch = roundup(length + 1, 32);
    const matrix made = {{trial_fill(data, type, (size_t)(pitch * lines)), pitch, 1},
                         lines,
                         length,
                         type,
                         RESIDES_SCRATCH};
    return by_columns ? matrix_transposed(made) : made;
}

static view view_at(matrix source, uint64_t base)
{
    return (view){.address = base + source.at.address,
                  .type = source.type,
                  .rank = 2,
                  .shape = {source.rows, source.cols},
                  .strides = {source.at.row_stride, source.at.col_stride}};
}

/* Runs an op on the host's image. Operands of type 0 are absent. */
static ck_status compute(const trial *data, const ir_op *op, const matrix operands[IR_MAX_OPERANDS],
                         matrix result, ck_error *err)
{
    const uint64_t base = (uintptr_t)data->image;
    view views[IR_MAX_OPERANDS + 1] = {[IR_MAX_OPERANDS] = view_at(result, base)};
    step work = {.op = op, .result = {&views[IR_MAX_OPERANDS], 1}};
    for (int i = 0; i < IR_MAX_OPERANDS; i++) {
        views[i] = view_at(operands[i], base);
        work.operands[i] = (operand){&views[i], operands[i].type != 0};
    }
    return cpu_compute(&work, err);
}

/* Launches what is held, and compares the last matrix that was added, padding and all. */
static ck_status compare(const trial *data, const matrix *result, ck_error *err)
{
    const uint64_t start = result->at.address, bytes = data->used - start;
    uint8_t *found = NULL;
    ck_status status = trial_download(data, &found, err);
    /* Only an activation is inexact, and may tip the last rounding either way. */
    const double unit = result->type == CK_BF16 ? 0x1p-7 : 0x1p-10;
    for (size_t i = 0; status == CK_OK && i < bytes / ck_type_size(result->type); i++) {
        const double got = number_load(found + start, result->type, i);
        const double want = number_load(data->image + start, result->type, i);
        if (!(fabs(got - want) <= unit * fabs(want) + 1e-4))
            status = ck_fail(err, CK_ERR_DEVICE,
                             "its result does not match the cpu's: element %zu is %g, not %g", i,
                             got, want);
    }
    free(found);
    return status;
}

ck_status check_copy(trial *data, const kernel *code, ck_error *err)
{
    const matrix from = add_matrix(data, CK_F16, 45, 77, true),
                 to = add_matrix(data, CK_F16, 45, 77, false);
    const view pair[] = {view_at(from, data->scratch), view_at(to, data->scratch)};
    CK_TRY(trial_upload(data, data->used, err));
    CK_TRY(copy_launch(data->stage->queue, code, &pair[0], &pair[1], 1, false, err));
    CK_TRY(compute(data, &(ir_op){.kind = IR_COPY, .type = CK_F16}, (matrix[IR_MAX_OPERANDS]){from},
                   to, err));
    return compare(data, &to, err);
}

/* The cpu converts weights as it multiplies the identity by them. */
ck_status check_convert(trial *data, const kernel *code, ck_error *err)
{
    enum { ROWS = 37, K = 48, BLOCK = 12 };
    const matrix identity = add_matrix(data, CK_BF16, K, K, false);
    for (int64_t i = 0; i < K * identity.at.row_stride; i++)
        number_store(data->image + identity.at.address, CK_BF16, (size_t)i,
                     i % (identity.at.row_stride + 1) == 0);
    gemm_conversion job = {.from = add_matrix(data, CK_E4M3, ROWS, K, true)};
    job.scales = (gemm_scales){add_matrix(data, CK_F32, ROWS, K / BLOCK, false), 1, BLOCK};
    job.to = add_matrix(data, CK_BF16, ROWS, K, false);
    CK_TRY(trial_upload(data, data->used, err));
    CK_TRY(gemm_convert(&(gemm_tools){data->stage->queue, .convert = code}, &job, 1, data->scratch,
                        err));
    const matrix operands[IR_MAX_OPERANDS] = {
        identity,
        matrix_transposed(job.from), [IR_GEMM_B_SCALE] = matrix_transposed(job.scales.values)};
    CK_TRY(compute(data, &(ir_op){.kind = IR_GEMM, .type = CK_BF16, .gemm = {1}}, operands,
                   matrix_transposed(job.to), err));
    return compare(data, &job.to, err);
}

/* The cpu takes the terms as extras: first those before the activation, with the product, into
 * `sums`; then the activation and the others, with an empty product. */
static ck_status compute_gemm(const trial *data, const gemm_call *call, matrix sums, ck_error *err)
{
    ir_op op = {.kind = IR_GEMM,
                .type = sums.type,
                .gemm = {call->attributes->alpha, .b_block = {call->b_scales.block_k, 1}}};
    matrix operands[IR_MAX_OPERANDS] = {
        call->a,
        matrix_transposed(call->b), [IR_GEMM_B_SCALE] = matrix_transposed(call->b_scales.values)};
    for (int pass = 0, term = 0; pass < 2; pass++) {
        for (int i = 0; i < CK_MAX_EXTRAS; i++) {
            const bool present = term < (pass ? call->term_count : call->early_terms);
            op.gemm.combine[i] =
                present && call->terms[term].combine == ABI_MULTIPLY ? CK_MULTIPLY : CK_ADD;
            operands[IR_GEMM_EXTRA + i] = present ? call->terms[term++].values : (matrix){0};
        }
        CK_TRY(compute(data, &op, operands, pass ? call->d : sums, err));
        op.type = call->d.type;
        op.gemm = (ir_gemm){1, 1, call->attributes->activation};
        operands[IR_GEMM_A].cols = operands[IR_GEMM_B].rows = 0;
        operands[IR_GEMM_B_SCALE] = (matrix){0};
        operands[IR_GEMM_C] = sums;
    }
    return CK_OK;
}

/* Makes the call's a the windows of a column of padded images, and returns them written out. */
static matrix add_windows(trial *data, gemm_call *call, ck_type type, int64_t rows,
                          int64_t channels, bool transposed)
{
    enum { HEIGHT = 3, WIDTH = 7 };
    const int64_t stride = transposed ? 1 : 2, direction = transposed ? -1 : 1;
    const ir_windows moving = {{{1, 1, 1}, {2, 1, 2, 1, 1}, {WINDOW_TAPS / 2, stride, 1, 1, 0}},
                               {1, HEIGHT, 3},
                               transposed};
    const int64_t count = howmany(rows, HEIGHT * moving.places[2]),
                  size = (int64_t)ck_type_size(type);
    const matrix pixels = add_matrix(data, type, count * HEIGHT * WIDTH, channels, false);
    const int64_t pitch = pixels.at.row_stride;
    const view images = {pixels.at.address,
                         RESIDES_SCRATCH,
                         type,
                         5,
                         {count, channels, 1, HEIGHT, WIDTH},
                         {pitch * HEIGHT * WIDTH, 1, 0, pitch * WIDTH, pitch}};
    gemm_view_windows(call, &images, &moving);
    const matrix written = add_matrix(data, type, call->a.rows, call->a.cols, false);
    for (int64_t i = 0; i < written.rows * WINDOW_TAPS && data->used <= TRIAL_BYTES; i++) {
        const int64_t row = i / WINDOW_TAPS, tap = i % WINDOW_TAPS, line = row / moving.places[2];
        const int64_t h = line % HEIGHT + direction * (tap / (WINDOW_TAPS / 2) * 2 - 1);
        const int64_t w =
            row % moving.places[2] * stride + direction * (tap % (WINDOW_TAPS / 2) - 1);
        uint8_t *to = data->image + written.at.address +
                      (row * written.at.row_stride + tap * channels) * size;
        memset(to, 0, (size_t)(channels * size));
        if (h >= 0 && h < HEIGHT && w >= 0 && w < WIDTH)
            memcpy(to,
                   data->image + pixels.at.address +
                       ((line / HEIGHT * HEIGHT + h) * WIDTH + w) * pitch * size,
                   (size_t)(channels * size));
    }
    return written;
}

static ck_status try_gemm(trial *data, const kernel *code, bool transposes_windows, ck_error *err)
{
    const kernel_spec *spec = &code->spec;
    const tile_shape *tile = &spec->tile;
    const ck_type type = (ck_type)spec->type;
    const ck_type wide =
        type == CK_F64                                                                 ? CK_F64
        : type == CK_I8 && (spec->exit == ABI_EXIT_STAGED || spec->fusion.d == CK_I32) ? CK_I32
                                                                                       : CK_F32;
    const abi_fusion fusion =
        spec->exit != ABI_EXIT_STAGED
            ? spec->fusion
            : (abi_fusion){(unsigned char)(ck_type_size(type) == 2 ? type : wide),
                           ABI_RELU,
                           1,
                           1,
                           {{ABI_ADD, (unsigned char)wide, ABI_BY_COL}}};
    /* Two ragged tiles each way, and enough steps to go round every stage. */
    int64_t m = (int64_t)tile->rows * MAX(tile->cluster_down, 1) + 3;
    const int64_t n = (int64_t)tile->cols * MAX(tile->cluster_across, 1) +
                      (spec->exit == ABI_EXIT_ENGINE || spec->exit == ABI_EXIT_PAIRS ? 8 : 13);
    int64_t k = (int64_t)(tile->stages + 2) * tile_span(tile, type) +
                (spec->scale_type ? ABI_STREAM_RUN : 3);

    const ir_gemm attributes = {wide == CK_I32 ? 3 : 0.0625, 1, (ck_activation)fusion.activation};
    gemm_plan plan = {.call = {&attributes, spec->scale_type ? METHOD_STREAMING : METHOD_PLAIN, 1,
                               .early_terms = fusion.early, .term_count = fusion.count}};
    gemm_call *call = &plan.call;
    const int64_t width = ABI_CHUNK_BYTES / (int64_t)ck_type_size(type);
    const bool gathers = spec->a_layout == ABI_WINDOWS;
    const matrix a = gathers ? add_windows(data, call, type, m, roundup(k / WINDOW_TAPS, width),
                                           transposes_windows)
                             : add_matrix(data, type, m, k, spec->a_layout == ABI_MN_MAJOR);
    call->a = gathers ? call->a : a;
    m = a.rows;
    k = a.cols;
    call->b = add_matrix(data, (ck_type)spec->b_type, n, k, spec->b_layout == ABI_MN_MAJOR);
    if (spec->scale_type)
        call->b_scales = (gemm_scales){
            add_matrix(data, (ck_type)spec->scale_type, n, k / spec->scale_group, true), 1,
            spec->scale_group};
    for (int i = 0; i < fusion.count; i++) {
        call->terms[i] = (struct gemm_term){add_matrix(data, fusion.terms[i].type, m, n, false),
                                            fusion.terms[i].combine};
        call->terms[i].values.at.row_stride *= (fusion.terms[i].varies & ABI_BY_ROW) != 0;
        call->terms[i].values.at.col_stride *= (fusion.terms[i].varies & ABI_BY_COL) != 0;
    }
    const matrix sums = add_matrix(data, wide, m, n, false);
    call->d = add_matrix(data, fusion.d, m, n, false);
    plan.scratch_bytes = data->used;

    plan.problem = gemm_describe(call);
    abi_schedule schedule = choice_whole_tiles(spec, &plan.problem, WORKERS);
    if (spec->splits) {
        schedule.workers = WORKERS;
        schedule.split_tiles = 1;
        schedule.pitch = schedule.steps;
        schedule.share = howmany(schedule.steps, WORKERS);
    }
    CK_TRY(trial_upload(data, gemm_scratch_bytes(&plan, spec, &schedule), err));
    CK_TRY(gemm_run(&(gemm_tools){data->stage->queue, data->stage->copy}, &plan, data->scratch,
                    code, &schedule, err));
    call->a = a;
    CK_TRY(compute_gemm(data, call, sums, err));
    return compare(data, &call->d, err);
}

ck_status check_gemm(trial *data, const kernel *code, ck_error *err)
{
    const uint64_t used = data->used;
    CK_TRY(try_gemm(data, code, false, err));
    data->used = used;
    return code->spec.a_layout == ABI_WINDOWS ? try_gemm(data, code, true, err) : CK_OK;
}
