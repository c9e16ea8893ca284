/* Histograms. */
#include "daemon/backend/hip/ops/lines.h"
#include "proto/error.h"
#include "proto/ir/tensor.h"
#include "proto/number.h"

#include <sys/param.h>

#define MOST_COPIES 32        /* one for each bank of LDS */
#define ELEMENTS_PER_COUNT 16 /* that repay clearing and adding up a copy */

/* The first is the general kernel. */
static size_t candidates(ck_type x, kernel_spec out[STAGE_MAX_CANDIDATES])
{
    static const lines_block blocks[] = {{1024, 2}, {1024, 4}, {1024, 1}, {512, 2}};
    const kernel_spec spec = {
        SPEC_HISTOGRAM, .lds_bytes = ABI_CHUNK_BYTES + ABI_HISTOGRAM_WORDS * sizeof(uint32_t),
        .type = x, .detail[LINES_RUN] = ABI_CHUNK_BYTES / (int)ck_type_size(x)};
    for (size_t i = 0; i < CK_COUNTOF(blocks); i++)
        out[i] = lines_with_block(spec, blocks[i]);
    return CK_COUNTOF(blocks);
}

static size_t general(const target *path, const ir_op *op, const ck_type types[IR_MAX_OPERANDS],
                      kernel_spec out[FAMILY_MAX_GENERAL])
{
    (void)path, (void)op;
    candidates(types[CK_HISTOGRAM_X], out);
    return 1;
}

/* Fills in the kernel's short ways to a bin of equal width, where they are safe. */
static void describe_bins(const ck_histogram_attributes *with, ck_type x, abi_histogram *args)
{
    args->lower = with->lower;
    args->upper = with->upper;
    args->width = (with->upper - with->lower) / args->bins;
    const double largest = fmax(fabs(with->lower), fabs(with->upper));
    /* Each of a few roundings is off by 2^-24 of the largest number that it could meet. */
    const double doubt = 0x1p-21 * (largest / args->width + args->bins);
    if (doubt < 0.25 && largest < 0x1p100 && args->width > 0x1p-100) {
        args->origin = (float)with->lower;
        args->scale = (float)(1 / args->width);
        args->reach = (float)(0.5 - doubt);
    }
    int exponent = 0;
    if (frexp(args->width, &exponent) == 0.5 && exponent > 0 && largest < 0x1p52 &&
        with->lower == floor(with->lower) &&
        with->upper == with->lower + args->width * args->bins &&
        (x != CK_U64 || with->lower >= 0)) {
        args->shift = exponent - 1;
        args->first = (abi_size)with->lower;
    }
}

/* Whether the elements fill their extent, in whatever order. */
static bool is_dense(const view *x)
{
    for (uint32_t i = 0; i < x->rank; i++) {
        int64_t below = 1;
        for (uint32_t j = 0; j < x->rank; j++)
            if (x->strides[j] < x->strides[i] || (x->strides[j] == x->strides[i] && j > i))
                below *= x->shape[j];
        if (x->shape[i] > 1 && x->strides[i] != below)
            return false;
    }
    return true;
}

static void arrange(const stage *on, const kernel_spec *spec, abi_histogram *args)
{
    const int64_t passes = howmany(args->length, lines_tile(spec));
    const int64_t fewest = (args->length >> 31) + 1; /* for counts of 32 bits in LDS */
    const int64_t room = (int64_t)on->processors * spec->tile.resident;
    args->blocks = (unsigned)MAX(MIN(passes, room), fewest);
    const int64_t slots = ck_type_size((ck_type)spec->type) == 1 ? 256 : args->bins;
    const int64_t words =
        MIN(args->length / args->blocks / ELEMENTS_PER_COUNT, ABI_HISTOGRAM_WORDS);
    args->copies = lines_power_for(words / slots / 2 + 1, MOST_COPIES);
}

static ck_status run(stage *on, const step *work, ck_error *err)
{
    const view *given = work->operands[CK_HISTOGRAM_X].parts, *result = work->result.parts;
    const operand *edges = &work->operands[CK_HISTOGRAM_EDGES];
    kernel_spec all[STAGE_MAX_CANDIDATES];
    const kernel *code = NULL;
    CK_TRY(stage_tuned(on, work, all, candidates(given->type, all), &code, err));
    view x = *given;
    if (!view_is_empty(given) && !is_dense(given)) {
        CK_TRY(stage_scratch_like(on, given, &x, err));
        CK_TRY(stage_copy(on, given, &x, err));
    }
    abi_histogram args = {x.address,
                          (abi_size)tensor_elements(x.rank, x.shape),
                          .result = lines_of_list(result),
                          .result_type = result->type,

                          .shift = -1,
                          .bins = (unsigned)result->shape[0],
                          .totals = stage_counters(on) + ABI_CHUNK_BYTES,
                          .arrivals = stage_counters(on)};
    if (edges->count) {
        args.edges = lines_of_list(edges->parts);
        args.edge_type = edges->parts->type;
    } else {
        describe_bins(&work->op->with.histogram, x.type, &args);
    }
    arrange(on, &code->spec, &args);
    if (args.bins <= ABI_HISTOGRAM_WORDS)
        return stage_launch(on, code, args.blocks, &args, err);

    const uint64_t bytes = roundup(args.bins * sizeof(uint64_t), ABI_CHUNK_BYTES);
    uint64_t totals = 0;
    CK_TRY(stage_scratch(on, bytes, &totals, err));
    CK_TRY(stage_zero(on, totals, bytes, err));
    args.totals = totals;
    args.task = ABI_COUNT_IN_TOTALS;
    CK_TRY(stage_launch(on, code, args.blocks, &args, err));
    args.task = ABI_MOVE_TOTALS;
    args.blocks = MIN(howmany(args.bins, (unsigned)code->spec.threads), on->processors);
    return stage_launch(on, code, args.blocks, &args, err);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    const ir_op op = {CK_OP_HISTOGRAM, .type = CK_I64, .with.histogram = {5, -1.5, 2}};
    const view x = lines_trial_list(data, code->spec.type, lines_tile(&code->spec) + 37),
               result = lines_trial_list(data, CK_I64, op.with.histogram.bins);
    return trial_compare(data, &(step){&op, {{&x, 1}}, .result = {&result, 1}}, run, 0, err);
}

static size_t samples(const target *path, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)path;
    candidates(CK_F32, out);
    candidates(CK_U8, out + 1);
    candidates(CK_I64, out + 2);
    return 3;
}

const kernel_family histogram_family = {
    "histogram", FAMILY_ARGUMENTS(abi_histogram), lines_name, lines_configure, check, samples};

const op_runner histogram_runner = {general, run, .revisited = 1u << CK_HISTOGRAM_EDGES};
