/* What the kernels that have a plane's window compiled in have in common. */
#include "daemon/backend/hip/ops/conv.h"
#include "proto/error.h"
#include "proto/ir/product.h"

#include <sys/param.h>

#define MAX_SIDE (1 << 16) /* keeps a tile's places near enough for an epilogue's offsets */
#define MAX_WINDOW 32
#define MAX_STRIDE 4
#define MAX_PLACES (1 << 30)

/* A GEMM's terms, in its order. */
static const struct {
    int operand;
    unsigned char combine, varies;
} terms[] = {{CK_CONV_SCALE, ABI_MULTIPLY, ABI_BY_COL},
             {CK_CONV_RESIDUAL, ABI_ADD_BY_BETA, ABI_BY_ROW | ABI_BY_COL},
             {CK_CONV_BIAS, ABI_ADD, ABI_BY_COL}};

static abi_fusion fusion_of(const step *work)
{
    abi_fusion fusion = {(unsigned char)work->result.parts->type,
                         (unsigned char)work->op->with.conv.activation};
    for (size_t i = 0; i < CK_COUNTOF(terms); i++) {
        const operand *given = &work->operands[terms[i].operand];
        if (!given->count)
            continue;
        fusion.terms[fusion.count].combine = terms[i].combine;
        fusion.terms[fusion.count].type = (unsigned char)given->parts->type;
        fusion.terms[fusion.count].varies = terms[i].varies;
        fusion.early = ++fusion.count;
    }
    return fusion;
}

bool conv_specialise(const convolution *job, int width, kernel_spec *spec)
{
    const ir_sweep *sweeps = job->windows.sweeps;
    const view *d = &job->d;
    const uint64_t size = ck_type_size(d->type), run = MIN((uint64_t)width * size, ABI_CHUNK_BYTES);
    bool suits =
        !job->windows.transposed && !view_is_empty(&job->x) && ir_is_wide_float(job->x.type) &&
        ir_is_wide_float(d->type) && d->shape[0] < MAX_PLACES &&
        job->x.shape[IMAGE_RANK - 1] * job->x.shape[IR_IMAGE_CHANNELS] <= ABI_PLANE_MAX_PITCH &&
        d->shape[1] < MAX_SIDE && d->shape[1] % width == 0 &&
        (d->address | (uint64_t)d->strides[0] * size) % run == 0 &&
        job->x.shape[IR_IMAGE_SPACE] == 1 && job->windows.places[0] == 1 && sweeps[0].window == 1 &&
        sweeps[0].before == 0;
    for (int axis = 1; axis < CK_MAX_SPACE; axis++)
        suits &= (sweeps[axis].dilation == 1 || sweeps[axis].window == 1) &&
                 sweeps[axis].window <= MAX_WINDOW && sweeps[axis].stride <= MAX_STRIDE &&
                 job->windows.places[axis] < MAX_SIDE;
    if (suits)
        *spec = (kernel_spec){.type = (int)job->x.type,
                              .fusion = fusion_of(job->work),
                              .detail = {(int)sweeps[1].window, (int)sweeps[2].window,
                                         (int)sweeps[1].stride, (int)sweeps[2].stride}};
    return suits;
}

ck_status conv_launch(stage *on, const kernel *code, abi_conv *args, ck_error *err)
{
    abi_schedule *plan = &args->gemm.schedule;
    const unsigned most =
        MAX(on->processors * (unsigned)code->spec.tile.resident / plan->layers, 1);
    plan->workers = howmany(plan->steps, howmany(plan->steps, most));
    return stage_launch(on, code, plan->workers * plan->layers, args, err);
}

void conv_name(const char *family, const kernel_spec *spec, FILE *out)
{
    const int *detail = spec->detail;
    fprintf(out, "conv_%s_%s_%dx%d_stride%dx%d", family, ck_type_name((ck_type)spec->type),
            detail[CONV_WINDOW_ROWS], detail[CONV_WINDOW_COLS], detail[CONV_ROW_STRIDE],
            detail[CONV_COL_STRIDE]);
    spec_describe_fusion(&spec->fusion, out);
}

void conv_configure(const kernel_spec *spec, FILE *out)
{
    static const char *const names[] = {"window_rows", "window_cols", "row_stride", "col_stride"};
    source_type(out, "element", spec->type);
    source_constant(out, "threads", spec->threads);
    source_constant(out, "lds_bytes", spec->lds_bytes);
    source_constant(out, "cols", spec->tile.cols);
    for (int i = 0; i < CONV_DETAILS; i++)
        source_constant(out, names[i], spec->detail[i]);
    source_fusion(out, &spec->fusion);
}

ck_status conv_check(trial *data, const kernel_spec *spec, int64_t channels, int64_t filters,
                     int64_t groups, ck_error *err)
{
    static const uint8_t channels_last[] = {0, 2, 3, 1};
    const int *detail = spec->detail;
    const abi_fusion *fusion = &spec->fusion;
    ir_op op = {.kind = CK_OP_CONV, .type = fusion->d, .with = ck_op_of(CK_OP_CONV).with};
    ck_conv_attributes *conv = &op.with.conv;
    conv->groups = groups;
    conv->activation = fusion->activation;
    /* Two ragged tiles each way. */
    const int64_t result_shape[] = {2, filters, ABI_STEM_ROWS + 1, ABI_STEM_COLS + 3};
    int64_t x_shape[4] = {2, channels}, w_shape[4] = {filters, channels / groups};
    for (int i = 0; i < 2; i++) {
        const int64_t window = w_shape[2 + i] = detail[CONV_WINDOW_ROWS + i];
        conv->stride[i] = detail[CONV_ROW_STRIDE + i];
        conv->pad_before[i] = conv->pad_after[i] = window / 2;
        x_shape[2 + i] = (result_shape[2 + i] - 1) * conv->stride[i] + window % 2;
    }

    view views[IR_MAX_OPERANDS] = {
        trial_tensor(data, (ck_type)spec->type, 4, x_shape, channels_last),
        trial_tensor(data, (ck_type)spec->type, 4, w_shape, NULL)};
    for (size_t i = 0, term = 0; i < CK_COUNTOF(terms) && term < fusion->count; i++) {
        if (fusion->terms[term].combine != terms[i].combine)
            continue;
        const ck_type type = fusion->terms[term++].type;
        views[terms[i].operand] = terms[i].operand == CK_CONV_RESIDUAL
                                      ? trial_tensor(data, type, 4, result_shape, channels_last)
                                      : trial_tensor(data, type, 1, &filters, NULL);
    }
    const view result = trial_tensor(data, op.type, 4, result_shape, channels_last);
    step work = {&op, .result = {&result, 1}};
    for (int i = 0; i < IR_MAX_OPERANDS; i++)
        work.operands[i] = (operand){&views[i], views[i].type != 0};
    /* Only an activation is inexact, and may tip the last rounding either way. */
    return trial_compare(data, &work, conv_run, fusion->activation > ABI_RELU ? 0x1p-7 : 0, err);
}

kernel_spec conv_sample(ck_type type, int window, int stride)
{
    const unsigned char code = (unsigned char)type;
    return (kernel_spec){.type = (int)type,
                         .fusion = {code, ABI_RELU, 1, 1, {{ABI_ADD, code, ABI_BY_COL}}},
                         .detail = {window, window, stride, stride}};
}
