#include "tests/bench/worker/host.h"

#include "client/check/check.h"
#include "proto/clock.h"
#include "proto/number.h"
#include "tests/bench/worker/judge.h"
#include "tests/bench/worker/pool.h"

#include <math.h>

enum { VARIANTS = 2, PROBES = 4, FEWEST_ROWS = 16 };

static const problem *job;
static size_t a_bytes, d_bytes;
static placement at;
static void *a, *b, *d; /* a and d are the side's */

/* Requests take turns with these, so that a stale result is a wrong one. Their d has passed the
 * oracle. */
static struct {
    void *a, *d;
} variants[VARIANTS];
static uint64_t requests;

static void *random_matrix(int64_t rows, int64_t columns, uint64_t seed)
{
    void *data = pool_allocate(matrix_bytes(job->type, rows, columns));
    check_fill(data, job->type, (size_t)(rows * columns), seed);
    return data;
}

ck_status host_open(const problem *given, ck_error *error)
{
    job = given;
    a_bytes = matrix_bytes(job->type, job->m, job->k);
    d_bytes = matrix_bytes(job->type, job->m, job->n);
    b = random_matrix(job->k, job->n, 0);
    for (uint32_t i = 0; i < VARIANTS; i++) {
        variants[i].a = random_matrix(job->m, job->k, 1 + job->seed * VARIANTS + i);
        variants[i].d = pool_allocate(d_bytes);
    }
    CK_TRY(side_connect_host(job, b, &a, &d, &at, error));
    return side_open(job, &at, error);
}

static ck_status make_requests(uint32_t count, float *microseconds, ck_error *error)
{
    uint64_t nanoseconds = 0;
    for (uint32_t i = 0; i < count; i++) {
        memcpy(a, variants[++requests % VARIANTS].a, a_bytes);
        const uint64_t start = clock_ns();
        CK_TRY(side_submit(&at, error));
        CK_TRY(side_wait(error));
        nanoseconds += clock_ns() - start;
    }
    *microseconds = (float)nanoseconds / 1e3f / (float)count;
    return CK_OK;
}

ck_status host_check(ck_error *error)
{
    deviation sums = {0};
    for (int64_t i = 0; i < job->m || i < FEWEST_ROWS; i++) { /* few rows are sampled again */
        const int64_t row = i % job->m;
        CK_TRY(judge_row(job, &(inputs){a, b}, row,
                         (char *)d + matrix_bytes(job->type, row, job->n), requests + (uint64_t)i,
                         &sums, error));
    }
    return CK_OK;
}

ck_status host_tune(double seconds, ck_error *error)
{
    CK_TRY(side_tune(make_requests, seconds, error));
    for (int i = 0; i < VARIANTS; i++) {
        float microseconds = 0;
        CK_TRY(make_requests(1, &microseconds, error));
        CK_TRY(host_check(error));
        memcpy(variants[requests % VARIANTS].d, d, d_bytes);
    }
    return CK_OK;
}

/* Compares a few elements with the verified result. Another batch size may round otherwise. */
static ck_status probe(ck_error *error)
{
    for (uint64_t i = 0; i < PROBES; i++) {
        const size_t index = (requests * PROBES + i) * 2654435761u % (size_t)(job->m * job->n);
        const double want = number_load(variants[requests % VARIANTS].d, job->type, index);
        const double got = number_load(d, job->type, index);
        if (!(fabs(got - want) <= (fabs(want) + 1) / 64))
            return ck_fail(error, CK_ERR_DEVICE, "wrong result: element %zu is %g, not %g", index,
                           got, want);
    }
    return CK_OK;
}

ck_status host_loop(double seconds, float *timings, size_t capacity, reply *answer)
{
    const uint64_t start = clock_ns();
    while (answer->seconds < seconds && answer->sample_count < capacity) {
        CK_TRY(make_requests(1, &timings[answer->sample_count++], &answer->error));
        CK_TRY(probe(&answer->error));
        answer->seconds = (double)(clock_ns() - start) / 1e9;
    }
    return CK_OK;
}
