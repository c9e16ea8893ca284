/* Scans along an axis, and adjacent differences. */
#include "daemon/backend/cpu/fold.h"
#include "daemon/fail.h"

#include <stdlib.h>
#include <sys/param.h>

#define ELEMENT_COST 4 /* in multiply-adds */

static void find_heads(const step *work, bool *heads, int64_t length)
{
    const operand *offsets = &work->operands[CK_SCAN_OFFSETS],
                  *keys = &work->operands[CK_SCAN_KEYS];
    for (int64_t i = 0; keys->count && i < length; i++)
        heads[i] = fold_starts_run(keys->parts, i);
    for (int64_t i = 0; offsets->count && i < offsets->parts->shape[0]; i++) {
        const int64_t offset = fold_load(offsets->parts, i * offsets->parts->strides[0]).whole;
        if (offset >= 0 && offset < length)
            heads[offset] = true;
    }
}

typedef struct scanning {
    const ck_scan_attributes *with;
    const view *x, *result;
    bool *heads; /* where it starts afresh */
    int across;  /* the axis along which sums go side by side, or -1 */
} scanning;

static void scan_lines(void *context, share part)
{
    const scanning *job = context;
    const view *x = job->x, *result = job->result;
    const int64_t axis = job->with->axis;
    const uint32_t others = ~(1u << axis);
    const folder fresh = fold_start(job->with->fold, x->type);
    for (int64_t row = (int64_t)part.first; row < (int64_t)part.end; row++) {
        const int64_t from = fold_offset(x, others, row), to = fold_offset(result, others, row);
        folder total = fresh;
        for (int64_t i = 0; i < x->shape[axis]; i++) {
            const folder before = job->heads[i] ? fresh : total;
            total = before;
            fold_take(&total, fold_load(x, from + i * x->strides[axis]));
            fold_finish(job->with->is_exclusive ? &before : &total, result,
                        to + i * result->strides[axis]);
        }
    }
}

/* Turns a block of elements into their running sums, going on from *total. */
static void run_along(fold_columns *block, const bool *heads, int count, bool is_exclusive,
                      fold_value *total)
{
    fold_value sum = *total;
    for (int i = 0; block->type == CK_F64 && i < count; i++) {
        const double before = heads[i] ? 0 : sum.real;
        sum.real = before + block->totals.doubles[i];
        block->totals.doubles[i] = is_exclusive ? before : sum.real;
    }
    for (int i = 0; block->type != CK_F64 && i < count; i++) {
        const int64_t before = heads[i] ? 0 : sum.whole;
        sum.whole = (int64_t)((uint64_t)before + (uint64_t)block->totals.integers[i]);
        block->totals.integers[i] = is_exclusive ? before : sum.whole;
    }
    *total = sum;
}

static void sum_lines(void *context, share part)
{
    const scanning *job = context;
    const uint32_t axis = (uint32_t)job->with->axis, others = ~(1u << axis);
    fold_columns block;
    fold_columns_start(&block, job->result->type, 1);
    for (int64_t row = (int64_t)part.first; row < (int64_t)part.end; row++) {
        fold_value total = {0};
        for (int64_t first = 0; first < job->x->shape[axis]; first += VALUES_COUNT) {
            const int64_t count = MIN(job->x->shape[axis] - first, VALUES_COUNT);
            values_load_as(&block.totals, block.type,
                           fold_run(job->x, others, row, axis, first, count));
            run_along(&block, job->heads + first, (int)count, job->with->is_exclusive, &total);
            fold_columns_store(&block, fold_run(job->result, others, row, axis, first, count));
        }
    }
}

/* The items are the lines, with those that lie along `across` together. */
static void sum_columns(void *context, share part)
{
    const scanning *job = context;
    const uint32_t axis = (uint32_t)job->with->axis, across = (uint32_t)job->across;
    const uint32_t others = ~(1u << axis | 1u << across);
    const int64_t width = job->x->shape[across], length = job->x->shape[axis];
    const int64_t x_step =
        length > 1 ? job->x->strides[axis] * (int64_t)ck_type_size(job->x->type) : 0;
    const int64_t result_step =
        length > 1 ? job->result->strides[axis] * (int64_t)ck_type_size(job->result->type) : 0;
    for (int64_t item = (int64_t)part.first, count; item < (int64_t)part.end; item += count) {
        count = MIN(MIN(width - item % width, (int64_t)part.end - item), VALUES_COUNT);
        values_run from = fold_run(job->x, others, item / width, across, item % width, count);
        values_run to = fold_run(job->result, others, item / width, across, item % width, count);
        fold_columns sums, before;
        for (int64_t i = 0; i < length; i++) {
            if (i == 0 || job->heads[i])
                fold_columns_start(&sums, to.type, (int)count);
            if (job->with->is_exclusive) /* the result may be x itself */
                before = sums;
            fold_columns_add(&sums, from);
            fold_columns_store(job->with->is_exclusive ? &before : &sums, to);
            from.address += (uint64_t)x_step;
            to.address += (uint64_t)result_step;
        }
    }
}

ck_status cpu_scan(const step *work, ck_error *err)
{
    scanning job = {&work->op->with.scan, work->operands[CK_SCAN_X].parts, work->result.parts};
    if (view_is_empty(job.result))
        return CK_OK;
    const uint32_t axes = 1u << job.with->axis;
    const int64_t length = job.x->shape[job.with->axis];
    job.heads = calloc((size_t)length, sizeof *job.heads);
    if (!job.heads)
        return fail_no_host_memory(err);
    find_heads(work, job.heads, length);
    job.across = fold_axis_across(job.x, axes);
    spread_loop(job.with->fold != CK_FOLD_SUM ? scan_lines
                : job.across < 0              ? sum_lines
                                              : sum_columns,
                &job, (uint64_t)fold_count(job.x, ~axes), (uint64_t)length * ELEMENT_COST);
    free(job.heads);
    return CK_OK;
}

ck_status cpu_difference(const step *work, ck_error *err)
{
    (void)err;
    const view *x = work->operands[0].parts, *result = work->result.parts;
    const int64_t axis = work->op->with.difference.axis;
    const uint32_t others = ~(1u << axis);
    for (int64_t row = 0; !view_is_empty(x) && row < fold_count(x, others); row++) {
        const int64_t from = fold_offset(x, others, row), to = fold_offset(result, others, row);
        fold_value before = {0};
        for (int64_t i = 0; i < x->shape[axis]; i++) {
            const fold_value next = fold_load(x, from + i * x->strides[axis]);
            fold_store(result, to + i * result->strides[axis],
                       (fold_value){next.real - before.real,
                                    (int64_t)((uint64_t)next.whole - (uint64_t)before.whole)});
            before = next;
        }
    }
    return CK_OK;
}
