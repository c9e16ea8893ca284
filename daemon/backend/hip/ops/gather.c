/* Gather and pad. Each has one kernel, for every type. */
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

static kernel_spec spec_of(ir_kind kind)
{
    return (kernel_spec){.kind = kind == CK_OP_GATHER ? SPEC_GATHER : SPEC_PAD,
                         .threads = THREADS,
                         .lds_bytes = THREADS * (int)sizeof(abi_size),
                         .tile.resident = 1};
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

static ck_status run_pad(stage *on, const step *work, ck_error *err)
{
    abi_pad args = {.mode = (int)work->op->with.pad.mode};
    const ck_type type = work->result.parts->type;
    uint64_t element = 0;
    number_store(&element, type, 0, work->op->with.pad.value);
    for (size_t at = 0; at < sizeof args.filling; at += ck_type_size(type))
        memcpy((char *)args.filling + at, &element, ck_type_size(type));
    return launch(&(walk){.on = on, .arguments = &args, .table = &args.walk}, work,
                  &args.unit_bytes, NULL, err);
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
    fputs(spec->kind == SPEC_GATHER ? "gather_any" : "pad_any", out);
}

static void configure(const kernel_spec *spec, FILE *out)
{
    source_constant(out, "threads", spec->threads);
}

static ck_status check(trial *data, const kernel *code, ck_error *err)
{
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
    return list_general(arch, &(ir_op){.kind = CK_OP_PAD}, NULL, out);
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
