/* Scans, and what the same kernel gives for each run of equal keys: a total, or a length. */
#include "daemon/backend/hip/ops/lines.h"
#include "proto/error.h"
#include "proto/number.h"

#include <sys/param.h>

#define MARK_THREADS 256

typedef struct scan_form {
    int fold, x, result; /* x is 0 for lengths */
    int heads, key_type;
    bool totals_runs;
} scan_form;

static scan_form form_of(const ir_op *op, const ck_type types[IR_MAX_OPERANDS])
{
    if (op->kind == CK_OP_UNIQUE)
        return (scan_form){CK_FOLD_SUM, 0, CK_I64, ABI_HEADS_BY_KEY, types[0], true};
    if (op->kind == CK_OP_REDUCE_BY_KEY)
        return (scan_form){(int)op->with.reduce.fold, types[CK_REDUCE_X],    op->type,
                           ABI_HEADS_BY_KEY,          types[CK_REDUCE_KEYS], true};
    const int heads = types[CK_SCAN_KEYS]      ? ABI_HEADS_BY_KEY
                      : types[CK_SCAN_OFFSETS] ? ABI_HEADS_BY_FLAG
                                               : ABI_NO_HEADS;
    return (scan_form){(int)op->with.scan.fold, types[CK_SCAN_X], op->type, heads,
                       types[CK_SCAN_KEYS] ? (int)types[CK_SCAN_KEYS] : CK_BOOL};
}

/* All give the same bits, so those of floats have one size of tile. The first is the general one.
 */
static size_t candidates(scan_form form, kernel_spec out[STAGE_MAX_CANDIDATES])
{
    const size_t widest = MAX(ck_type_size((ck_type)form.x), ck_type_size((ck_type)form.result));
    const int run = widest <= 2 && form.heads == ABI_NO_HEADS ? 8 : 4;
    const int rounds = form.heads != ABI_NO_HEADS ? 2 : widest == 4 ? 8 : 4;
    const kernel_spec spec = {
        SPEC_SCAN, .type = form.x, .b_type = form.result,
        .detail = {form.fold, form.heads, form.key_type, form.totals_runs, run}};
    const lines_block blocks[] = {
        {256, rounds}, {512, rounds / 2}, {512, rounds}, {256, rounds / 2}};
    const size_t count = number_is_float((ck_type)form.result) ? 2 : CK_COUNTOF(blocks);
    for (size_t i = 0; i < count; i++) {
        out[i] = lines_with_block(spec, blocks[i]);
        out[i].lds_bytes = lines_sweep_bytes(blocks[i].threads / 32 * blocks[i].rounds);
    }
    return count;
}

static kernel_spec general_spec(scan_form form)
{
    kernel_spec all[STAGE_MAX_CANDIDATES];
    candidates(form, all);
    return all[0];
}

static kernel_spec mark_spec(void)
{
    const kernel_spec spec = {SPEC_MARK, .lds_bytes = ABI_CHUNK_BYTES, .detail[LINES_RUN] = 1};
    return lines_with_block(spec, (lines_block){MARK_THREADS, 1});
}

size_t scan_general(const target *path, const ir_op *op, const ck_type types[IR_MAX_OPERANDS],
                    kernel_spec out[FAMILY_MAX_GENERAL])
{
    (void)path;
    const scan_form form = form_of(op, types);
    out[0] = general_spec(form);
    out[1] = mark_spec();
    return form.heads == ABI_HEADS_BY_FLAG ? 2 : 1;
}

static ck_status choose(stage *on, const step *work, const kernel **out, ck_error *err)
{
    ck_type types[IR_MAX_OPERANDS] = {0};
    step_operand_types(work, types);
    kernel_spec all[STAGE_MAX_CANDIDATES];
    return stage_tuned(on, work, all, candidates(form_of(work->op, types), all), out, err);
}

