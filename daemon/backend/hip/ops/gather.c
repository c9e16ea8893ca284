/* Gather and pad. Each has one general kernel, for every type. */
#include "kernels/abi/gather.h"

#include "daemon/backend/hip/family.h"
#include "daemon/backend/hip/ops/walk.h"
#include "proto/error.h"
#include "proto/number.h"

#include <sys/param.h>

_Static_assert((int)ABI_MOVE_INDICES == LOOPS_INDICES && (int)ABI_PAD_WRAP == CK_PAD_WRAP &&
                   sizeof(loops_source) == ABI_SOURCE_VALUES * sizeof(abi_size),
               "the kernels number these as the host does");

#define THREADS 128
#define WORD_BYTES 4
#define PERIOD_MULTIPLE 32 /* bytes, so that a wave writes whole sectors */
#define LEAST_PERIOD_BYTES 512
#define LEAST_PERIODS 4
#define LEAST_PLANES_BYTES (512 << 10)
#define MOST_PLANES_BYTES (1 << 29) /* of a launch, so that the walk never cuts it */

static kernel_spec spec_of(ir_kind kind)
{
    return (kernel_spec){.kind = kind == CK_OP_GATHER ? SPEC_GATHER : SPEC_PAD,
                         .threads = THREADS,
                         .lds_bytes = THREADS * (int)sizeof(abi_size),
                         .tile.resident = 1};
}

static kernel_spec planes_spec(size_t element_bytes)
{
    return (kernel_spec){.kind = SPEC_PAD,
                         .threads = THREADS,
                         .lds_bytes = ABI_CHUNK_BYTES,
                         .tile.resident = element_bytes == 1 ? 6 : 8,
                         .detail = {(int)element_bytes}};
}

typedef struct moved_part {
    loops nest;
    uint32_t source_count;
    loops_source sources[CK_MAX_RANK];
    bool by_rows; /* no index changes along the first axis */
} moved_part;

/* False if it is empty. */
static bool find_part(moved_part *out, const step *work, uint32_t part)
{
    if (view_is_empty(&work->result.parts[part]))
        return false;
    if (work->op->kind == CK_OP_GATHER)
        out->sources[0] = loops_of_gather(&out->nest, work, part);
    else
        loops_of_pad(&out->nest, work, part, out->sources);
    out->source_count = out->nest.tensors - LOOPS_INDICES;
    out->by_rows = true;
    for (uint32_t i = LOOPS_INDICES; i < out->nest.tensors; i++)
        out->by_rows &= out->nest.axes[0].strides[i] == 0;
    return true;
}

/* The most bytes, up to a chunk, that always move together. */
static size_t widest_unit(const moved_part *part, size_t element_bytes)
{
    const loops *nest = &part->nest;
    if (!part->by_rows || !loops_is_dense(nest, LOOPS_RESULT, element_bytes) ||
        !loops_is_dense(nest, LOOPS_X, element_bytes))
        return element_bytes;
    uint64_t bits = ABI_CHUNK_BYTES | (uint64_t)nest->axes[0].length * element_bytes |
                    loops_offset_bits(nest, LOOPS_RESULT, 1) | loops_offset_bits(nest, LOOPS_X, 1);
    for (uint32_t i = 0; i < part->source_count; i++)
        bits |= (uint64_t)part->sources[i].stride;
    return bits & (0 - bits);
}

/* Fills in the walk's rank, and the two arguments, and launches. `by_rows` may be NULL. */
static ck_status launch(walk *launches, const step *work, int *unit_bytes, int *by_rows,
                        ck_error *err)
{
    const kernel_spec spec = spec_of(work->op->kind);
    CK_TRY(stage_general(launches->on, &spec, &launches->code, err));
    launches->width = ABI_MOVE_WIDTH;
    launches->items_per_cluster = THREADS;

    const size_t element_bytes = ck_type_size(work->result.parts->type);
    size_t unit = ABI_CHUNK_BYTES;
    moved_part part;
    for (uint32_t i = 0; i < work->result.count; i++) {
        if (!find_part(&part, work, i))
            continue;
        unit = MIN(unit, widest_unit(&part, element_bytes));
        launches->rank = MAX(launches->rank, part.nest.rank);
        if (by_rows)
            *by_rows &= part.by_rows;
    }
    *unit_bytes = (int)unit;

    const int64_t joined = (int64_t)(unit / element_bytes);
    for (uint32_t i = 0; i < work->result.count; i++) {
        if (!find_part(&part, work, i))
            continue;
        part.nest.axes[0].length /= joined;
        part.nest.axes[0].strides[LOOPS_RESULT] *= joined;
        part.nest.axes[0].strides[LOOPS_X] *= joined;
        if (work->op->kind == CK_OP_GATHER)
            memcpy(&part.sources[part.source_count++], &work->faults[i], sizeof(completion));
        launches->own_words =
            part.source_count * (uint32_t)(sizeof(loops_source) / sizeof(unsigned));
        CK_TRY(walk_add(launches, &part.nest, part.sources, err));
    }
    return walk_finish(launches, err);
}

