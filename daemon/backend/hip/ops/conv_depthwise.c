/* Depthwise convolution with a small window. */
#include "daemon/backend/hip/ops/conv.h"
#include "proto/error.h"

#include <sys/param.h>

#define THREADS 128
#define SMALL_TAPS 9
/* Elements of the result for each processor. */
#define PLENTY 6000
#define ABUNDANCE 60000
#define MAX_TAPS 49
#define MAX_STRIDE 2
#define WIDEST 4

enum { WIDTH = CONV_DETAILS }; /* a thread's channels */

/* A larger patch loads and widens each element less often, but needs more work to fill the GPU. */
static void complete(kernel_spec *spec, int64_t elements, int64_t processors)
{
    const bool has_plenty = elements > PLENTY * processors;
    const int *detail = spec->detail, taps = detail[CONV_WINDOW_ROWS] * detail[CONV_WINDOW_COLS];
    const bool strides = detail[CONV_ROW_STRIDE] > 1 || detail[CONV_COL_STRIDE] > 1;
    spec->kind = SPEC_DEPTHWISE;
    spec->threads = THREADS;
    spec->lds_bytes =
        (taps + ABI_PLANE_TERMS) * (ABI_DEPTHWISE_CHANNELS + ABI_STAGING_PAD) * (int)sizeof(float);
    spec->detail[WIDTH] = taps <= SMALL_TAPS ? WIDEST : 2;
    /* Strides and wide elements fill more registers, as does a residual. */
    const bool is_light = !strides && spec->type != CK_F32 && spec->fusion.count <= 1;
    if (detail[CONV_WINDOW_ROWS] == 1)
        spec->tile = (tile_shape){1, 4, .resident = 3};
    else if (taps <= SMALL_TAPS && is_light && elements > ABUNDANCE * processors)
        spec->tile = (tile_shape){4, 4, .resident = 3};
    else if (taps <= SMALL_TAPS && is_light && has_plenty)
        spec->tile = (tile_shape){2, 4, .resident = 4};
    else if (taps <= SMALL_TAPS)
        spec->tile = (tile_shape){2, 2, .resident = is_light ? 6 : spec->type == CK_F32 ? 3 : 4};
    else if (has_plenty && !strides)
        spec->tile = (tile_shape){4, 4, .resident = is_light ? 3 : 2};
    else
        spec->tile = (tile_shape){2, 4, .resident = is_light ? 4 : 2};
}

static bool has_runs(const view *x)
{
    bool has = x->strides[IR_IMAGE_CHANNELS] == 1 &&
               MAX(x->strides[IMAGE_RANK - 2], x->strides[IMAGE_RANK - 1]) <= ABI_PLANE_MAX_PITCH &&
               x->address % (WIDEST * ck_type_size(x->type)) == 0;
    for (int i = 0; i < IMAGE_RANK; i++)
        has &= i == IR_IMAGE_CHANNELS || x->strides[i] % WIDEST == 0;
    return has;
}

static void plan_prefetches(const view *x, abi_conv *args)
{
    int64_t elements = x->shape[IR_IMAGE_CHANNELS];
    for (int axis = IMAGE_RANK - 1; axis >= 0; axis--) {
        if (axis == IR_IMAGE_CHANNELS || x->shape[axis] == 1)
            continue;
        if (x->strides[axis] != elements)
            return;
        elements *= x->shape[axis];
    }
    const abi_schedule *plan = &args->gemm.schedule;
    const int64_t chunks = elements * (int64_t)ck_type_size(x->type) / ABI_CHUNK_BYTES;
    const int64_t each = howmany(chunks, (int64_t)plan->steps * plan->layers);
    args->ahead = (abi_lookahead){x->address, chunks * ABI_CHUNK_BYTES, each * ABI_CHUNK_BYTES};
}

ck_status conv_depthwise(stage *on, const convolution *job, bool *done, ck_error *err)
{
    const int64_t *shape = job->filters.shape;
    kernel_spec spec;
    if (shape[CONV_FILTERS] != 1 || shape[CONV_CHANNELS] != 1 ||
        !conv_specialise(job, WIDEST, &spec) || shape[3] * shape[4] > MAX_TAPS ||
        MAX(spec.detail[CONV_ROW_STRIDE], spec.detail[CONV_COL_STRIDE]) > MAX_STRIDE)
        return CK_OK;
    complete(&spec, job->d.shape[0] * job->d.shape[1], on->processors);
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
    plan->steps = (unsigned)howmany(patches, each);
    plan_prefetches(&near.x, &args);
    return conv_launch(on, code, &args, err);
}

static void name(const kernel_spec *spec, FILE *out)
{
    conv_name("depthwise", spec, out);
    fprintf(out, "_by%dx%d", spec->tile.rows, spec->tile.cols);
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
    /* The number of processors decides the patch, and the check has plenty for one. */
    const uint32_t processors = data->stage->processors;
    const tile_shape *patch = &code->spec.tile;
    const bool is_small = code->spec.detail[WIDTH] == WIDEST;
    data->stage->processors = patch->rows == 4 ? 0 : is_small && patch->cols == 4 ? 1 : UINT16_MAX;
    const ck_status status = conv_check(data, &code->spec, CHANNELS, CHANNELS, CHANNELS, err);
    data->stage->processors = processors;
    return status;
}

static size_t samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)chip;
    out[0] = conv_sample(CK_F32, 3, 2);
    out[1] = conv_sample(CK_F16, 7, 1);
    out[2] = out[3] = conv_sample(CK_F16, 3, 1);
    for (int i = 0; i < 4; i++)
        complete(&out[i], i == 3 ? ABUNDANCE : ABUNDANCE + 1, 1);
    return 4;
}

const kernel_family depthwise_family = {"depthwise", CONV_ARGUMENTS, name,
                                        configure,   check,          samples};