static ck_status mark(stage *on, const view *offsets, int64_t length, abi_lines *flags,
                      ck_error *err)
{
    const kernel_spec spec = mark_spec();
    const kernel *code = NULL;
    const uint64_t bytes = roundup((uint64_t)length, ABI_CHUNK_BYTES);
    uint64_t address = 0;
    CK_TRY(stage_general(on, &spec, &code, err));
    CK_TRY(stage_scratch(on, bytes, &address, err));
    CK_TRY(stage_zero(on, address, bytes, err));
    *flags = (abi_lines){address, 1};
    const abi_mark args = {lines_of_list(offsets),
                           address,
                           offsets->shape[0],
                           length,
                           offsets->type,
                           (unsigned)MIN(offsets->shape[0] / MARK_THREADS + 1, LINES_MOST_BLOCKS)};
    return stage_launch(on, code, args.blocks, &args, err);
}

/* How many lanes walk each line, or 0 if blocks had better sweep them. */
static unsigned lanes_along(const stage *on, const kernel_spec *spec, const lines_pair *pair)
{
    const int64_t lines = pair->extent.lines, length = pair->extent.length;
    const int64_t room = (int64_t)on->processors * LINES_RESIDENT_THREADS;
    const int64_t runs = howmany(length, spec->detail[LINES_RUN]);
    /* With four lanes to a line, a wave still reads whole sectors of eight columns. */
    const unsigned lanes = !pair->by_columns
                               ? lines_power_for(runs, (unsigned)on->target->wave_size)
                               : lines_power_for(MIN(runs, room / lines), 4);
    const bool are_many = lines * lanes >= (pair->by_columns ? room / 16 : room);
    return runs <= lanes * (lines > on->processors ? 8 : 2) || are_many ? lanes : 0;
}

static ck_status run(stage *on, const step *work, ck_error *err)
{
    const ck_scan_attributes *with = &work->op->with.scan;
    const operand *offsets = &work->operands[CK_SCAN_OFFSETS],
                  *keys = &work->operands[CK_SCAN_KEYS];
    const kernel *code = NULL;
    lines_pair pair;
    CK_TRY(choose(on, work, &code, err));
    CK_TRY(lines_prepare(on, work->operands[CK_SCAN_X].parts, work->result.parts,
                         (lines_request){1u << with->axis}, &pair, err));
    abi_scan args = {pair.x, pair.result, .extent = pair.extent, (int)with->is_exclusive,
                     lanes_along(on, &code->spec, &pair)};
    if (keys->count)
        args.heads = lines_of_list(keys->parts);
    if (offsets->count)
        CK_TRY(mark(on, offsets->parts, pair.extent.length, &args.heads, err));
    if (args.along)
        args.sweep.blocks =
            (unsigned)MIN(howmany(pair.extent.lines, (unsigned)code->spec.threads / args.along),
                          LINES_MOST_BLOCKS);
    else
        CK_TRY(lines_plan_sweep(on, &code->spec, &pair.extent, &args.sweep, err));
    CK_TRY(stage_launch(on, code, args.sweep.blocks, &args, err));
    return lines_finish(on, &pair, err);
}

ck_status scan_total_runs(stage *on, const step *work, ck_error *err)
{
    const bool counts = work->op->kind == CK_OP_UNIQUE;
    const view *keys = work->operands[counts ? 0 : CK_REDUCE_KEYS].parts;
    const kernel *code = NULL;
    CK_TRY(choose(on, work, &code, err));
    abi_scan args = {lines_of_list(work->operands->parts),
                     lines_of_list(work->results[counts].parts),
                     lines_of_list(keys),
                     {1, 1, keys->shape[0]},
                     .firsts = lines_of_list(work->results[!counts].parts),
                     .count = work->results[2].parts->address};
    CK_TRY(lines_plan_sweep(on, &code->spec, &args.extent, &args.sweep, err));
    return stage_launch(on, code, args.sweep.blocks, &args, err);
}

