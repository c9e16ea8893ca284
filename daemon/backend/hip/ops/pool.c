/* Max and average pooling. */
#include "daemon/backend/hip/gemm_call.h"
#include "daemon/backend/hip/ops/filter.h"
#include "proto/error.h"

#define OWN_TAPS 3    /* on an axis, that a thread loads together */
#define SHARER_BITS 7 /* at most */

enum { AVERAGES = FILTER_DETAILS };

static size_t general(const target *chip, const ir_op *op, const ck_type types[IR_MAX_OPERANDS],
                      kernel_spec out[FAMILY_MAX_GENERAL])
{
    (void)chip;
    const size_t count = filter_specs(SPEC_POOL, types[0], op->type, out);
    for (kernel_spec *spec = out; spec < out + count; spec++) {
        spec->lds_bytes = FILTER_THREADS * spec->detail[FILTER_WIDTH] * (int)sizeof(float);
        spec->tile.resident = spec->detail[FILTER_WIDTH] > 1 ? 3 : 2;
        spec->detail[AVERAGES] = op->with.pool.kind == CK_POOL_AVERAGE;
    }
    return count;
}

/* It depends on the window alone, and so do the bits of a sum. */
static unsigned sharer_bits(int64_t window, unsigned most)
{
    unsigned bits = 0;
    while (bits < most && (int64_t)OWN_TAPS << bits < window)
        bits++;
    return bits;
}

static ck_status run(stage *on, const step *work, ck_error *err)
{
    const view x = image_view(work->operands[0].parts);
    abi_pool args;
    memset(&args, 0, sizeof args);
    const int which = filter_describe(work, &args.x, &args.result, &args.items);
    for (int axis = 0; axis < CK_MAX_SPACE; axis++) {
        const ir_sweep sweep = image_sweep(work, axis);
        args.axes[axis] = gemm_sweep(&x, axis, &sweep, args.items.places[axis]);
    }
    args.across_bits = sharer_bits(args.axes[2].window, SHARER_BITS);
    args.down_bits = sharer_bits(args.axes[1].window, SHARER_BITS - args.across_bits);
    args.counts_padding = (int)work->op->with.pool.counts_padding;

    ir_op op = *work->op;
    op.type = work->result.parts->type;
    kernel_spec specs[FAMILY_MAX_GENERAL];
    const kernel *code = NULL;
    general(on->target, &op, (ck_type[IR_MAX_OPERANDS]){x.type}, specs);
    CK_TRY(stage_general(on, &specs[which], &code, err));
    return stage_launch(on, code,
                        filter_blocks(on, args.items.count << (args.down_bits + args.across_bits)),
                        &args, err);
}

static void name(const kernel_spec *spec, FILE *out)
{
    filter_name(spec->detail[AVERAGES] ? "pool_average" : "pool_max", spec, out);
}

static void configure(const kernel_spec *spec, FILE *out)
{
    filter_configure(spec, out);
    source_constant(out, "averages", spec->detail[AVERAGES]);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    const ir_op op = {
        .kind = CK_OP_POOL,
        .type = (ck_type)code->spec.b_type,
        .with.pool = {code->spec.detail[AVERAGES], {2, 4}, {2, 3}, {1, 1}, {1, 2}, {0, 1}}};
    return filter_check(data, &code->spec, &op, 6, 5, err);
}

static size_t samples(const target *chip, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    const ir_op op = {.type = CK_F16, .with.pool.kind = CK_POOL_AVERAGE};
    return general(chip, &op, (ck_type[IR_MAX_OPERANDS]){CK_F16}, out);
}

const kernel_family pool_family = {"pool", FAMILY_ARGUMENTS(abi_pool), name, configure, check,
                                   samples};

const op_runner pool_runner = {.general = general, .run = run, .revisited = 1};
