#include "daemon/backend/hip/copy.h"

#include "daemon/backend/hip/family.h"
#include "daemon/backend/hip/ops/map.h"
#include "daemon/backend/hip/ops/transpose.h"
#include "proto/error.h"

#include <sys/param.h>

#define BLOCKS_PER_PROCESSOR 64 /* past which threads take several items */
#define LEAST_MAPPED_BYTES (4 << 20)

typedef struct axis {
    int64_t length, from, to; /* strides in elements */
} axis;

typedef struct geometry {
    uint32_t rank;
    axis axes[CK_MAX_RANK]; /* the destination's fastest first */
} geometry;

/* Sorts the axes, drops those of one element, and merges those that are contiguous on both sides.
 */
static geometry simplified(const view *from, const view *to)
{
    geometry sorted = {0};
    for (uint32_t i = 0; i < to->rank; i++) {
        if (to->shape[i] == 1)
            continue;
        uint32_t at = sorted.rank++;
        for (; at > 0 && sorted.axes[at - 1].to > to->strides[i]; at--)
            sorted.axes[at] = sorted.axes[at - 1];
        sorted.axes[at] = (axis){to->shape[i], from->strides[i], to->strides[i]};
    }
    geometry merged = {1, {sorted.rank ? sorted.axes[0] : (axis){1, 1, 1}}};
    for (uint32_t i = 1; i < sorted.rank; i++) {
        axis *last = &merged.axes[merged.rank - 1];
        const axis *next = &sorted.axes[i];
        if (next->from == last->from * last->length && next->to == last->to * last->length)
            last->length *= next->length;
        else
            merged.axes[merged.rank++] = *next;
    }
    return merged;
}

/* The source's fastest. */
static uint32_t lead_axis(const geometry *shape)
{
    uint32_t lead = 0;
    for (uint32_t i = 1; i < shape->rank; i++)
        if (shape->axes[i].from != 0 && shape->axes[i].from < shape->axes[lead].from)
            lead = i;
    return lead;
}

/* Each thread writes a run along the destination's fastest axis. Its neighbours
 * lie along the source's fastest, so that a transposition reads whole lines too. Returns the items.
 */
static int64_t describe(abi_copy_shape *args, const geometry *shape, ck_type type)
{
    const int64_t size = (int64_t)ck_type_size(type), width = ABI_CHUNK_BYTES / size;
    const uint32_t lead = lead_axis(shape);

    args->element_bytes = (unsigned)size;
    args->rank = shape->rank;
    args->run_axis = lead == 0 ? 0 : 1;

    args->from_element = shape->axes[0].from * size;
    args->to_element = shape->axes[0].to * size;
    int64_t items = 1;
    for (uint32_t i = 0; i < shape->rank; i++) {
        const uint32_t source = i == 0 ? lead : i <= lead ? i - 1 : i;
        const axis *along = &shape->axes[source];
        const int64_t each = source == 0 ? width : 1;
        args->axes[i].items = howmany(along->length, each);
        args->axes[i].from_bytes = along->from * each * size;
        args->axes[i].to_bytes = along->to * each * size;
        items *= args->axes[i].items;
    }
    /* A few runs side by side come before all that, so that the writes fill whole lines. */
    const int64_t abreast = size >= 4 ? 8 : 4;
    if (lead != 0 && shape->rank < CK_MAX_RANK && shape->axes[0].length % (abreast * width) == 0) {
        memmove(&args->axes[1], &args->axes[0], shape->rank * sizeof args->axes[0]);
        args->axes[0] = args->axes[2];
        args->axes[0].items = abreast;
        args->axes[2].items /= abreast;
        args->axes[2].from_bytes *= abreast;
        args->axes[2].to_bytes *= abreast;
        args->run_axis = ++args->rank; /* no run is short */
    }
    args->axes[args->rank - 1].items = 0; /* unused, so that parts of any length share the shape */
    return items;
}

static void add_part(queue *launches, const kernel *code, abi_copy_part part, uint32_t company)
{
    abi_copy *args = &launches->args.copy;
    const int64_t most = (int64_t)launches->gpu->properties.processors * BLOCKS_PER_PROCESSOR;
    part.blocks = (unsigned)MAX(MIN(howmany(part.items, code->spec.threads), most / company), 1);
    queue_hold(launches, code, (args->part_count ? launches->held_blocks : 0) + part.blocks);
    args->parts[args->part_count++] = part;
}

