/* Softmax and the norms: each row's centre and factor, and then a map. */
#include "daemon/backend/rows.h"

#include "daemon/backend/cpu/ops.h"
#include "daemon/backend/cpu/totals.h"
#include "daemon/backend/cpu/values.h"
#include "daemon/fail.h"
#include "proto/number.h"

#include <stdlib.h>
#include <sys/param.h>

#define ELEMENT_COST 16 /* in multiply-adds */

typedef struct rows_job {
    rows problem;
    loops across, along;
} rows_job;

/* Of some of a row: the mean and the sum of squares, or the largest and the sum of exponentials.
 * For a logarithm that sum is less 1, the largest's own, which would swamp the others. */
typedef struct summary {
    double count, centre, sum;
} summary;

/* Makes one x that equals `largest` count for nothing. */
static void drop_largest(values *x, ck_type type, double largest)
{
    int at = 0;
    while (number_load(x, type, (size_t)at) != largest)
        at++;
    values_set(x, type, at, largest - INFINITY); /* NaN for an infinite one, as it would give */
}

/* `x` is spoilt. */
static void add_exponentials(summary *row, values *x, ck_type type, int count, bool drops_largest)
{
    const double largest = totals_largest(x, type, count, 1);
    if (largest > row->centre) {
        row->sum = (row->sum + drops_largest) * exp(row->centre - largest);
        row->centre = largest;
        if (drops_largest)
            drop_largest(x, type, largest);
    }
    values shift, shifted;
    values_fill(&shift, type, row->centre == -INFINITY ? 0 : row->centre, count);
    values_apply(&shifted, CK_FN_SUBTRACT, type, x, &shift, count);
    values_apply(x, CK_FN_EXP, type, &shifted, &shifted, count);
    row->sum += totals_sum(x, type, count);
}

static void add_squares(summary *row, const values *x, ck_type type, int count, bool centres)
{
    const double mean = centres ? totals_sum(x, type, count) / count : 0,
                 apart = mean - row->centre;
    const double weight = count / (row->count + count);
    row->sum += totals_squares(x, type, count, mean) + apart * apart * row->count * weight;
    row->centre += apart * weight;
    row->count += count;
}

/* Some of x or of the residual as `as`, for the row whose tensors begin at `starts`. */
static void load_tensor(const rows_job *job, int tensor, const uint64_t *starts, int64_t first,
                        int count, ck_type as, values *to)
{
    const loops_axis *inner = &job->along.axes[0];
    const ck_type type = job->problem.tensors[tensor].type;
    values narrow, *loaded = as == CK_F64 && type != CK_F64 ? &narrow : to;
    for (int at = 0, length; at < count; at += length) {
        uint64_t offsets[ROWS_TENSORS];
        loops_locate(&job->along, first + at, offsets);
        length = (int)MIN(count - at, inner->length - (first + at) % inner->length);
        values_load(
            loaded, at,
            (values_run){starts[tensor] + offsets[tensor], inner->strides[tensor], type, length});
    }
    values_convert(to, as, loaded, type, count);
}

static void summarise_rows(void *context, share part)
{
    const rows_job *job = context;
    const rows_kind kind = job->problem.kind;
    const bool is_softmax = kind == ROWS_SOFTMAX || kind == ROWS_LOG_SOFTMAX;
    const ck_type type = job->problem.tensors[ROWS_CENTRE].type;
    const int64_t length = loops_elements(&job->along);
    for (uint64_t index = part.first; index < part.end; index++) {
        uint64_t at[ROWS_TENSORS];
        loops_locate(&job->across, (int64_t)index, at);
        summary row = {.centre = is_softmax ? -INFINITY : 0, .sum = -(kind == ROWS_LOG_SOFTMAX)};
        for (int64_t first = 0; first < length; first += VALUES_COUNT) {
            const int count = (int)MIN(length - first, VALUES_COUNT);
            const bool adds = job->problem.tensors[ROWS_RESIDUAL].type;
            values x, terms[2];
            load_tensor(job, ROWS_X, at, first, count, type, adds ? &terms[0] : &x);
            if (adds) {
                load_tensor(job, ROWS_RESIDUAL, at, first, count, type, &terms[1]);
                values_apply(&x, CK_FN_ADD, type, &terms[0], &terms[1], count);
            }
            if (is_softmax)
                add_exponentials(&row, &x, type, count, kind == ROWS_LOG_SOFTMAX);
            else
                add_squares(&row, &x, type, count, kind == ROWS_LAYER);
        }
        const double factor = kind == ROWS_SOFTMAX ? 1 / row.sum
                              : is_softmax         ? log1p(row.sum)
                                           : 1 / sqrt(row.sum / row.count + job->problem.epsilon);
        number_store(cpu_pointer(at[ROWS_CENTRE]), type, 0, row.centre);
        number_store(cpu_pointer(at[ROWS_FACTOR]), type, 0, factor);
    }
}

static ck_status run_map(void *context, const step *map, ck_error *err)
{
    (void)context;
    return cpu_map_step(map, err);
}

ck_status cpu_rows(const step *work, ck_error *err)
{
    if (view_is_empty(work->result.parts))
        return CK_OK;
    rows_job job;
    rows_of(&job.problem, work, 0);
    if (job.problem.kind == ROWS_GIVEN)
        return rows_finish(&job.problem, run_map, NULL, err);

    void *statistics = malloc(rows_statistics_bytes(&job.problem));
    if (!statistics)
        return fail_no_host_memory(err);
    rows_place_statistics(&job.problem, (uintptr_t)statistics);
    rows_loops(&job.problem, false, ROWS_TENSORS, &job.across);
    rows_loops(&job.problem, true, ROWS_RESIDUAL + 1, &job.along);
    memset(job.along.addresses, 0, sizeof job.along.addresses);
    spread_loop(summarise_rows, &job, (uint64_t)loops_elements(&job.across),
                ELEMENT_COST * (uint64_t)loops_elements(&job.along));
    const ck_status status = rows_finish(&job.problem, run_map, NULL, err);
    free(statistics);
    return status;
}
