#include "daemon/backend/hip/ops/walk.h"

#include "proto/error.h"

#include <sys/param.h>

_Static_assert(ABI_WALK_TENSORS == LOOPS_MAX_TENSORS, "a record holds every tensor");

#define MOST_ELEMENTS (INT64_C(1) << 30)
#define MOST_SPAN (INT64_C(1) << 31) /* bytes that a tensor's offsets cover */
#define MOST_BLOCKS (1u << 21)       /* AMD counts a grid's threads in 32 bits */
#define CUT_MULTIPLE 32              /* elements, of an axis that is longer than that */

uint32_t walk_multiplier(uint32_t divisor)
{
    const int shift = divisor > 1 ? 32 - __builtin_clz(divisor - 1) : 0;
    return (uint32_t)((((UINT64_C(1) << shift) - divisor) << 32) / divisor + 1);
}

bool walk_keeps_alignment(const loops *part)
{
    for (uint32_t i = 0; i < part->tensors; i++)
        if (part->axes[0].strides[i] >= MOST_SPAN / CK_MAX_RANK / CUT_MULTIPLE)
            return false;
    return true;
}

static int64_t span(const loops_axis *axis, uint32_t tensor)
{
    return (axis->length - 1) * axis->strides[tensor];
}

/* The axis that does most to take a tensor past MOST_SPAN, or -1. */
static int widest_axis(const loops *part)
{
    for (uint32_t tensor = 0; tensor < part->tensors; tensor++) {
        int64_t total = 0;
        uint32_t widest = 0;
        for (uint32_t i = 0; i < part->rank; i++) {
            total += span(&part->axes[i], tensor);
            widest = span(&part->axes[i], tensor) > span(&part->axes[widest], tensor) ? i : widest;
        }
        if (total > MOST_SPAN)
            return (int)widest;
    }
    return -1;
}

static int longest_axis(const loops *part)
{
    uint32_t longest = 0;
    for (uint32_t i = 1; i < part->rank; i++)
        longest = part->axes[i].length >= part->axes[longest].length ? i : longest;
    return (int)longest;
}

ck_status walk_finish(walk *self, ck_error *err)
{
    const uint32_t blocks = self->blocks;
    self->blocks = 0;
    return blocks ? stage_launch(self->on, self->code, blocks, self->arguments, err) : CK_OK;
}

static void write_record(const walk *self, const loops *part, int64_t items, unsigned *record)
{
    record[ABI_WALK_FIRST_BLOCK] = self->blocks;
    record[ABI_WALK_ITEMS] = (unsigned)items;
    record[ABI_WALK_LENGTH] = (unsigned)part->axes[0].length;
    unsigned *next = record + ABI_WALK_AXES;
    for (uint32_t i = 0; i < self->rank; i++) {
        const int64_t length = i < part->rank ? part->axes[i].length : 1;
        const unsigned counted = (unsigned)(i == 0 ? howmany(length, self->width) : length);
        *next++ = counted;
        *next++ = walk_multiplier(counted);
    }
    for (uint32_t tensor = 0; tensor < part->tensors; tensor++) {
        *next++ = (unsigned)part->addresses[tensor];
        *next++ = (unsigned)(part->addresses[tensor] >> 32);
        for (uint32_t i = 0; i < self->rank; i++)
            *next++ = i < part->rank ? (unsigned)part->axes[i].strides[tensor] : 0;
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static ck_status add_halves(walk *self, const loops *part, int axis, const void *own, ck_error *err)
{
    const int64_t length = part->axes[axis].length;
    const int64_t first = length > CUT_MULTIPLE ? roundup(length / 2, CUT_MULTIPLE) : length / 2;
    loops half = *part;
    half.axes[axis].length = first;
    CK_TRY(walk_add(self, &half, own, err));
    half.axes[axis].length = length - first;
    for (uint32_t i = 0; i < part->tensors; i++)
        half.addresses[i] += (uint64_t)(first * part->axes[axis].strides[i]);
    return walk_add(self, &half, own, err);
}

// NOLINTNEXTLINE(misc-no-recursion)
ck_status walk_add(walk *self, const loops *part, const void *own, ck_error *err)
{
    const int64_t elements = loops_elements(part), row = part->axes[0].length;
    const int64_t items = elements / row * howmany(row, self->width);
    const int64_t blocks =
        howmany(items, self->items_per_cluster) * MAX(self->code->spec.cluster, 1);
    const int cut =
        elements > MOST_ELEMENTS || blocks > MOST_BLOCKS ? longest_axis(part) : widest_axis(part);
    if (cut >= 0)
        return add_halves(self, part, cut, own, err);

    abi_walk *table = self->table;
    const unsigned shared = ABI_WALK_TENSOR(self->rank, part->tensors),
                   words = shared + self->own_words;
    if (self->blocks &&
        (table->parts == ABI_MAX_PARTS || (table->parts + 1) * words > ABI_WALK_WORDS ||
         self->blocks + blocks > MOST_BLOCKS))
        CK_TRY(walk_finish(self, err));
    table->parts = self->blocks ? table->parts : 0;
    table->rank = self->rank;
    table->tensors = part->tensors;
    table->record_words = words;
    unsigned *record = table->records + (size_t)table->parts * words;
    write_record(self, part, items, record);
    if (self->own_words)
        memcpy(record + shared, own, self->own_words * sizeof *record);
    table->first_blocks[table->parts++] = self->blocks;
    self->blocks += (uint32_t)blocks;
    return CK_OK;
}
