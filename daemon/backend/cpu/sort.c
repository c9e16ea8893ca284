/* Sort, top-k and nth element: each sorts a row's codes, and then moves a stretch of the row. */
#include "daemon/backend/cpu/order.h"
#include "daemon/fail.h"
#include "proto/ir/order.h"
#include "proto/number.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#define KEY_COST 16 /* in multiply-adds */

enum { DIGITS = 256, FEW = 64 };

typedef struct entry {
    uint64_t code;
    int64_t index;
} entry;

typedef struct row_sort {
    const view *keys, *values, *offsets;     /* all but the first may be NULL */
    const view *sorted_keys, *sorted_values; /* the latter takes indices if there are no values */
    int64_t axis, first;
    int64_t wanted,
        room; /* how many of a row's first keys matter, and how many are listed at most */
    ck_key_order order;
    int64_t begin_bit, dropped_bits; /* the latter from the top of 64 */
    atomic_bool lacked_memory;
} row_sort;

static void sort_few(entry *entries, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const entry moved = entries[i];
        size_t at = i;
        for (; at > 0 && entries[at - 1].code > moved.code; at--)
            entries[at] = entries[at - 1];
        entries[at] = moved;
    }
}

/* Stably. */
static void sort_entries(entry *entries, entry *spare, size_t count)
{
    if (count <= FEW) {
        sort_few(entries, count);
        return;
    }
    uint64_t varying = 0;
    for (size_t i = 0; i < count; i++)
        varying |= entries[i].code ^ entries[0].code;
    entry *from = entries, *to = spare;
    for (int shift = 0; shift < 64; shift += 8) {
        if ((varying >> shift) % DIGITS == 0)
            continue;
        size_t next[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            next[(from[i].code >> shift) % DIGITS + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            next[digit] += next[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[next[(from[i].code >> shift) % DIGITS]++] = from[i];
        entry *emptied = from;
        from = to;
        to = emptied;
    }
    if (from != entries)
        memcpy(entries, from, count * sizeof *entries);
}

WIDEST_VECTORS static bool any_below(const uint64_t *codes, int count, uint64_t bound)
{
    int64_t found = 0;
    for (int i = 0; i < count; i++)
        found |= codes[i] < bound;
    return found;
}

/* Lists the keys that may be among the first `job->wanted`, and returns how many. Each time the
 * list fills, its best are kept, and the last of those is a bound that later keys have to beat. */
static int64_t list_keys(const row_sort *job, const key_row *keys, entry *entries)
{
    int64_t listed = 0;
    uint64_t bound = 0;
    bool is_bounded = false;
    for (int64_t first = 0; first < keys->length; first += VALUES_COUNT) {
        const int count = (int)MIN(keys->length - first, VALUES_COUNT);
        if (listed + count > job->room) {
            sort_entries(entries, entries + job->room, (size_t)listed);
            listed = job->wanted;
            bound = entries[listed - 1].code;
            is_bounded = true;
        }
        uint64_t codes[VALUES_COUNT];
        key_row_codes(keys, first, count, job->order, codes);
        if (is_bounded && !any_below(codes, count, bound))
            continue;
        for (int i = 0; i < count; i++) {
            const uint64_t code = (codes[i] & UINT64_MAX >> job->dropped_bits) >> job->begin_bit;
            if (!is_bounded || code < bound)
                entries[listed++] = (entry){code, first + i};
        }
    }
    return listed;
}

static int64_t segment_of(const view *offsets, int64_t index)
{
    const key_row cuts = key_row_at(offsets, 0, 0),
                  own = {(char *)&index, cuts.type, cuts.size, .length = 1};
    return key_row_search(&cuts, (ck_key_order){0}, key_row_code(&own, 0, (ck_key_order){0}), true);
}

static int64_t segment_end(const view *offsets, int64_t start, int64_t length)
{
    if (!offsets)
        return length;
    const int64_t segment = segment_of(offsets, start);
    int64_t end = start + 1;
    while (end < length && segment_of(offsets, end) == segment)
        end++;
    return end;
}

/* Moves elements of `from`, or if that is NULL their indices. */
static void deliver(const row_sort *job, uint64_t number, const entry *entries, const view *from,
                    const view *to)
{
    if (!to)
        return;
    const key_row target = key_row_at(to, job->axis, number),
                  source = key_row_at(from ? from : to, job->axis, number);
    for (int64_t i = 0; i < target.length; i++) {
        if (from)
            key_row_move(&target, i, &source, entries[job->first + i].index);
        else
            key_row_put_index(&target, i, entries[job->first + i].index);
    }
}

static void sort_rows(void *context, share part)
{
    row_sort *job = context;
    entry *entries = calloc((size_t)job->room, 2 * sizeof *entries);
    if (!entries)
        job->lacked_memory = true;
    for (uint64_t number = part.first; entries && number < part.end; number++) {
        const key_row keys = key_row_at(job->keys, job->axis, number);
        const int64_t listed = list_keys(job, &keys, entries);
        for (int64_t start = 0, end; start < listed; start = end) {
            end = segment_end(job->offsets, start, listed);
            sort_entries(entries + start, entries + job->room, (size_t)(end - start));
        }
        deliver(job, number, entries, job->keys, job->sorted_keys);
        deliver(job, number, entries, job->values, job->sorted_values);
    }
    free(entries);
}

static ck_status run(const step *work, row_sort *job, ck_error *err)
{
    job->keys = work->operands[0].parts;
    const uint64_t rows = key_row_count(job->keys, job->axis),
                   length = (uint64_t)job->keys->shape[job->axis];
    job->wanted = job->first + work->result.parts->shape[job->axis];
    job->room = MIN((int64_t)length, 2 * job->wanted + VALUES_COUNT);
    const uint64_t cost = length * KEY_COST;
    CK_TRY(cpu_check_room((uint64_t)job->room, spread_shares(rows, cost) * 2 * sizeof(entry), err));
    spread_loop(sort_rows, job, rows, cost);
    return job->lacked_memory ? fail_no_host_memory(err) : CK_OK;
}

ck_status cpu_sort(const step *work, ck_error *err)
{
    const ck_sort_attributes *with = &work->op->with.sort;
    const bool gives_keys = with->results != CK_SORT_INDICES;
    row_sort job = {
        .values = operand_view(&work->operands[IR_SORT_VALUES]),
        .offsets = operand_view(&work->operands[IR_SORT_OFFSETS]),
        .sorted_keys = gives_keys ? work->result.parts : NULL,
        .sorted_values = operand_view(&work->results[gives_keys]),
        .axis = with->axis,
        .order = with->order,
        .begin_bit = with->begin_bit,
        .dropped_bits = number_is_float(work->operands[0].parts->type) ? 0 : 64 - with->end_bit,
    };
    return run(work, &job, err);
}

ck_status cpu_top_k(const step *work, ck_error *err)
{
    const ir_stretch stretch = ir_stretch_of(work->op, work->operands[0].parts->shape);
    row_sort job = {
        .sorted_keys = work->results[0].parts,
        .sorted_values = work->results[1].parts,
        .axis = stretch.axis,
        .first = stretch.first,
        .order = stretch.order,
    };
    return run(work, &job, err);
}