ck_status copy_launch(queue *launches, const kernel *code, const view *from, const view *to,
                      uint32_t count, bool joins, ck_error *err)
{
    abi_copy *args = &launches->args.copy;
    for (uint32_t i = 0; i < count; i++) {
        if (view_is_empty(&to[i]))
            continue;
        const geometry axes = simplified(&from[i], &to[i]);
        abi_copy_shape shape;
        memset(&shape, 0, sizeof shape);
        abi_copy_part part = {from[i].address, to[i].address, describe(&shape, &axes, to[i].type),
                              axes.axes[0].length};
        joins &= launches->held == code && args->part_count < ABI_MAX_PARTS;
        while (joins && part.shape < args->shape_count &&
               // NOLINTNEXTLINE(*-memory-comparison,cert-exp42-c,cert-flp37-c): padded with zeros
               memcmp(&args->shapes[part.shape], &shape, sizeof shape) != 0)
            part.shape++;
        if (!joins || part.shape == ABI_MAX_SHAPES) {
            CK_TRY(queue_flush(launches, err));
            args->shape_count = args->part_count = part.shape = 0;
        }
        if (part.shape == args->shape_count)
            memcpy(&args->shapes[args->shape_count++], &shape, sizeof shape);
        add_part(launches, code, part, count);
        joins = true;
    }
    return CK_OK;
}

ck_status copy_zeros(queue *launches, const kernel *code, uint64_t address, uint64_t bytes,
                     ck_error *err)
{
    const view to = {address, RESIDES_DEVICE, CK_F64, 2, {(int64_t)bytes / ABI_CHUNK_BYTES, 2},
                     {2, 1}};
    view from = to;
    from.address = queue_zeros(launches);
    from.strides[0] = 0;
    return copy_launch(launches, code, &from, &to, 1, false, err);
}

void copy_nothing(queue *launches, const kernel *code)
{
    launches->args.copy.shape_count = 1;
    launches->args.copy.part_count = 0;
    add_part(launches, code, (abi_copy_part){0}, 1);
}

/* A map's kernel finds a row faster, since it knows the rank and never divides. */
static bool is_worth_mapping(const view *from, const view *to)
{
    return from->residence != RESIDES_HOST && to->residence != RESIDES_HOST &&
           view_bytes(to) >= LEAST_MAPPED_BYTES && simplified(from, to).rank > 1;
}

static ck_status launch_fastest(stage *on, const view *from, const view *to, uint32_t count,
                                ck_error *err)
{
    bool done = false;
    if (count == 1 && is_worth_mapping(from, to))
        CK_TRY(map_copy(on, *from, *to, &done, err));
    if (done)
        return CK_OK;
    const kernel *tiled = transpose_kernel(on, from, to, count);
    return tiled ? transpose_launch(on, tiled, from, to, count, err)
                 : copy_launch(on->queue, on->copy, from, to, count, false, err);
}

ck_status copy_views(stage *on, const view *from, const view *to, uint32_t count, ck_error *err)
{
    const char *const before = on->kernel; /* which says more than a copy's name */
    CK_TRY(launch_fastest(on, from, to, count, err));
    on->kernel = before ? before : on->kernel;
    return CK_OK;
}

/* The bus is fast only for whole lines, so each far side crosses it as it lies. */
static ck_status transpose_on_device(stage *on, const view *from, const view *to, ck_error *err)
{
    const view source = stage_nearer(on, from), turned = stage_nearer(on, to);
    if (source.residence != from->residence) {
        const view pair[] = {view_distinct(from), view_distinct(&source)};
        CK_TRY(stage_copy(on, &pair[0], &pair[1], err));
    }
    CK_TRY(stage_copy(on, &source, &turned, err));
    return turned.residence == to->residence ? CK_OK : stage_copy(on, &turned, to, err);
}

static bool transposes_far(const view *from, const view *to)
{
    if (!stage_is_far(from) && !stage_is_far(to))
        return false;
    const geometry shape = simplified(from, to);
    return lead_axis(&shape) != 0;
}

static ck_status run(stage *on, const step *work, ck_error *err)
{
    const operand *from = &work->operands[IR_COPY_FROM];
    if (work->result.count == 1 && transposes_far(from->parts, work->result.parts))
        return transpose_on_device(on, from->parts, work->result.parts, err);
    view sources[BATCH_MAX_RUNS];
    for (uint32_t i = 0; i < work->result.count; i++)
        sources[i] = *operand_part(from, i);
    return copy_views(on, sources, work->result.parts, work->result.count, err);
}

const op_runner copy_runner = {.run = run, .most_parts = BATCH_MAX_RUNS, .reaches_host = true};
