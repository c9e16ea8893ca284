#include "daemon/backend/hip/check.h"

#include "daemon/backend/cpu/cpu.h"
#include "daemon/backend/hip/copy.h"
#include "daemon/backend/hip/gemm.h"
#include "daemon/fail.h"
#include "proto/number.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

#define WORKERS 3 /* fewer than the tiles, so that each loops */

/* The host's image of the scratch memory. Views hold offsets into either. */
typedef struct trial {
    uint8_t *image;
    uint64_t scratch, used;
} trial;

/* A matrix of small integers, whose products and sums are exact in any order. Its lines have
 * padding, which a kernel must neither use nor change. */
static view add_matrix(trial *data, ck_type type, int64_t rows, int64_t cols, bool by_columns)
{
    const int64_t pitch = roundup(by_columns ? rows : cols, 8) + 8;
    const size_t count = (size_t)(pitch * (by_columns ? cols : rows));
    const view matrix = {.address = data->used,
                         .type = type,
                         .rank = 2,
                         .shape = {rows, cols},
                         .strides = {by_columns ? 1 : pitch, by_columns ? pitch : 1}};
    data->used += roundup(count * ck_type_size(type), 256);
    for (size_t i = 0; i < count && data->used <= CHECK_SCRATCH_BYTES; i++)
        number_store(data->image + matrix.address, type, i,
                     (float)(XXH3_64bits_withSeed(&i, sizeof i, matrix.address) % 5) - 2);
    return matrix;
}

static view moved(view matrix, uint64_t base)
{
    matrix.address += base;
    return matrix;
}

static ck_status upload(queue *launches, const trial *data, uint64_t extra, ck_error *err)
{
    if (data->used + extra > CHECK_SCRATCH_BYTES)
        return ck_fail(err, CK_ERR_LIMIT, "its check needs more than %u bytes",
                       CHECK_SCRATCH_BYTES);
    return launches->gpu->vendor.driver->upload(launches->stream, data->scratch, data->image,
                                                data->used, err);
}

/* `result` is the last matrix that was added. */
static ck_status compare(queue *launches, const trial *data, const view *result, ck_error *err)
{
    const uint64_t bytes = data->used - result->address;
    void *found = malloc(bytes);
    if (!found)
        return fail_no_host_memory(err);
    ck_status status = launches->gpu->vendor.driver->download(
        launches->stream, found, data->scratch + result->address, bytes, err);
    if (status == CK_OK)
        status = queue_drain(launches, err);
    /* Only an activation is inexact, and may tip the last rounding either way. */
    const float unit = result->type == CK_BF16 ? 0x1p-7f : 0x1p-10f;
    for (size_t i = 0; status == CK_OK && i < bytes / ck_type_size(result->type); i++) {
        const float got = number_load(found, result->type, i);
        const float want = number_load(data->image + result->address, result->type, i);
        if (!(fabsf(got - want) <= unit * fabsf(want) + 1e-5f))
            status = ck_fail(err, CK_ERR_DEVICE,
                             "its result does not match the cpu's: element %zu is %g, not %g", i,
                             (double)got, (double)want);
    }
    free(found);
    return status;
}

/* Computes the step on the host's image, once the device has its own. */
static ck_status compute_expected(queue *launches, const trial *data, const ir_op *op,
                                  const view *const *operands, const view *result, ck_error *err)
{
    CK_TRY(queue_flush(launches, err));
    CK_TRY(queue_drain(launches, err));
    const uint64_t base = (uintptr_t)data->image;
    view views[IR_MAX_OPERANDS + 1] = {[IR_MAX_OPERANDS] = moved(*result, base)};
    step work = {.op = op, .result = {&views[IR_MAX_OPERANDS], 1}};
    for (int i = 0; i < IR_MAX_OPERANDS; i++) {
        if (!operands[i])
            continue;
        views[i] = moved(*operands[i], base);
        work.operands[i] = (operand){&views[i], 1};
    }
    return cpu_compute(&work, err);
}

