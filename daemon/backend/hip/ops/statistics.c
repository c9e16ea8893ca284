/* Softmax and the norms of any rows: a kernel finds their statistics, and a map applies them. */
#include "daemon/backend/hip/ops/rows.h"
#include "proto/error.h"

#include <sys/param.h>

#define THREADS 128
#define MOST_BLOCKS (1 << 20)
/* Pieces depend on a row alone, so that its bits do not depend on what shares its batch. */
#define PIECE_PER_LANE 64
#define LONGEST_FOR_THREAD 32 /* of rows that lie along memory */

kernel_spec statistics_spec(bool is_wide)
{
    return (kernel_spec){.kind = SPEC_STATISTICS,
                         .threads = THREADS,
                         .lds_bytes = ABI_CHUNK_BYTES,
                         .type = is_wide ? CK_F64 : CK_F32,
                         .tile.resident = 1};
}

static int64_t stride_of(const rows *problem, const loops_axis *axis, int tensor)
{
    return axis->strides[tensor] / (int64_t)MAX(ck_type_size(problem->tensors[tensor].type), 1);
}

static int64_t describe(abi_rows_loops *out, const rows *problem, bool along)
{
    loops nest;
    rows_loops(problem, along, ROWS_CENTRE + 1, &nest);
    out->rank = nest.rank;
    for (uint32_t i = 0; i < nest.rank; i++) {
        out->axes[i].length = nest.axes[i].length;
        out->axes[i].x = stride_of(problem, &nest.axes[i], ROWS_X);
        out->axes[i].residual = stride_of(problem, &nest.axes[i], ROWS_RESIDUAL);
        out->axes[i].centre = stride_of(problem, &nest.axes[i], ROWS_CENTRE);
    }
    return loops_elements(&nest);
}

static ck_status launch(stage *on, const kernel *code, const abi_statistics *args, int64_t tasks,
                        ck_error *err)
{
    const int64_t each = args->by_waves ? THREADS / on->target->wave_size : THREADS;
    return stage_launch(on, code, (uint32_t)MIN(howmany(tasks, each), MOST_BLOCKS), args, err);
}

static ck_status find_statistics(stage *on, rows *problem, ck_error *err)
{
    uint64_t address = 0;
    CK_TRY(stage_scratch(on, rows_statistics_bytes(problem), &address, err));
    rows_place_statistics(problem, address);
    const view *tensors = problem->tensors;
    const ck_type type = tensors[ROWS_CENTRE].type;
    const kernel_spec spec = statistics_spec(type == CK_F64);
    const kernel *code = NULL;
    CK_TRY(stage_general(on, &spec, &code, err));

    abi_statistics args = {.kind = (int)problem->kind,
                           .x_type = (int)tensors[ROWS_X].type,
                           .residual_type = (int)tensors[ROWS_RESIDUAL].type,
                           .x = tensors[ROWS_X].address,
                           .residual = tensors[ROWS_RESIDUAL].address,
                           .centres = tensors[ROWS_CENTRE].address,
                           .factors = tensors[ROWS_FACTOR].address,
                           .epsilon = problem->epsilon};
    rows read = *problem; /* so that no other tensor keeps axes from merging */
    read.tensors[ROWS_RESULT] = read.tensors[ROWS_SCALE] = read.tensors[ROWS_BIAS] =
        read.tensors[ROWS_SUM] = (view){0};
    args.rows = describe(&args.across, &read, false);
    args.length = describe(&args.along, &read, true);
    args.by_waves = args.length > LONGEST_FOR_THREAD && args.along.axes[0].x == 1;
    args.piece_length = (int64_t)PIECE_PER_LANE * (args.by_waves ? on->target->wave_size : 1);
    args.pieces = howmany(args.length, args.piece_length);
    if (args.pieces == 1)
        return launch(on, code, &args, args.rows, err);

    const int64_t tasks = args.rows * args.pieces;
    CK_TRY(stage_scratch(on, (uint64_t)tasks * ABI_SUMMARY_VALUES * ck_type_size(type), &address,
                         err));
    args.summaries = address;
    CK_TRY(launch(on, code, &args, tasks, err));
    args.merges = true;
    args.by_waves = args.pieces > LONGEST_FOR_THREAD / 4;
    return launch(on, code, &args, args.rows, err);
}

static ck_status run_map(void *on, const step *map, ck_error *err)
{
    return stage_step(on, map, err);
}

ck_status statistics_run(stage *on, const step *work, ck_error *err)
{
    rows problem;
    rows_of(&problem, work, 0);
    if (problem.kind != ROWS_GIVEN)
        CK_TRY(find_statistics(on, &problem, err));
    return rows_finish(&problem, run_map, on, err);
}

static void name(const kernel_spec *spec, FILE *out)
{
    fprintf(out, "row_statistics_%s", ck_type_name(spec->type));
}

static void configure(const kernel_spec *spec, FILE *out)
{
    source_constant(out, "threads", spec->threads);
    source_type(out, "value", spec->type);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    const int64_t shape[] = {2, 150};
    const view x = trial_tensor(data, code->spec.type, 2, shape, NULL);
    const view result = trial_tensor(data, code->spec.type, 2, shape, NULL);
    const ir_op op = {
        .kind = CK_OP_NORM, .type = x.type, .with.norm = {.axis = 1, .epsilon = 0.25}};
    const step work = {.op = &op, .operands = {{&x, 1}}, .result = {&result, 1}};
    return trial_compare(data, &work, statistics_run, 1e-5, err);
}

static size_t samples(const target *arch, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    (void)arch;
    out[0] = statistics_spec(false);
    out[1] = statistics_spec(true);
    return 2;
}

const kernel_family statistics_family = {
    .header = "statistics",
    FAMILY_ARGUMENTS(abi_statistics),
    .name = name,
    .configure = configure,
    .check = check,
    .samples = samples,
};
