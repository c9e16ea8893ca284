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
static int64_t describe(abi_copy *args, const geometry *shape, ck_type type, bool may_reorder)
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
    return items;
}

static void hold(queue *launches, const kernel *code, uint32_t parts)
{
    abi_copy *args = &launches->args.copy;
    int64_t items = 1;
    for (uint32_t i = 0; i < parts; i++)
        items = MAX(items, args->parts[i].items);
    const int64_t most = (int64_t)launches->gpu->properties.processors * BLOCKS_PER_PROCESSOR;
    args->blocks_per_part = (unsigned)MIN(howmany(items, code->spec.threads), howmany(most, parts));
    queue_hold(launches, code, args->blocks_per_part * parts);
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
                      uint32_t count, ck_error *err)
{
    abi_copy *args = &launches->args.copy;
    for (uint32_t parts; count > 0; count -= parts, from += parts, to += parts) {
        parts = 1;
        if (is_empty(to))
            continue;
        CK_TRY(queue_flush(launches, err));
        parts = count_alike(from, to, count);
        if (parts == 1) {
            const geometry shape = simplified(from, to);
            args->parts[0].items = describe(args, &shape, to->type, true);
        } else {
            const geometry row = {2,
                                  {{to->shape[1], from->strides[1], to->strides[1]},
                                   {1, from->strides[0], to->strides[0]}}};
            const int64_t row_items = describe(args, &row, to->type, false);
            for (uint32_t i = 0; i < parts; i++)
                args->parts[i].items = row_items * to[i].shape[0];
        }
        for (uint32_t i = 0; i < parts; i++) {
            args->parts[i].from = from[i].address;
            args->parts[i].to = to[i].address;
        }
        hold(launches, code, parts);
    }
    return CK_OK;
}

void copy_nothing(queue *launches, const kernel *code)
{
    launches->args.copy.element_bytes = 1;
    launches->args.copy.parts[0].items = 0;
    hold(launches, code, 1);
}