static ck_status run_gather(stage *on, const step *work, ck_error *err)
{
    abi_gather args = {.index_type = (int)work->operands[1].parts->type, .by_rows = true};
    return launch(&(walk){.on = on, .arguments = &args, .table = &args.walk}, work,
                  &args.unit_bytes, &args.by_rows, err);
}

/* The planes in a period, or 0 unless this is a pad of planes, which could move only narrow units.
 */
static int64_t find_period(const moved_part *part, size_t element_bytes)
{
    const loops *nest = &part->nest;
    const loops_axis *planes = &nest->axes[nest->rank - 1];
    bool holds = nest->rank < ABI_PAD_RANK && widest_unit(part, element_bytes) <= WORD_BYTES;
    for (uint32_t i = LOOPS_FIRST_PADDED; i < nest->tensors; i++)
        holds &= planes->strides[i] == 0;
    int64_t bytes = (int64_t)element_bytes, x_span = 0;
    for (const loops_axis *axis = nest->axes; axis <= planes; bytes *= axis++->length) {
        holds &= axis->strides[LOOPS_RESULT] == bytes;
        x_span += axis < planes ? (axis->length - 1) * axis->strides[LOOPS_X] : 0;
    }
    int64_t period = 1;
    while (period * planes->strides[LOOPS_RESULT] % PERIOD_MULTIPLE ||
           period * planes->strides[LOOPS_RESULT] < LEAST_PERIOD_BYTES)
        period *= 2;
    const int64_t widest =
        MAX(MAX(planes->strides[LOOPS_RESULT], planes->strides[LOOPS_X]), x_span);
    holds &= (nest->addresses[LOOPS_RESULT] | (uint64_t)bytes) % WORD_BYTES == 0 &&
             planes->length >= LEAST_PERIODS * period &&
             widest <= MOST_PLANES_BYTES / ABI_PAD_PERIODS / period;
    return holds ? period : 0;
}

/* A *band* is the periods that one thread takes. */
static ck_status launch_planes(stage *on, const kernel *code, moved_part *part, int64_t period,
                               abi_pad *args, ck_error *err)
{
    loops *nest = &part->nest;
    loops_axis *planes = &nest->axes[nest->rank - 1], *bands = &nest->axes[nest->rank];
    args->result_period = (unsigned)(period * planes->strides[LOOPS_RESULT]);
    args->x_period = (unsigned)(period * planes->strides[LOOPS_X]);
    args->result_end =
        nest->addresses[LOOPS_RESULT] + (uint64_t)(planes->length * planes->strides[LOOPS_RESULT]);
    *bands = *planes;
    planes->length = period;
    loops_step_by(nest, nest->rank++, period * ABI_PAD_PERIODS);

    walk launches = {on,
                     code,
                     args,
                     &args->walk,
                     .rank = ABI_PAD_RANK,
                     .own_words =
                         part->source_count * (uint32_t)(sizeof(loops_source) / sizeof(unsigned)),
                     .width = 1,
                     .items_per_cluster = THREADS * WORD_BYTES / (uint32_t)code->spec.detail[0]};
    const int64_t most =
        MOST_PLANES_BYTES / MAX(bands->strides[LOOPS_RESULT], bands->strides[LOOPS_X]);
    for (int64_t left = bands->length; left > 0; left -= most) {
        bands->length = MIN(left, most);
        /* A kernel counts the bytes to the end in 32 bits. */
        const abi_address end = args->result_end;
        args->result_end = MIN(end, nest->addresses[LOOPS_RESULT] + MOST_PLANES_BYTES);
        CK_TRY(walk_add(&launches, nest, part->sources, err));
        CK_TRY(walk_finish(&launches, err));
        args->result_end = end;
        for (uint32_t i = LOOPS_RESULT; i <= LOOPS_X; i++)
            nest->addresses[i] += (uint64_t)(most * bands->strides[i]);
    }
    return CK_OK;
}

