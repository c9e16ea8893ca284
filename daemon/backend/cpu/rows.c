/* Softmax and the norms: each row's centre and factor, in doubles, and then a map. */
#include "daemon/backend/rows.h"

#include "daemon/backend/cpu/ops.h"
#include "daemon/backend/cpu/values.h"
#include "daemon/fail.h"
#include "proto/number.h"

#include <stdlib.h>
#include <sys/param.h>

#define ELEMENT_COST 16 /* in multiply-adds */
#define LANES 8         /* partial sums, which a compiler may keep in a vector */

typedef struct rows_job {
    rows problem;
    loops across, along;
} rows_job;

/* Of some of a row: the mean and the sum of squares, or the largest and the sum of exponentials.
 * That sum is less 1, the largest's own, which would swamp the others in its logarithm. */
typedef struct summary {
    double count, centre, sum;
} summary;

static double total(const double *terms, int count)
{
    double sums[LANES] = {0};
    int at = 0;
    for (; at + LANES <= count; at += LANES)
        for (int i = 0; i < LANES; i++)
            sums[i] += terms[at + i];
    for (; at < count; at++)
        sums[0] += terms[at];
    for (int i = 1; i < LANES; i++)
        sums[0] += sums[i];
    return sums[0];
}

/* `x` is spoilt. Exponentials are taken in `type`. */
static void add_exponentials(summary *row, values *x, ck_type type, int count)
{
    double largest = row->centre;
    int at = -1;
    for (int i = 0; i < count; i++)
        if (x->doubles[i] > largest)
            largest = x->doubles[at = i];
    const double shift = isinf(largest) && largest < 0 ? 0 : largest;
    for (int i = 0; i < count; i++)
        x->doubles[i] -= shift;
    if (at >= 0) {
        x->doubles[at] -= INFINITY; /* a NaN stays */
        row->sum = (row->sum + 1) * exp(row->centre - shift);
    }
    values narrow, powers;
    const values *shifted = values_convert(&narrow, type, x, CK_F64, count);
    values_apply(&powers, CK_FN_EXP, type, shifted, shifted, count);
    row->sum += total(values_convert(x, CK_F64, &powers, type, count)->doubles, count);
    row->centre = largest;
}

static void add_squares(summary *row, double *x, bool centres, int count)
{
    const double mean = centres ? total(x, count) / count : 0, apart = mean - row->centre;
    const double weight = count / (row->count + count);
    for (int i = 0; i < count; i++)
        x[i] = (x[i] - mean) * (x[i] - mean);
    row->sum += total(x, count) + apart * apart * row->count * weight;
    row->centre += apart * weight;
    row->count += count;
}

/* Adds some of x or of the residual to `sum`, for the row whose tensors begin at `starts`. */
static void add_tensor(const rows_job *job, int tensor, const uint64_t *starts, int64_t first,
                       int count, double *sum)
{
    const loops_axis *inner = &job->along.axes[0];
    const ck_type type = job->problem.tensors[tensor].type;
    values loaded, spare;
    for (int at = 0, length; at < count; at += length) {
        uint64_t offsets[ROWS_TENSORS];
        loops_locate(&job->along, first + at, offsets);
        length = (int)MIN(count - at, inner->length - (first + at) % inner->length);
        values_load(
            &loaded, at,
            (values_run){starts[tensor] + offsets[tensor], inner->strides[tensor], type, length});
    }
    const double *wide = values_convert(&spare, CK_F64, &loaded, type, count)->doubles;
    for (int i = 0; i < count; i++)
        sum[i] += wide[i];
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
        summary row = {.centre = is_softmax ? -INFINITY : 0, .sum = is_softmax ? -1 : 0};
        for (int64_t first = 0; first < length; first += VALUES_COUNT) {
            const int count = (int)MIN(length - first, VALUES_COUNT);
            values x = {.doubles = {0}};
            add_tensor(job, ROWS_X, at, first, count, x.doubles);
            if (job->problem.tensors[ROWS_RESIDUAL].type)
                add_tensor(job, ROWS_RESIDUAL, at, first, count, x.doubles);
            if (is_softmax)
                add_exponentials(&row, &x, type, count);
            else
                add_squares(&row, x.doubles, kind == ROWS_LAYER, count);
        }
        const double factor = kind == ROWS_SOFTMAX ? 1 / (row.sum + 1)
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
