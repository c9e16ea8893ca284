#include "tests/bench/worker/device.h"

#include "client/check/random.h"
#include "proto/clock.h"
#include "tests/bench/worker/judge.h"
#include "tests/bench/worker/pool.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum { CHECKED_ROWS = 8, RESULTS = 0 };

static const problem *job;
static pool pools[CK_I4 + 1]; /* of inputs by their type, and of RESULTS */
static size_t a_bytes, b_bytes, scale_bytes, row_bytes, d_bytes;
static char *row_copy;

static placement launches[MAX_LAUNCHES], last;
static uint64_t opened; /* seeds the choice of rows */

static size_t padded_bytes(ck_type type, int64_t rows, int64_t columns)
{
    return roundup(matrix_bytes(type, rows, columns), POOL_ALIGNMENT);
}

static placement next_placement(void)
{
    placement at = {.d = pool_take(&pools[RESULTS], d_bytes)};
    if (b_type_of(job) == job->type) { /* in one piece, so that they never overlap */
        at.a = pool_take(&pools[job->type], a_bytes + b_bytes);
        at.b = (place){at.a.buffer, at.a.offset + a_bytes};
    } else {
        at.a = pool_take(&pools[job->type], a_bytes);
        at.b = pool_take(&pools[job->b_type], b_bytes);
    }
    if (job->scaling == PER_TENSOR) {
        at.a_scale = (place){pools[CK_F32].buffer, 0};
        at.b_scale = (place){pools[CK_F32].buffer, POOL_ALIGNMENT};
    } else if (job->scaling == PER_GROUP) {
        at.b_scale = pool_take(&pools[CK_F16], scale_bytes);
    }
    return at;
}

ck_status device_open(const problem *given, ck_error *error)
{
    job = given;
    opened++;
    a_bytes = padded_bytes(job->type, job->m, job->k);
    b_bytes = padded_bytes(b_type_of(job), job->k, job->n);
    d_bytes = padded_bytes(d_type_of(job), job->m, job->n);
    scale_bytes = padded_bytes(CK_F16, job->k / GROUP_LENGTH, job->n);
    row_bytes = matrix_bytes(d_type_of(job), 1, job->n);
    free(row_copy);
    row_copy = pool_allocate(row_bytes);

    size_t needs[CK_COUNTOF(pools)] = {[RESULTS] = 2 * d_bytes};
    needs[job->type] += a_bytes;
    needs[b_type_of(job)] += b_bytes;
    if (job->scaling == PER_GROUP)
        needs[CK_F16] += scale_bytes;
    for (size_t type = 0; type < CK_COUNTOF(pools); type++)
        if (needs[type])
            CK_TRY(pool_reserve(&pools[type], (ck_type)type, MAX(needs[type], job->circle_bytes),
                                error));
    if (job->scaling == PER_TENSOR)
        CK_TRY(pool_reserve(&pools[CK_F32], CK_F32, 2 * POOL_ALIGNMENT, error));
    last = next_placement();
    return side_open(job, &last, error);
}

static int64_t checked_row(int64_t index)
{
    if (job->m <= CHECKED_ROWS)
        return index;
    if (index < 2)
        return index * (job->m - 1);
    return (int64_t)(random_at(opened, (uint64_t)index) % (uint64_t)job->m);
}

static place place_of_row(int64_t row)
{
    return (place){last.d.buffer, last.d.offset + (size_t)row * row_bytes};
}

/* So that what passes the check comes from the timed launches. */
static ck_status poison(ck_error *error)
{
    memset(row_copy, 0xff, row_bytes);
    for (int64_t i = 0; i < MIN(job->m, CHECKED_ROWS); i++)
        CK_TRY(side_write(place_of_row(checked_row(i)), row_copy, row_bytes, error));
    return CK_OK;
}

static ck_status launch(const placement *places, uint32_t count, ck_error *error)
{
    for (uint32_t i = 0; i < count; i++) {
        const ck_status status = side_submit(&places[i], error);
        if (status != CK_OK) {
            side_wait(NULL);
            return status;
        }
    }
    return side_wait(error);
}

ck_status device_queue(const request *asked, float *microseconds, ck_error *error)
{
    const uint32_t total = asked->warm_ups + asked->count;
    if (asked->count == 0 || total > MAX_LAUNCHES)
        return ck_fail(error, CK_ERR_LIMIT, "a queue has 1 to %d launches, not %u", MAX_LAUNCHES,
                       total);
    for (uint32_t i = 0; i < total; i++)
        last = launches[i] = next_placement();
    if (asked->poison)
        CK_TRY(poison(error));
    CK_TRY(launch(launches, asked->warm_ups, error));
    const uint64_t start = clock_ns();
    CK_TRY(launch(launches + asked->warm_ups, asked->count, error));
    *microseconds = (float)(clock_ns() - start) / 1e3f / (float)asked->count;
    return CK_OK;
}

static ck_status time_launches(uint32_t count, float *microseconds, ck_error *error)
{
    return device_queue(&(request){.count = count}, microseconds, error);
}

ck_status device_tune(double seconds, ck_error *error)
{
    return side_tune(time_launches, seconds, error);
}

ck_status device_check(double *relative_error, ck_error *error)
{
    inputs from = {pools[job->type].mirror + last.a.offset,
                   pools[b_type_of(job)].mirror + last.b.offset};
    if (job->scaling != UNSCALED) {
        const char *scales = pools[job->scaling == PER_TENSOR ? CK_F32 : CK_F16].mirror;
        from.a_scale = scales + last.a_scale.offset;
        from.b_scale = scales + last.b_scale.offset;
    }
    deviation sums = {0};
    for (int64_t i = 0; i < MIN(job->m, CHECKED_ROWS); i++) {
        const int64_t row = checked_row(i);
        CK_TRY(side_read(row_copy, place_of_row(row), row_bytes, error));
        CK_TRY(judge_row(job, &from, row, row_copy, opened * CHECKED_ROWS + (uint64_t)i, &sums,
                         error));
    }
    *relative_error = sums.values > 0 ? sqrt(sums.errors / sums.values) : 0;
    return CK_OK;
}