static ck_status check_copy(queue *launches, trial *data, const kernel *code, ck_error *err)
{
    const view from = add_matrix(data, CK_F16, 45, 77, true);
    const view to = add_matrix(data, CK_F16, 45, 77, false);
    const view pair[] = {moved(from, data->scratch), moved(to, data->scratch)};
    CK_TRY(upload(launches, data, 0, err));
    CK_TRY(copy_launch(launches, code, &pair[0], &pair[1], 1, err));
    const ir_op op = {.kind = IR_COPY, .type = CK_F16};
    CK_TRY(compute_expected(launches, data, &op, (const view *[IR_MAX_OPERANDS]){&from}, &to, err));
    return compare(launches, data, &to, err);
}

/* A compiled-in bias by rows arises only from a d by columns, so that case is stated transposed. */
static ck_status check_gemm(queue *launches, trial *data, const kernel *code, ck_error *err)
{
    const kernel_spec *spec = &code->spec;
    const tile_shape *tile = &spec->tile;
    const ck_type type = (ck_type)spec->type;
    const abi_fusion fusion =
        spec->boxed_result ? spec->fusion
                           : (abi_fusion){.c = ABI_NARROW, .bias = ABI_WIDE, .d = ABI_NARROW};
    const bool turned = fusion.bias_by_row;
    /* Two ragged tiles each way, and enough steps to go round every stage. */
    const int64_t rows = (int64_t)tile->rows * MAX(tile->cluster_down, 1) + 11;
    const int64_t cols =
        (int64_t)tile->cols * MAX(tile->cluster_across, 1) + 8 + 5 * !spec->boxed_result;
    const int64_t m = turned ? cols : rows, n = turned ? rows : cols;
    const int64_t k = (int64_t)(spec->stages + 3) * tile_span(tile, type) + 3;

    const view a =
        add_matrix(data, type, m, k, (turned ? spec->b_layout : spec->a_layout) == ABI_MN_MAJOR);
    const view b =
        add_matrix(data, type, k, n, (turned ? spec->a_layout : spec->b_layout) == ABI_K_MAJOR);
    const view c = add_matrix(data, fusion.c == ABI_WIDE ? CK_F32 : type, m, n, turned);
    view bias = add_matrix(data, fusion.bias == ABI_WIDE ? CK_F32 : type, n, 1, true);
    bias.rank = 1;
    const view d = add_matrix(data, type, m, n, turned);
    const ir_op op = {.kind = IR_GEMM,
                      .type = type,
                      .gemm = {0.0625, fusion.c ? 0.5 : 0, (ck_activation)fusion.activation}};

    const uint64_t base = data->scratch;
    const view there[] = {moved(a, base), moved(b, base), moved(c, base), moved(bias, base),
                          moved(d, base)};
    const gemm_call call = {&op.gemm,
                            &there[0],
                            &there[1],
                            fusion.c ? &there[2] : NULL,
                            fusion.bias ? &there[3] : NULL,
                            {&there[4], 1}};
    const gemm_problem problem = gemm_describe(launches, &call);
    abi_schedule schedule = choice_whole_tiles(spec, &problem, WORKERS);
    if (spec->splits || spec->kind == SPEC_PORTABLE) {
        schedule.workers = WORKERS;
        schedule.split_tiles = 1;
        schedule.share = howmany(schedule.steps, WORKERS);
    }
    CK_TRY(upload(launches, data, gemm_partials_bytes(spec, &schedule), err));
    CK_TRY(gemm_launch(launches, code, &schedule, base + data->used, err));
    const view *operands[] = {&a, &b, fusion.c ? &c : NULL, fusion.bias ? &bias : NULL};
    CK_TRY(compute_expected(launches, data, &op, operands, &d, err));
    return compare(launches, data, &d, err);
}

ck_status check_kernel(queue *launches, uint64_t scratch, const kernel *code, ck_error *err)
{
    trial data = {calloc(CHECK_SCRATCH_BYTES, 1), scratch, 0};
    if (!data.image)
        return fail_no_host_memory(err);
    const ck_status status = code->spec.kind == SPEC_COPY ? check_copy(launches, &data, code, err)
                                                          : check_gemm(launches, &data, code, err);
    queue_drain(launches, NULL);
    free(data.image);
    return status;
}
