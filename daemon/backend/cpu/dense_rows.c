/* Each stage takes a group of rows, so that it need not wait for the result of the last. The rows
 * of a group adjoin in y, which may be x or the residual. */
#include "daemon/backend/cpu/dense_rows.h"

#include "daemon/backend/cpu/totals.h"
#include "daemon/backend/cpu/values.h"
#include "daemon/backend/cpu/vector_math.h"

#include <sys/param.h>

#define ELEMENT_COST 16 /* in multiply-adds */
#define GROUP_ROWS 32
#define GROUP_FLOATS 2048 /* which stay in L1 */
#define TENSORS (ROWS_BIAS + 1)

typedef struct dense_job {
    const rows *problem;
    loops across;
    int length;
} dense_job;

static inline totals_rows adjoining(const float *y, const totals_rows *like)
{
    return (totals_rows){y, like->length, like->count, like->length};
}

static inline void subtract(float *y, const totals_rows *x, const float *levels)
{
    for (ptrdiff_t row = 0; row < x->count; row++)
        for (int i = 0; i < x->length; i++)
            y[row * x->length + i] = x->first[row * x->pitch + i] - levels[row];
}

WIDEST_VECTORS static void softmax(float *y, totals_rows x)
{
    const ptrdiff_t length = x.length;
    float largest[GROUP_ROWS];
    double sums[GROUP_ROWS];
    totals_largest_each(largest, &x, 1);
    if (x.count > 1)
        subtract(y, &x, largest);
    const float *all = x.count > 1 ? y : x.first, level = x.count > 1 ? 0 : largest[0];
    for (ptrdiff_t i = 0; i < x.count * length; i++)
        y[i] = flushed_expf(all[i] - level);
    x = adjoining(y, &x);
    totals_sum_each(sums, &x);
    for (int row = 0; row < x.count; row++) {
        const float factor = (float)(1 / sums[row]);
        for (int i = 0; i < length; i++)
            y[row * length + i] *= factor;
    }
}

/* The exponential of the largest is left out of the sum, since it would swamp the others. */
WIDEST_VECTORS static void log_softmax(float *y, totals_rows x)
{
    float levels[GROUP_ROWS], powers[VALUES_COUNT];
    totals_largest_each(levels, &x, 1);
    subtract(y, &x, levels);
    x = adjoining(y, &x);
    for (int row = 0; row < x.count; row++) {
        double sum = 0;
        int ties = 0;
        for (ptrdiff_t done = 0; done < x.length; done += VALUES_COUNT) {
            const float *from = y + row * x.pitch + done;
            const int count = (int)MIN(x.length - done, VALUES_COUNT);
            for (int i = 0; i < count; i++) {
                powers[i] = zero_if(from[i] == 0, flushed_expf(from[i]));
                ties += from[i] == 0;
            }
            sum += totals_sum(powers, CK_F32, count);
        }
        levels[row] = (float)log1p(sum + (ties - 1));
    }
    subtract(y, &x, levels);
}

WIDEST_VECTORS static void add(float *y, const totals_rows *x, const totals_rows *residual)
{
    for (ptrdiff_t row = 0; row < x->count; row++)
        for (int i = 0; i < x->length; i++)
            y[row * x->length + i] =
                x->first[row * x->pitch + i] + residual->first[row * residual->pitch + i];
}

WIDEST_VECTORS static void normalise(const rows *problem, float *y,
                                     const totals_rows given[TENSORS])
{
    totals_rows x = given[ROWS_X];
    if (given[ROWS_RESIDUAL].first) {
        add(y, &x, &given[ROWS_RESIDUAL]);
        x = adjoining(y, &x);
    }
    const int count = x.count;
    double centres[GROUP_ROWS] = {0}, squares[GROUP_ROWS];
    if (problem->kind == ROWS_LAYER)
        totals_sum_each(centres, &x);
    for (int row = 0; row < count; row++)
        centres[row] /= x.length;
    totals_squares_each(squares, &x, centres);
    float factors[GROUP_ROWS];
    for (int row = 0; row < count; row++)
        factors[row] = (float)(1 / sqrt(squares[row] / x.length + problem->epsilon));
    const float *scale = given[ROWS_SCALE].first, *bias = given[ROWS_BIAS].first;
    for (int row = 0; row < count; row++, y += x.length) {
        const float *from = x.first + row * x.pitch, centre = (float)centres[row];
        for (int i = 0; i < x.length; i++) {
            const float plain = (from[i] - centre) * factors[row];
            const float scaled = scale ? plain * scale[i] : plain;
            y[i] = bias ? scaled + bias[i] : scaled;
        }
    }
}

static void run_share(void *context, share part)
{
    const dense_job *job = context;
    const loops_axis *down = &job->across.axes[0];
    const bool rows_adjoin = down->strides[ROWS_RESULT] == job->length * (int64_t)sizeof(float) &&
                             !down->strides[ROWS_SCALE] && !down->strides[ROWS_BIAS];
    const int64_t most =
        rows_adjoin ? MIN(howmany(GROUP_FLOATS, (int64_t)job->length), GROUP_ROWS) : 1;
    for (int64_t index = (int64_t)part.first, count; index < (int64_t)part.end; index += count) {
        count = MIN(MIN(most, (int64_t)part.end - index), down->length - index % down->length);
        uint64_t at[TENSORS];
        loops_locate(&job->across, index, at);
        totals_rows given[TENSORS];
        for (int i = 0; i < TENSORS; i++)
            given[i] =
                (totals_rows){(const float *)cpu_pointer(at[i]),
                              down->strides[i] / (int64_t)sizeof(float), (int)count, job->length};
        float *y = (float *)cpu_pointer(at[ROWS_RESULT]);
        if (job->problem->kind == ROWS_SOFTMAX)
            softmax(y, given[ROWS_X]);
        else if (job->problem->kind == ROWS_LOG_SOFTMAX)
            log_softmax(y, given[ROWS_X]);
        else
            normalise(job->problem, y, given);
    }
}

int dense_rows_length(const rows *problem)
{
    loops along;
    rows_loops(problem, true, TENSORS, &along);
    bool suits = along.rank == 1 && along.axes[0].length <= INT32_MAX &&
                 problem->activation == CK_IDENTITY && !problem->tensors[ROWS_SUM].type;
    for (uint32_t i = 0; i < TENSORS; i++)
        suits &= !problem->tensors[i].type ||
                 (problem->tensors[i].type == CK_F32 && loops_is_dense(&along, i, sizeof(float)));
    return suits ? (int)along.axes[0].length : 0;
}

void dense_rows_run(const rows *problem, int length)
{
    dense_job job = {problem, .length = length};
    rows_loops(problem, false, TENSORS, &job.across);
    spread_loop(run_share, &job, (uint64_t)loops_elements(&job.across),
                ELEMENT_COST * (uint64_t)job.length);
}
