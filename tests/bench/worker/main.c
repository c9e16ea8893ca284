/* A worker: makes the data, keeps the time and checks the results, for whichever side it links. */
#include "client/check/check.h"
#include "proto/clock.h"
#include "proto/number.h"
#include "tests/bench/worker/side.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { VARIANTS = 2, PROBES = 4, WARM_LAUNCHES = 3, ORACLE_SAMPLES = 500, MAX_SAMPLES = 1 << 20 };

static problem job;
static size_t a_bytes, b_bytes, d_bytes;
static operands sets[MAX_SETS];

/* Requests from the host take turns with these, so that a stale result is a wrong one. Their d has
 * passed the oracle. */
static operands variants[VARIANTS], host;
static uint64_t requests;

static float samples[MAX_SAMPLES];

static void *allocate(size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory)
        err(1, "%zu bytes", bytes);
    return memory;
}

static void *random_matrix(int64_t rows, int64_t columns, uint64_t seed)
{
    void *data = allocate(matrix_bytes(&job, rows, columns));
    check_fill(data, job.type, (size_t)(rows * columns), seed);
    return data;
}

static ck_status judge(const void *a, const void *b, const void *d, ck_error *error)
{
    const check_gemm gemm = {
        .m = job.m,
        .n = job.n,
        .k = job.k,
        .a = {a, job.type, job.k, 1},
        .b = {b, job.type, job.b_transposed ? 1 : job.n, job.b_transposed ? job.k : 1},
        .d = {d, job.type, job.n, 1},
        .alpha = 1,
        .samples = ORACLE_SAMPLES,
        .seed = requests,
    };
    if (check_gemm_result(&gemm, NULL, error))
        return CK_OK;
    error_prefix(error, "wrong result");
    return error->status = CK_ERR_DEVICE;
}

static ck_status open_problem(const problem *given, ck_error *error)
{
    job = *given;
    a_bytes = matrix_bytes(&job, job.m, job.k);
    b_bytes = matrix_bytes(&job, job.k, job.n);
    d_bytes = matrix_bytes(&job, job.m, job.n);
    for (uint32_t i = 0; i < job.sets; i++)
        sets[i] = (operands){random_matrix(job.m, job.k, (job.seed + 1) * 1000 + i),
                             random_matrix(job.k, job.n, i), allocate(d_bytes)};
    for (uint32_t i = 0; job.residency != ALL_ON_DEVICE && i < VARIANTS; i++)
        variants[i] = (operands){random_matrix(job.m, job.k, (job.seed + 1) * 1000 + 500 + i),
                                 sets[0].b, allocate(d_bytes)};
    return side_open(&job, sets, &host, error);
}

static ck_status make_request(float *microseconds, ck_error *error)
{
    memcpy(host.a, variants[++requests % VARIANTS].a, a_bytes);
    const uint64_t start = clock_ns();
    CK_TRY(side_submit(0, error));
    CK_TRY(side_wait(error));
    *microseconds = (float)(clock_ns() - start) / 1e3f;
    return CK_OK;
}

static ck_status check(ck_error *error)
{
    if (job.residency != ALL_ON_DEVICE)
        return judge(host.a, sets[0].b, host.d, error);
    for (uint32_t i = 0; i < job.sets; i++) {
        CK_TRY(side_read(i, sets[i].d, error));
        CK_TRY(judge(sets[i].a, sets[i].b, sets[i].d, error));
    }
    return CK_OK;
}

static ck_status tune(ck_error *error)
{
    CK_TRY(side_tune(error));
    if (job.residency == ALL_ON_DEVICE) { /* what CHECK finds must come from the timed launches */
        for (uint32_t i = 0; i < job.sets; i++)
            CK_TRY(side_write(i, memset(sets[i].d, 0xff, d_bytes), error));
        return CK_OK;
    }
    for (int i = 0; i < VARIANTS; i++) {
        CK_TRY(make_request(&samples[0], error));
        CK_TRY(check(error));
        memcpy(variants[requests % VARIANTS].d, host.d, d_bytes);
    }
    return CK_OK;
}

static ck_status launch(uint32_t count, ck_error *error)
{
    for (uint32_t i = 0; i < count; i++)
        CK_TRY(side_submit((uint32_t)(requests++ % job.sets), error));
    return side_wait(error);
}

static ck_status queue(uint32_t count, reply *answer)
{
    CK_TRY(launch(WARM_LAUNCHES, &answer->error)); /* takes the GPU over from the other side */
    const uint64_t start = clock_ns();
    CK_TRY(launch(count, &answer->error));
    samples[answer->sample_count++] = (float)(clock_ns() - start) / 1e3f / (float)count;
    return CK_OK;
}

/* Compares a few elements with the verified result. Another batch size may round otherwise. */
static ck_status probe(ck_error *error)
{
    for (uint64_t i = 0; i < PROBES; i++) {
        const size_t at = (requests * PROBES + i) * 2654435761u % (size_t)(job.m * job.n);
        const float want = number_load(variants[requests % VARIANTS].d, job.type, at);
        const float got = number_load(host.d, job.type, at);
        if (!(fabsf(got - want) <= (fabsf(want) + 1) / 64))
            return ck_fail(error, CK_ERR_DEVICE, "wrong result: element %zu is %g, not %g", at, got,
                           want);
    }
    return CK_OK;
}

static ck_status loop(double seconds, reply *answer)
{
    const uint64_t start = clock_ns();
    while (answer->seconds < seconds && answer->sample_count < MAX_SAMPLES) {
        CK_TRY(make_request(&samples[answer->sample_count++], &answer->error));
        CK_TRY(probe(&answer->error));
        answer->seconds = (double)(clock_ns() - start) / 1e9;
    }
    return CK_OK;
}

static ck_status serve(const request *asked, reply *answer)
{
    switch (asked->verb) {
    case OPEN:
        return open_problem(&asked->problem, &answer->error);
    case QUEUE:
        return queue(asked->count, answer);
    case LOOP:
        return loop(asked->seconds, answer);
    case TUNE:
        CK_TRY(tune(&answer->error));
        break;
    case CHECK: /* reading the results back would replace the kernel's name */
        CK_TRY(side_describe(&answer->status, &answer->error));
        return check(&answer->error);
    case STATUS:
        break;
    }
    return side_describe(&answer->status, &answer->error);
}

int main(void)
{
    FILE *replies = fdopen(dup(STDIN_FILENO), "w"); /* libraries may print to standard output */
    if (!replies || isatty(STDIN_FILENO))
        errx(2, "ckd-bench runs this program");
    for (request asked; fread(&asked, sizeof asked, 1, stdin) == 1;) {
        reply answer = {0};
        answer.error.status = serve(&asked, &answer);
        fwrite(&answer, sizeof answer, 1, replies);
        fwrite(samples, sizeof samples[0], answer.sample_count, replies);
        fflush(replies);
    }
    side_close();
    return 0;
}