static ck_status check_totals(trial *data, const kernel_spec *spec, int64_t length, ck_error *err)
{
    const int key_type = spec->detail[LINES_KEY_TYPE];
    const view keys = lines_trial_list(data, key_type, length),
               firsts = lines_trial_list(data, key_type, length),
               totals = lines_trial_list(data, spec->b_type, length),
               count = trial_tensor(data, CK_I64, 0, NULL, NULL);
    if (!spec->type) {
        const ir_op op = {CK_OP_UNIQUE, .type = keys.type, .with.unique.gives_lengths = 1};
        const step work = {&op, {{&keys, 1}}, .results = {{&firsts, 1}, {&totals, 1}, {&count, 1}}};
        return trial_compare(data, &work, scan_total_runs, 0, err);
    }
    const view x = lines_trial_list(data, spec->type, length);
    const ir_op op = {CK_OP_REDUCE_BY_KEY, .type = totals.type,
                      .with.reduce.fold = spec->detail[LINES_FOLD]};
    const step work = {
        &op, {{&x, 1}, {&keys, 1}}, .results = {{&totals, 1}, {&firsts, 1}, {&count, 1}}};
    return trial_compare(data, &work, scan_total_runs, 0, err);
}

static ck_status check_scan(trial *data, const kernel_spec *spec, const int64_t shape[2],
                            ck_error *err)
{
    const int heads = spec->detail[LINES_HEADS];
    const view x = trial_tensor(data, (ck_type)spec->type, 2, shape, NULL),
               result = trial_tensor(data, (ck_type)spec->b_type, 2, shape, NULL),
               keys = lines_trial_list(data, spec->detail[LINES_KEY_TYPE], shape[1]),
               offsets = lines_trial_list(data, CK_I32, 3);
    *(int32_t *)trial_values(data, &offsets) = (int32_t)shape[1] / 3;
    lines_trial_tame(data, &x, spec->detail[LINES_FOLD]);
    const ir_op op = {CK_OP_SCAN, .type = result.type,
                      .with.scan = {1, spec->detail[LINES_FOLD], shape[0] > 1}};
    const step work = {
        &op,
        {{&x, 1}, {&offsets, heads == ABI_HEADS_BY_FLAG}, {&keys, heads == ABI_HEADS_BY_KEY}},
        .result = {&result, 1}};
    return trial_compare(data, &work, run, 0, err);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    const int64_t length = 2 * lines_tile(&code->spec) + 37;
    if (code->spec.detail[LINES_COMPACTS])
        return check_totals(data, &code->spec, length, err);
    CK_TRY(check_scan(data, &code->spec, (int64_t[]){1, length}, err));
    return check_scan(data, &code->spec, (int64_t[]){3, 150}, err);
}

static size_t samples(const target *path, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)path;
    size_t count = candidates((scan_form){CK_FOLD_SUM, CK_F32, CK_F32, ABI_NO_HEADS, CK_BOOL}, out);
    out[count++] = general_spec((scan_form){CK_FOLD_SUM, CK_U8, CK_U64, ABI_NO_HEADS, CK_BOOL});
    out[count++] =
        general_spec((scan_form){CK_FOLD_MAX, CK_F16, CK_F16, ABI_HEADS_BY_FLAG, CK_BOOL});
    out[count++] =
        general_spec((scan_form){CK_FOLD_SUM, CK_F64, CK_F64, ABI_HEADS_BY_KEY, CK_I64, true});
    return count;
}

const kernel_family scan_family = {
    "scan", FAMILY_ARGUMENTS(abi_scan), lines_name, lines_configure, check, samples};

static ck_status check_mark(trial *data, const kernel *code, ck_error *err)
{
    (void)code;
    const kernel_spec scan =
        general_spec((scan_form){CK_FOLD_SUM, CK_I32, CK_I32, ABI_HEADS_BY_FLAG, CK_BOOL});
    return check_scan(data, &scan, (int64_t[]){1, 100}, err);
}

static size_t mark_samples(const target *path, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)path;
    *out = mark_spec();
    return 1;
}

const kernel_family mark_family = {
    "mark", FAMILY_ARGUMENTS(abi_mark), lines_name, lines_configure, check_mark, mark_samples};

const op_runner scan_runner = {scan_general, run, .revisited = 1u << CK_SCAN_KEYS};
const op_runner reduce_by_key_runner = {scan_general, scan_total_runs,
                                        .revisited = 1u << CK_REDUCE_KEYS, .scatters = true};
