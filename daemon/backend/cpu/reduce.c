/* Reductions: over axes, over segments, and over runs of equal keys. */
#include "daemon/backend/cpu/fold.h"

#include "daemon/backend/cpu/totals.h"
#include "proto/ir/fold.h"
#include "proto/number.h"

#include <sys/param.h>

#define LONGEST_SHORT_ROW 1024

typedef struct reduction {
    const view *x;
    view result; /* with x's rank */
    int64_t fold;
    uint32_t axes;
    int across;    /* the axis along which folds go side by side, or -1 */
    int short_row; /* the length of each fold if it is a dense row of f32, and short; else 0 */
} reduction;

static void reduce_lines(void *context, share part)
{
    const reduction *job = context;
    const view *x = job->x;
    uint32_t along = 0; /* the last axes, for as long as they make one line */
    int64_t length = 1, stride = 0;
    for (uint32_t i = x->rank; i-- > 0;) {
        if (!(job->axes >> i & 1u) || x->shape[i] == 1)
            continue;
        if (along && x->strides[i] != stride * length)
            break;
        stride = along ? stride : x->strides[i];
        along |= 1u << i;
        length *= x->shape[i];
    }
    const int64_t lines = fold_count(x, job->axes & ~along);
    const folder fresh = fold_start(job->fold, x->type);
    for (int64_t index = (int64_t)part.first; index < (int64_t)part.end; index++) {
        folder total = fresh;
        for (int64_t row = 0; row < lines; row++) {
            const int64_t first =
                fold_offset(x, ~job->axes, index) + fold_offset(x, job->axes & ~along, row);
            fold_take_line(&total, &(line){cpu_pointer(x->address), x->type, first, stride},
                           length);
        }
        fold_finish(&total, &job->result, fold_offset(&job->result, ~0u, index));
    }
}

/* `x` is the first element of each fold. */
static values_run row_of(const reduction *job, values_run x, int64_t row, int64_t size)
{
    x.address += (uint64_t)(fold_offset(job->x, job->axes, row) * size);
    return x;
}

static totals_rows short_rows_of(const reduction *job, values_run x)
{
    return (totals_rows){(const float *)cpu_pointer(x.address), x.stride / (int64_t)sizeof(float),
                         x.count, job->short_row};
}

static void sum_columns(const reduction *job, values_run x, values_run to)
{
    const int64_t rows = fold_count(job->x, job->axes), size = (int64_t)ck_type_size(x.type);
    fold_columns sums;
    fold_columns_start(&sums, to.type, x.count);
    if (job->short_row) {
        const totals_rows each = short_rows_of(job, x);
        totals_sum_each(sums.totals.doubles, &each);
    }
    for (int64_t row = 0; !job->short_row && row < rows; row++)
        fold_columns_add(&sums, row_of(job, x, row, size));
    for (int i = 0; job->fold == CK_FOLD_MEAN && i < x.count; i++)
        sums.totals.doubles[i] /= (double)rows;
    fold_columns_store(&sums, to);
}

static void compare_short_rows(fold_contest *out, int64_t fold, totals_rows x)
{
    const float sign = fold == CK_FOLD_MIN || fold == CK_FOLD_ARG_MIN ? -1 : 1;
    totals_largest_each(out->best.floats, &x, sign);
    for (int i = 0; i < x.count; i++) {
        const float *row = x.first + i * x.pitch, best = out->best.floats[i] *= sign;
        if (ir_fold_is_arg(fold) || !isnormal(best)) { /* as the first has its sign */
            out->places.integers[i] = totals_find(row, CK_F32, x.length, best);
            out->best.floats[i] = row[out->places.integers[i]];
        }
    }
}

static void compare_columns(const reduction *job, values_run x, values_run to)
{
    const int64_t rows = fold_count(job->x, job->axes), size = (int64_t)ck_type_size(x.type);
    fold_contest contest;
    if (job->short_row)
        compare_short_rows(&contest, job->fold, short_rows_of(job, x));
    for (int64_t row = 0; !job->short_row && row < rows; row++)
        fold_contest_add(&contest, (ck_fold)job->fold, row, row_of(job, x, row, size));
    values_store(to, ir_fold_is_arg(job->fold) ? &contest.places : &contest.best, 0);
}

/* The items are the results, with those along `across` together. */
static void reduce_columns(void *context, share part)
{
    const reduction *job = context;
    const uint32_t across = (uint32_t)job->across, others = ~job->axes & ~(1u << across);
    const int64_t width = job->x->shape[across];
    for (int64_t item = (int64_t)part.first, count; item < (int64_t)part.end; item += count) {
        count = MIN(MIN(width - item % width, (int64_t)part.end - item), VALUES_COUNT);
        const values_run x = fold_run(job->x, others, item / width, across, item % width, count);
        const values_run to =
            fold_run(&job->result, others, item / width, across, item % width, count);
        (ir_fold_compares(job->fold) ? compare_columns : sum_columns)(job, x, to);
    }
}

