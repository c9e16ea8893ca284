/* Reductions over axes and over segments. */
#include "daemon/backend/hip/ops/lines.h"
#include "proto/error.h"
#include "proto/ir/fold.h"
#include "proto/number.h"

#include <sys/param.h>

/* The shape of a launch never follows a kernel's own rounds, so the order of a sum does not. */
#define USUAL_ROUNDS 4
#define LONE_PASSES 3 /* that one block makes in less time than several take to meet */

static kernel_spec spec_for(int fold, int x, int result, lines_block block)
{
    const int run = ABI_CHUNK_BYTES / (int)MAX(ck_type_size((ck_type)x), 2);
    const kernel_spec spec = {SPEC_REDUCE, .lds_bytes = block.threads * ABI_STATE_BYTES, .type = x,
                              .b_type = result, .detail = {[LINES_FOLD] = fold, [LINES_RUN] = run}};
    return lines_with_block(spec, block);
}

/* All give the same bits. The first is the general kernel. */
static size_t candidates(int fold, int x, int result, kernel_spec out[STAGE_MAX_CANDIDATES])
{
    static const lines_block blocks[] = {{512, USUAL_ROUNDS}, {512, 2}, {256, 4}, {1024, 4}};
    const bool is_exact =
        ir_fold_is_arg(fold) || (!number_is_float((ck_type)result) && fold != CK_FOLD_MEAN);
    size_t count = 0;
    for (const lines_block *each = blocks; each < blocks + CK_COUNTOF(blocks); each++)
        if (is_exact || each->threads == blocks->threads)
            out[count++] = spec_for(fold, x, result, *each);
    return count;
}

static ir_op rising_offsets(ck_type type)
{
    return (ir_op){CK_OP_SCAN, .type = type, .with.scan.fold = CK_FOLD_MAX};
}

static size_t general(const target *path, const ir_op *op, const ck_type types[IR_MAX_OPERANDS],
                      kernel_spec out[FAMILY_MAX_GENERAL])
{
    size_t count = 0;
    if (op->kind == CK_OP_SEGMENTED_REDUCE) {
        const ir_op scan = rising_offsets(types[CK_REDUCE_OFFSETS]);
        count = family_runner(CK_OP_SCAN)
                    ->general(path, &scan, (ck_type[IR_MAX_OPERANDS]){scan.type}, out);
    }
    kernel_spec all[STAGE_MAX_CANDIDATES];
    candidates((int)op->with.reduce.fold, types[CK_REDUCE_X], op->type, all);
    out[count] = all[0];
    return count + 1;
}

/* Shares out lines of about `length` elements. */
static void arrange(const stage *on, const kernel_spec *spec, const lines_pair *pair,
                    int64_t length, abi_reduce_part *part)
{
    const unsigned threads = (unsigned)spec->threads;
    const int64_t lines = part->extent.lines, runs = howmany(length, spec->detail[LINES_RUN]);
    const int64_t room = (int64_t)on->processors * LINES_RESIDENT_THREADS;
    /* A line gets as many threads as it keeps busy, or as would otherwise be idle. */
    const int64_t spare = MIN(runs, room / lines / 2 + 1);
    part->by_columns = pair->by_columns;
    part->along = pair->by_columns
                      ? lines_power_for(spare, threads / lines_power_for(pair->columns, 32))
                      : lines_power_for(MAX(runs / USUAL_ROUNDS / 2 + 1, spare), threads);
    const int64_t groups = howmany(lines, threads / part->along);
    const int64_t passes = howmany(runs, (int64_t)part->along * USUAL_ROUNDS);
    part->pieces =
        passes <= LONE_PASSES ? 1 : (unsigned)MAX(MIN(2 * passes, room / threads / groups), 1);
    part->blocks = (unsigned)MIN(groups * part->pieces, LINES_MOST_BLOCKS / ABI_REDUCE_PARTS);
}

static ck_status add_part(stage *on, const kernel_spec *spec, const lines_pair *pair,
                          int64_t length, uint64_t *counters, abi_reduce_part *part, ck_error *err)
{
    part->x = pair->x;
    part->result = pair->result;
    part->extent = pair->extent;
    arrange(on, spec, pair, length, part);
    if (part->pieces == 1)
        return CK_OK;
    part->arrivals = *counters;
    *counters += part->blocks / part->pieces * sizeof(uint32_t);
    uint64_t partials = 0;
    CK_TRY(stage_scratch(
        on, (uint64_t)part->blocks * (unsigned)spec->threads / part->along * ABI_STATE_BYTES,
        &partials, err));
    part->partials = partials;
    return CK_OK;
}

static ck_status choose(stage *on, const step *work, const kernel **out, ck_error *err)
{
    kernel_spec all[STAGE_MAX_CANDIDATES];
    const size_t count = candidates((int)work->op->with.reduce.fold, work->operands->parts->type,
                                    work->result.parts->type, all);
    /* The tuner's random offsets would say nothing about real segments. */
    return stage_tuned(on, work, all, work->op->kind == CK_OP_REDUCE ? count : 1, out, err);
}

