/* The kernel that takes any convolution, and the op's runner. */
#include "daemon/backend/hip/gemm_plan.h"
#include "daemon/backend/hip/ops/conv.h"
#include "proto/error.h"

#include <sys/param.h>

#define THREADS 256
#define BLOCKS_PER_PROCESSOR 64 /* past which threads take several elements */

static kernel_spec spec_of(ck_type type)
{
    return (kernel_spec){SPEC_CONV, THREADS, ABI_CHUNK_BYTES, (int)type, .tile.resident = 2};
}

ck_status conv_arguments(const stage *on, const convolution *job, abi_conv *out, ck_error *err)
{
    const view *w = &job->filters;
    view a = job->x;
    a.shape[IR_IMAGE_CHANNELS] = w->shape[CONV_CHANNELS];
    a.batch_stride = w->shape[CONV_CHANNELS] * a.strides[IR_IMAGE_CHANNELS];
    const int64_t k = (int64_t)tensor_elements(IMAGE_RANK - 1, w->shape + IR_IMAGE_SPACE);
    const view b = {w->address, w->residence, w->type, 2, {k, job->d.shape[1]}, {1, k}};
    conv_product product;
    conv_multiply(job, &a, &b, 1, &product);
    product.op.gemm.windows = job->windows;
    gemm_plan plan; /* which moves nothing, if frugal */
    CK_TRY(gemm_plan_make(on->target, &product.step, GEMM_FRUGAL, &plan, err));

    memset(out, 0, sizeof *out);
    gemm_write_arguments(&plan.call, &plan.problem, 0, &out->gemm);
    out->has_constant_weights = out->gemm.b_is_constant;
    for (int i = 0; i < plan.call.term_count; i++)
        out->has_constant_weights &= plan.call.terms[i].combine == ABI_ADD_BY_BETA ||
                                     plan.call.terms[i].values.residence == RESIDES_CONSTANT;
    out->group_filters = w->shape[CONV_FILTERS];
    out->group_pitch = w->strides[CONV_GROUPS];
    out->filter_pitch = w->strides[CONV_FILTERS];
    memcpy(out->tap_pitch, w->strides + IR_IMAGE_SPACE, sizeof out->tap_pitch);
    out->channel_pitch = w->strides[CONV_CHANNELS];
    return CK_OK;
}

ck_status conv_direct(stage *on, const convolution *job, bool *done, ck_error *err)
{
    const kernel_spec spec = spec_of(job->x.type);
    const kernel *code = NULL;
    abi_conv args;
    *done = true;
    CK_TRY(stage_general(on, &spec, &code, err));
    CK_TRY(conv_arguments(on, job, &args, err));
    args.gemm.schedule.workers = (unsigned)MIN(howmany(args.gemm.m * args.gemm.n, THREADS),
                                               (int64_t)on->processors * BLOCKS_PER_PROCESSOR);
    return stage_launch(on, code, args.gemm.schedule.workers, &args, err);
}

static void name(const kernel_spec *spec, FILE *out)
{
    fprintf(out, "conv_direct_%s", ck_type_name((ck_type)spec->type));
}

static void configure(const kernel_spec *spec, FILE *out)
{
    source_type(out, "element", spec->type);
    source_constant(out, "threads", spec->threads);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    const ck_type type = (ck_type)code->spec.type;
    kernel_spec problem = conv_sample(type, 3, 2);
    problem.fusion.d = problem.fusion.terms[0].type =
        (unsigned char)(type == CK_I8 ? CK_I32 : type);
    return conv_check(data, &problem, 6, 9, 3, err);
}

static size_t general(const target *chip, const ir_op *op, const ck_type types[IR_MAX_OPERANDS],
                      kernel_spec out[FAMILY_MAX_GENERAL])
{
    (void)op;
    out[0] = spec_of(types[CK_CONV_X]);
    out[1] = target_general_conv(chip, types[CK_CONV_X]);
    return 2;
}

/* They include some of the GEMM's kernels for windows: the general ones, and the largest tile. */
static size_t samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    static const ck_type types[] = {CK_F16, CK_F32, CK_I8};
    size_t count = 0;
    for (size_t i = 0; i < CK_COUNTOF(types); i++) {
        const gemm_problem problem = {1 << 20,
                                      1024,
                                      1 << 12,
                                      1,
                                      (int)types[i],
                                      (int)types[i],
                                      .a_layout = ABI_WINDOWS,
                                      .b_layout = ABI_K_MAJOR,
                                      .fusion = conv_sample(CK_F16, 1, 1).fusion,
                                      .exit = ABI_EXIT_ENGINE,
                                      .channels = 512};
        count += general(chip, NULL, (ck_type[IR_MAX_OPERANDS]){types[i]}, out + count);
        out[count] = choice_best(chip, 64, &problem).spec;
        count += memcmp(&out[count], &out[count - 1], sizeof *out) != 0;
    }
    return count;
}

const kernel_family conv_family = {"conv", CONV_ARGUMENTS, name, configure, check, samples};

const op_runner conv_runner = {
    .general = general,
    .run = conv_run,
    .revisited = 1u << CK_CONV_X | 1u << CK_CONV_W | 1u << CK_CONV_BIAS | 1u << CK_CONV_SCALE,
};
