#include "daemon/backend/hip/copy.h"

#include "proto/error.h"

#include <sys/param.h>

#define BLOCKS_PER_PROCESSOR 64 /* past which threads take several items */

typedef struct axis {
    int64_t length, from, to; /* strides in elements */
} axis;

typedef struct geometry {
    uint32_t rank;
    axis axes[CK_MAX_RANK]; /* the destination's fastest first */
} geometry;

static bool is_empty(const view *tensor)
{
    for (uint32_t i = 0; i < tensor->rank; i++)
        if (tensor->shape[i] == 0)
            return true;
    return false;
}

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

/* Each thread writes a run along the destination's fastest axis. With `may_reorder`, its neighbours
 * lie along the source's fastest, so that a transposition reads whole lines too. Returns the items.
 */
static int64_t describe(abi_copy_shape *args, const geometry *shape, ck_type type, bool may_reorder)
{
    const int64_t size = (int64_t)ck_type_size(type), width = ABI_CHUNK_BYTES / size;
    uint32_t lead = 0;
    for (uint32_t i = 1; may_reorder && i < shape->rank; i++)
        if (shape->axes[i].from != 0 && shape->axes[i].from < shape->axes[lead].from)
            lead = i;

    args->element_bytes = (unsigned)size;
    args->rank = shape->rank;
    args->run_axis = lead == 0 ? 0 : 1;
    args->run_length = shape->axes[0].length;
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
    if (lead != 0 && shape->rank < CK_MAX_RANK && args->run_length % (abreast * width) == 0) {
        memmove(&args->axes[1], &args->axes[0], shape->rank * sizeof args->axes[0]);
        args->axes[0] = args->axes[2];
        args->axes[0].items = abreast;
        args->axes[2].items /= abreast;
        args->axes[2].from_bytes *= abreast;
        args->axes[2].to_bytes *= abreast;
        args->run_axis = ++args->rank; /* no run is short */
    }
    return items;
}

static void add_part(queue *launches, const kernel *code, uint64_t from, uint64_t to, int64_t items,
                     uint32_t alike)
{
    abi_copy *args = &launches->args.copy;
    const int64_t most = (int64_t)launches->gpu->properties.processors * BLOCKS_PER_PROCESSOR;
    const unsigned blocks = (unsigned)MAX(MIN(howmany(items, code->spec.threads), most / alike), 1);
    queue_hold(launches, code, (args->part_count ? launches->held_blocks : 0) + blocks);
    args->parts[args->part_count++] =
        (abi_copy_part){from, to, items, args->shape_count - 1, blocks};
}

static bool strides_match(const view *one, const view *other)
{
    return one->strides[1] == other->strides[1] &&
           (other->shape[0] <= 1 || one->strides[0] == other->strides[0]);
}

/* How many pairs from the first on are matrices that one geometry describes. */
static uint32_t count_alike(const view *from, const view *to, uint32_t count)
{
    uint32_t alike = 1;
    while (alike < count && to->rank == 2 && strides_match(from, &from[alike]) &&
           strides_match(to, &to[alike]))
        alike++;
    return alike;
}

ck_status copy_launch(queue *launches, const kernel *code, const view *from, const view *to,
                      uint32_t count, bool joins, ck_error *err)
{
    abi_copy *args = &launches->args.copy;
    for (uint32_t parts; count > 0; count -= parts, from += parts, to += parts) {
        parts = 1;
        if (is_empty(to))
            continue;
        parts = count_alike(from, to, count);
        if (!joins || launches->held != code || args->shape_count == ABI_MAX_SHAPES ||
            args->part_count + parts > ABI_MAX_PARTS) {
            CK_TRY(queue_flush(launches, err));
            args->shape_count = args->part_count = 0;
        }
        joins = true;
        const geometry row = {2,
                              {{to->shape[1], from->strides[1], to->strides[1]},
                               {1, from->strides[0], to->strides[0]}}};
        const geometry shape = parts == 1 ? simplified(from, to) : row;
        const int64_t items =
            describe(&args->shapes[args->shape_count++], &shape, to->type, parts == 1);
        for (uint32_t i = 0; i < parts; i++)
            add_part(launches, code, from[i].address, to[i].address,
                     parts == 1 ? items : items * to[i].shape[0], parts);
    }
    return CK_OK;
}

void copy_nothing(queue *launches, const kernel *code)
{
    launches->args.copy.shape_count = 1;
    launches->args.copy.part_count = 0;
    add_part(launches, code, 0, 0, 0, 1);
}