static view with_folded_axes(const view *result, uint32_t rank, const ck_reduce_attributes *with)
{
    view full = *result;
    full.rank = rank;
    for (uint32_t i = 0, own = 0; i < rank && !with->keeps_axes; i++) {
        const bool folded = with->axes >> i & 1;
        full.shape[i] = folded ? 1 : result->shape[own];
        full.strides[i] = folded ? 0 : result->strides[own++];
    }
    return full;
}

static ck_status run(stage *on, const step *work, ck_error *err)
{
    const ck_reduce_attributes *with = &work->op->with.reduce;
    const lines_request request = {(uint32_t)with->axes, ir_fold_is_arg(with->fold)};
    const kernel *code = NULL;
    CK_TRY(choose(on, work, &code, err));
    abi_reduce args = {0};
    lines_pair pairs[ABI_REDUCE_PARTS];
    uint64_t counters = stage_counters(on);
    uint32_t count = 0, blocks = 0;
    for (uint32_t i = 0; i < work->result.count; i++) {
        const view *x = operand_part(&work->operands[CK_REDUCE_X], i);
        const view result = with_folded_axes(&work->result.parts[i], x->rank, with);
        if (view_is_empty(&result))
            continue;
        lines_pair *pair = &pairs[count];
        CK_TRY(lines_prepare(on, x, &result, request, pair, err));
        CK_TRY(add_part(on, &code->spec, pair, pair->extent.length, &counters, &args.parts[count],
                        err));
        blocks += args.parts[count++].blocks;
    }
    CK_TRY(stage_launch(on, code, blocks, &args, err));
    for (uint32_t i = 0; i < count; i++)
        CK_TRY(lines_finish(on, &pairs[i], err));
    return CK_OK;
}

/* Offsets that rise and fall would have every segment read all of x, so each is first raised to the
 * greatest before it. */
static ck_status raise_offsets(stage *on, const view *offsets, view *out, ck_error *err)
{
    const ir_op scan = rising_offsets(offsets->type);
    CK_TRY(stage_scratch_like(on, offsets, out, err));
    return stage_step(on, &(step){&scan, {{offsets, 1}}, .result = {out, 1}}, err);
}

static ck_status run_segmented(stage *on, const step *work, ck_error *err)
{
    const kernel *code = NULL;
    view offsets;
    lines_pair pair;
    CK_TRY(choose(on, work, &code, err));
    CK_TRY(raise_offsets(on, work->operands[CK_REDUCE_OFFSETS].parts, &offsets, err));
    CK_TRY(lines_prepare(on, work->operands[CK_REDUCE_X].parts, work->result.parts,
                         (lines_request){1, .has_no_inner = true}, &pair, err));

    /* The columns become the inner index, and the segments the outer. */
    const int64_t segments = work->result.parts->shape[0];
    const view *written = pair.real.type ? &pair.stand_in : work->result.parts;
    pair.x = (abi_lines){pair.x.address, pair.x.stride, 0, pair.x.outer_stride};
    pair.result = (abi_lines){written->address, 0, written->strides[0], pair.result.outer_stride};
    pair.extent = (abi_extent){segments * pair.extent.lines, pair.extent.lines, pair.extent.length};

    abi_reduce args = {offsets.type, {{.offsets = offsets.address}}};
    uint64_t counters = stage_counters(on);
    CK_TRY(add_part(on, &code->spec, &pair, howmany(pair.extent.length, segments), &counters,
                    args.parts, err));
    CK_TRY(stage_launch(on, code, args.parts->blocks, &args, err));
    return lines_finish(on, &pair, err);
}

/* A few long rows, which blocks share, and then the many short columns. */
static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    const kernel_spec *spec = &code->spec;
    const int64_t shapes[][2] = {
        {1, LONE_PASSES * spec->threads * USUAL_ROUNDS * spec->detail[LINES_RUN] + 37}, {9, 70}};
    for (uint32_t i = 0; i < CK_COUNTOF(shapes); i++) {
        const ir_op op = {CK_OP_REDUCE, .type = (ck_type)spec->b_type,
                          .with.reduce = {spec->detail[LINES_FOLD], 2 >> i}};
        const view x = trial_tensor(data, (ck_type)spec->type, 2, shapes[i], NULL);
        const view result = lines_trial_list(data, spec->b_type, shapes[i][i]);
        lines_trial_tame(data, &x, spec->detail[LINES_FOLD]);
        CK_TRY(trial_compare(data, &(step){&op, {{&x, 1}}, .result = {&result, 1}}, run,
                             op.with.reduce.fold == CK_FOLD_MEAN ? 1e-6 : 0, err));
    }
    return CK_OK;
}

static size_t samples(const target *path, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)path;
    size_t count = candidates(CK_FOLD_SUM, CK_F32, CK_F32, out);
    out[count++] = spec_for(CK_FOLD_ARG_MAX, CK_BF16, CK_I64, (lines_block){512, USUAL_ROUNDS});
    out[count++] = spec_for(CK_FOLD_MEAN, CK_I64, CK_F64, (lines_block){512, USUAL_ROUNDS});
    return count;
}

const kernel_family reduce_family = {
    "reduce", FAMILY_ARGUMENTS(abi_reduce), lines_name, lines_configure, check, samples};

const op_runner reduce_runner = {general, run, ABI_REDUCE_PARTS};
const op_runner segmented_reduce_runner = {general, run_segmented};