static ck_status pad_from(stage *on, const step *work, uint64_t least_planes_bytes, ck_error *err)
{
    abi_pad args = {.mode = (int)work->op->with.pad.mode};
    const ck_type type = work->result.parts->type;
    uint64_t element = 0;
    number_store(&element, type, 0, work->op->with.pad.value);
    for (size_t at = 0; at < sizeof args.filling; at += ck_type_size(type))
        memcpy((char *)args.filling + at, &element, ck_type_size(type));

    moved_part part;
    const size_t size = ck_type_size(type);
    if (work->result.count == 1 && find_part(&part, work, 0) &&
        (uint64_t)loops_elements(&part.nest) * size >= least_planes_bytes) {
        const int64_t period = find_period(&part, size);
        const kernel_spec spec = planes_spec(size);
        const kernel *code = period ? stage_specialised(on, &spec) : NULL;
        if (code)
            return launch_planes(on, code, &part, period, &args, err);
    }
    return launch(&(walk){.on = on, .arguments = &args, .table = &args.walk}, work,
                  &args.unit_bytes, NULL, err);
}

static ck_status run_pad(stage *on, const step *work, ck_error *err)
{
    return pad_from(on, work, LEAST_PLANES_BYTES, err);
}

static size_t list_general(const target *arch, const ir_op *op,
                           const ck_type types[IR_MAX_OPERANDS],
                           kernel_spec out[FAMILY_MAX_GENERAL])
{
    (void)arch, (void)types;
    out[0] = spec_of(op->kind);
    return 1;
}

static void name(const kernel_spec *spec, FILE *out)
{
    if (spec->detail[0])
        fprintf(out, "pad_planes_b%d", 8 * spec->detail[0]);
    else
        fputs(spec->kind == SPEC_GATHER ? "gather_any" : "pad_any", out);
}

static void configure(const kernel_spec *spec, FILE *out)
{
    source_constant(out, "threads", spec->threads);
    source_constant(out, "size", spec->detail[0]);
}

static ck_status run_small_planes(stage *on, const step *work, ck_error *err)
{
    return pad_from(on, work, 0, err);
}

static ck_status check_planes(trial *data, int size, ck_error *err)
{
    const ir_op op = {.kind = CK_OP_PAD,
                      .type = size == 1   ? CK_I8
                              : size == 2 ? CK_I16
                                          : CK_I32,
                      .with.pad = {.before = {0, 1}, .after = {0, 2}, .value = 7}};
    const view x = trial_tensor(data, op.type, 2, (int64_t[]){300, 10}, NULL);
    const view result = trial_tensor(data, op.type, 2, (int64_t[]){300, 13}, NULL);
    const step work = {.op = &op, .operands = {{&x, 1}}, .result = {&result, 1}};
    return trial_compare(data, &work, run_small_planes, 0, err);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
    if (code->spec.detail[0])
        return check_planes(data, code->spec.detail[0], err);
    const bool gathers = code->spec.kind == SPEC_GATHER;
    const int64_t count = 50;
    const view x = trial_tensor(data, CK_F16, 2, (int64_t[]){5, 72}, NULL);
    const view indices = trial_tensor(data, CK_I32, 1, &count, NULL);
    const view result = trial_tensor(data, CK_F16, 2, (int64_t[]){count, 72}, NULL);
    ir_op op = {.kind = gathers ? CK_OP_GATHER : CK_OP_PAD, .type = CK_F16};
    if (!gathers)
        op.with.pad = (ck_pad_attributes){.before = {20}, .after = {25}, .mode = CK_PAD_REFLECT};
    const step work = {
        .op = &op, .operands = {{&x, 1}, {&indices, gathers}}, .result = {&result, 1}};
    return trial_compare(data, &work, gathers ? run_gather : run_pad, 0, err);
}

static size_t gather_samples(const target *arch, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    return list_general(arch, &(ir_op){.kind = CK_OP_GATHER}, NULL, out);
}

static size_t pad_samples(const target *arch, kernel_spec out[FAMILY_MAX_SAMPLES])
{
    size_t count = list_general(arch, &(ir_op){.kind = CK_OP_PAD}, NULL, out);
    for (size_t size = 1; size <= WORD_BYTES; size *= 2)
        out[count++] = planes_spec(size);
    return count;
}

const kernel_family gather_family = {
    .header = "gather",
    FAMILY_ARGUMENTS(abi_gather),
    .name = name,
    .configure = configure,
    .check = check,
    .samples = gather_samples,
};

const kernel_family pad_family = {
    .header = "pad",
    FAMILY_ARGUMENTS(abi_pad),
    .name = name,
    .configure = configure,
    .check = check,
    .samples = pad_samples,
};

const op_runner gather_runner = {
    .general = list_general, .run = run_gather, .most_parts = BATCH_MAX_RUNS};
const op_runner pad_runner = {
    .general = list_general, .run = run_pad, .most_parts = BATCH_MAX_RUNS};