static bool can_go_across(const reduction *job)
{
    const ck_type type = job->x->type;
    if (ir_fold_compares(job->fold))
        return number_is_float(type) && type != CK_F64 &&
               (ir_fold_is_arg(job->fold) || job->result.type == type);
    return job->fold == CK_FOLD_SUM ||
           (job->fold == CK_FOLD_MEAN && number_is_float(job->result.type));
}

/* Lets folds of dense rows go side by side too, along the last axis that has several. */
static void seek_short_rows(reduction *job)
{
    const view *x = job->x;
    int64_t length = 1;
    int across = -1;
    for (uint32_t i = x->rank; i-- > 0;) {
        if (x->shape[i] == 1)
            continue;
        if (!(job->axes >> i & 1u))
            across = MAX(across, (int)i);
        else if (x->strides[i] != length || (length *= x->shape[i]) > LONGEST_SHORT_ROW)
            return;
    }
    if (x->type == CK_F32 && number_is_float(job->result.type) != ir_fold_is_arg(job->fold) &&
        across >= 0) {
        job->across = across;
        job->short_row = (int)length;
    }
}

static view with_axes_kept(const step *work)
{
    const view *x = work->operands[CK_REDUCE_X].parts, *given = work->result.parts;
    view result = *given;
    result.rank = x->rank;
    for (uint32_t i = 0, at = 0; given->rank < x->rank && i < x->rank; i++) {
        const bool is_gone = (uint64_t)work->op->with.reduce.axes >> i & 1u;
        result.shape[i] = is_gone ? 1 : given->shape[at];
        result.strides[i] = is_gone ? 0 : given->strides[at++];
    }
    return result;
}

ck_status cpu_reduce(const step *work, ck_error *err)
{
    (void)err;
    const ck_reduce_attributes *with = &work->op->with.reduce;
    reduction job = {work->operands[CK_REDUCE_X].parts, with_axes_kept(work), with->fold,
                     (uint32_t)with->axes};
    const uint64_t results = (uint64_t)fold_count(&job.result, ~0u);
    if (view_is_empty(job.x)) {
        const folder nothing = fold_start(job.fold, job.x->type);
        for (uint64_t i = 0; i < results; i++)
            fold_finish(&nothing, &job.result, fold_offset(&job.result, ~0u, (int64_t)i));
        return CK_OK;
    }
    job.across = can_go_across(&job) ? fold_axis_across(job.x, job.axes) : -1;
    if (job.across < 0 && can_go_across(&job))
        seek_short_rows(&job);
    spread_loop(job.across < 0 ? reduce_lines : reduce_columns, &job, results,
                (uint64_t)fold_count(job.x, job.axes));
    return CK_OK;
}

static int64_t bounded_offset(const view *offsets, int64_t index, int64_t least, int64_t most)
{
    const int64_t stated = fold_load(offsets, index * offsets->strides[0]).whole;
    return MIN(MAX(stated, least), most);
}

ck_status cpu_segmented_reduce(const step *work, ck_error *err)
{
    (void)err;
    const view *x = work->operands[CK_REDUCE_X].parts, *result = work->result.parts;
    const view *offsets = work->operands[CK_REDUCE_OFFSETS].parts;
    const uint32_t others = ~1u;
    int64_t end = bounded_offset(offsets, 0, 0, x->shape[0]);
    for (int64_t segment = 0; segment < result->shape[0]; segment++) {
        const int64_t begin = end;
        end = bounded_offset(offsets, segment + 1, begin, x->shape[0]);
        for (int64_t column = 0; column < fold_count(x, others); column++) {
            const int64_t first = fold_offset(x, others, column);
            folder total = fold_start(work->op->with.reduce.fold, x->type);
            if (end > begin) {
                const line elements = line_of(x, first + begin * x->strides[0], 0);
                fold_take_line(&total, &elements, end - begin);
            }
            fold_finish(&total, result,
                        segment * result->strides[0] + fold_offset(result, others, column));
        }
    }
    return CK_OK;
}

ck_status cpu_reduce_by_key(const step *work, ck_error *err)
{
    (void)err;
    const view *x = work->operands[CK_REDUCE_X].parts, *keys = work->operands[CK_REDUCE_KEYS].parts;
    const view *totals = work->results[0].parts, *firsts = work->results[1].parts;
    int64_t runs = 0;
    for (int64_t i = 0; i < x->shape[0]; runs++) {
        fold_copy(firsts, runs, keys, i);
        folder total = fold_start(work->op->with.reduce.fold, x->type);
        do
            fold_take(&total, fold_load(x, i++ * x->strides[0]));
        while (i < x->shape[0] && !fold_starts_run(keys, i));
        fold_finish(&total, totals, runs * totals->strides[0]);
    }
    fold_zero_rest(totals, runs);
    fold_zero_rest(firsts, runs);
    fold_store_count(work->results[2].parts, runs);
    return CK_OK;
}
