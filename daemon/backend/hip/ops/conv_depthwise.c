/* Depthwise convolution with a small window. */
#include "daemon/backend/hip/ops/conv.h"
#include "proto/error.h"

#include <sys/param.h>

#define THREADS 128
#define MAX_TAPS 49
#define MAX_STRIDE 2
#define MAX_PITCH (1 << 24) /* between pixels; a line of a patch has offsets of 32 bits */
#define WIDEST 4

enum { WIDTH = CONV_DETAILS }; /* a thread's channels */

/* Small windows are bound by memory, and want wide loads. Large ones want a large patch. */
static void complete(kernel_spec *spec)
{
    const int *detail = spec->detail, taps = detail[CONV_WINDOW_ROWS] * detail[CONV_WINDOW_COLS];
    const bool is_small = taps <= 9, strides = detail[CONV_COL_STRIDE] > 1;
    spec->kind = SPEC_DEPTHWISE;
    spec->threads = THREADS;
    spec->lds_bytes = taps * (ABI_DEPTHWISE_CHANNELS + ABI_STAGING_PAD) * (int)sizeof(float);
    spec->tile = (tile_shape){detail[CONV_WINDOW_ROWS] == 1 ? 1
                              : is_small || strides         ? 2
                                                            : 4,
                              is_small && strides ? 2 : 4, .resident = 2};
    spec->detail[WIDTH] = is_small ? WIDEST : 2;
}

static bool has_runs(const view *x)
{
    bool has = x->strides[IR_IMAGE_CHANNELS] == 1 && x->strides[IMAGE_RANK - 1] < MAX_PITCH &&
               x->address % (WIDEST * ck_type_size(x->type)) == 0;
    for (int i = 0; i < IMAGE_RANK; i++)
        has &= i == IR_IMAGE_CHANNELS || x->strides[i] % WIDEST == 0;
    return has;
}

ck_status conv_depthwise(stage *on, const convolution *job, bool *done, ck_error *err)
{
    const int64_t *shape = job->filters.shape;
    kernel_spec spec;
    if (shape[CONV_FILTERS] != 1 || shape[CONV_CHANNELS] != 1 ||
        !conv_specialise(job, WIDEST, &spec) || shape[3] * shape[4] > MAX_TAPS ||
        MAX(spec.detail[CONV_ROW_STRIDE], spec.detail[CONV_COL_STRIDE]) > MAX_STRIDE ||
        (double)job->d.shape[0] * (double)job->d.shape[1] > 0x1p35)
        return CK_OK;
    complete(&spec);
    const kernel *code = stage_specialised(on, &spec);
    if (!code)
        return CK_OK;
    *done = true;
    convolution near = *job;
    if (!has_runs(&job->x)) {
        CK_TRY(conv_scratch_like(on, &job->x, &near.x, err));
        CK_TRY(stage_copy(on, &job->x, &near.x, err));
    }

    abi_conv args;
    CK_TRY(conv_arguments(on, &near, &args, err));
    abi_schedule *plan = &args.gemm.schedule;
    plan->tile_rows = (unsigned)howmany(job->windows.places[1], code->spec.tile.rows);
    plan->tile_cols = (unsigned)howmany(job->windows.places[2], code->spec.tile.cols);
    plan->layers = (unsigned)howmany(shape[CONV_GROUPS], ABI_DEPTHWISE_CHANNELS);
    const int64_t patches = job->x.shape[IR_IMAGE_N] * plan->tile_rows * plan->tile_cols;
    const int64_t each = code->spec.threads * code->spec.detail[WIDTH] / ABI_DEPTHWISE_CHANNELS;
    return stage_launch(on, code, (uint32_t)howmany(patches, each) * plan->layers, &args, err);
}

static void name(const kernel_spec *spec, FILE *out)
{
    conv_name("depthwise", spec, out);
}

static void configure(const kernel_spec *spec, FILE *out)
{
    conv_configure(spec, out);
    source_constant(out, "rows", spec->tile.rows);
    source_constant(out, "width", spec->detail[WIDTH]);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    enum { CHANNELS = ABI_DEPTHWISE_CHANNELS + WIDEST };
    return conv_check(data, &code->spec, CHANNELS, CHANNELS, CHANNELS, err);
}

static size_t samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)chip;
    out[0] = conv_sample(CK_F32, 3, 2);
    out[1] = conv_sample(CK_F16, 7, 1);
    complete(&out[0]);
    complete(&out[1]);
    return 2;
}

const kernel_family depthwise_family = {"depthwise", CONV_ARGUMENTS, name,
                                        configure,   check,          samples};
