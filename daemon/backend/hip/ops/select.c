/* Selection, by flags or of the first of each run. */
#include "daemon/backend/hip/ops/lines.h"
#include "proto/error.h"

#include <sys/param.h>

static bool gives_lengths(const ir_op *op)
{
    return op->kind == CK_OP_UNIQUE && op->with.unique.gives_lengths;
}

/* The first is the general kernel. */
static size_t candidates(const ir_op *op, ck_type x, kernel_spec out[STAGE_MAX_CANDIDATES])
{
    const bool by_flag = op->kind == CK_OP_SELECT;
    const int size = (int)ck_type_size(x), run = size <= 2 ? 8 : 4, rounds = size == 4 ? 8 : 4;
    const kernel_spec spec = {
        SPEC_SELECT, .type = x,
        .detail = {[LINES_HEADS] = by_flag ? ABI_HEADS_BY_FLAG : ABI_HEADS_BY_KEY,
                   [LINES_KEY_TYPE] = by_flag ? CK_BOOL : (int)x,
                   [LINES_COMPACTS] = !by_flag || !op->with.select.partitions,
                   [LINES_RUN] = run}};
    const lines_block blocks[] = {{256, rounds}, {512, rounds / 2}, {256, rounds / 4}};
    for (size_t i = 0; i < CK_COUNTOF(blocks); i++) {
        out[i] = lines_with_block(spec, blocks[i]);
        out[i].lds_bytes =
            lines_sweep_bytes(blocks[i].threads / 32) + (int)lines_tile(&out[i]) * size;
    }
    return CK_COUNTOF(blocks);
}

static size_t general(const target *path, const ir_op *op, const ck_type types[IR_MAX_OPERANDS],
                      kernel_spec out[FAMILY_MAX_GENERAL])
{
    if (gives_lengths(op))
        return scan_general(path, op, types, out);
    _Static_assert(FAMILY_MAX_GENERAL >= STAGE_MAX_CANDIDATES, "room for them all");
    candidates(op, types[CK_SELECT_X], out);
    return 1;
}

static ck_status run(stage *on, const step *work, ck_error *err)
{
    if (gives_lengths(work->op))
        return scan_total_runs(on, work, err);
    const view *x = work->operands[CK_SELECT_X].parts, *result = work->result.parts;
    const operand *flags = &work->operands[CK_SELECT_FLAGS];
    kernel_spec all[STAGE_MAX_CANDIDATES];
    const kernel *code = NULL;
    CK_TRY(stage_tuned(on, work, all, candidates(work->op, x->type, all), &code, err));

    view dense = *result;
    const bool is_strided = result->shape[0] > 1 && result->strides[0] != 1;
    if (is_strided)
        CK_TRY(stage_scratch_like(on, result, &dense, err));
    abi_select args = {lines_of_list(x), lines_of_list(flags->count ? flags->parts : x),
                       dense.address, work->results[1].parts->address, x->shape[0]};
    CK_TRY(lines_plan_sweep(on, &code->spec, &(abi_extent){1, 1, args.length}, &args.sweep, err));
    CK_TRY(stage_launch(on, code, args.sweep.blocks, &args, err));
    return is_strided ? stage_copy(on, &dense, result, err) : CK_OK;
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    const kernel_spec *spec = &code->spec;
    const bool by_flag = spec->detail[LINES_HEADS] == ABI_HEADS_BY_FLAG;
    const int64_t length = 2 * lines_tile(spec) + 37;
    const view x = lines_trial_list(data, spec->type, length),
               flags = lines_trial_list(data, CK_BOOL, length),
               result = lines_trial_list(data, spec->type, length),
               count = trial_tensor(data, CK_I64, 0, NULL, NULL);
    const ir_op op = {by_flag ? CK_OP_SELECT : CK_OP_UNIQUE, .type = x.type,
                      .with.select.partitions = !spec->detail[LINES_COMPACTS]};
    const step work = {&op, {{&x, 1}, {&flags, by_flag}}, .results = {{&result, 1}, {&count, 1}}};
    return trial_compare(data, &work, run, 0, err);
}

static size_t samples(const target *path, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)path;
    candidates(&(ir_op){CK_OP_SELECT}, CK_F32, out);
    candidates(&(ir_op){CK_OP_SELECT, .with.select.partitions = 1}, CK_U8, out + 1);
    candidates(&(ir_op){CK_OP_UNIQUE}, CK_I64, out + 2);
    return 3;
}

const kernel_family select_family = {
    "select", FAMILY_ARGUMENTS(abi_select), lines_name, lines_configure, check, samples};

const op_runner select_runner = {general, run};
const op_runner unique_runner = {general, run, .revisited = 1, .scatters = true};
