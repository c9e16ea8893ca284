/* GEMM on operands that stay on the device, against cuBLASLt. */
#include "tests/bench/bench.h"
#include "tests/bench/report.h"
#include "tests/bench/team.h"

#include <inttypes.h>

enum { LAUNCHES = 50, ROUNDS = 21, SMALL_ROUNDS = 3 };

/* Several times any L2 cache. */
static const double rotated_bytes = 256 << 20;

static json_t *spread(team *side)
{
    return json_pack("{s:f, s:f, s:f, s:s}", "min_us", samples_percentile(&side->timings, 0),
                     "median_us", samples_percentile(&side->timings, 50), "max_us",
                     samples_percentile(&side->timings, 100), "kernel", side->status.kernel);
}

static ck_status measure(const bench *run, problem job, ck_error *err)
{
    const double m = (double)job.m, n = (double)job.n, k = (double)job.k;
    const double set_bytes = (m * k + k * n + m * n) * (double)ck_type_size(job.type);
    for (job.sets = 2; !run->small && job.sets < MAX_SETS && job.sets * set_bytes < rotated_bytes;)
        job.sets++;

    team *sides[2] = {NULL, NULL};
    const int side_count = run->has_cublas ? 2 : 1;
    CK_TRY(team_start(CKD_WORKER, 1, job, NULL, &sides[0], err));
    if (run->has_cublas)
        CK_TRY(team_start(CUBLAS_WORKER, 1, job, NULL, &sides[1], err));

    /* The card slows down as it heats, so the sides take turns. */
    const request queue = {.verb = QUEUE, .count = job.sets > LAUNCHES ? job.sets : LAUNCHES};
    for (int round = 0; round < (run->small ? SMALL_ROUNDS : ROUNDS); round++)
        for (int i = 0; i < side_count; i++)
            CK_TRY(team_ask(sides[i], queue, err));

    double tflops[2] = {0, 0};
    for (int i = 0; i < side_count; i++) {
        CK_TRY(team_ask(sides[i], (request){.verb = CHECK}, err));
        tflops[i] = 2 * m * n * k / samples_percentile(&sides[i]->timings, 50) / 1e6;
    }
    json_t *details =
        json_pack("{s:f, s:o, s:o*}", "rotated_mib", job.sets * set_bytes / (1 << 20), "ckd",
                  spread(sides[0]), "peer", sides[1] ? spread(sides[1]) : NULL);
    report_figure((figure){"TFLOP/s", true, tflops[0], sides[1] ? "cuBLASLt" : NULL, tflops[1],
                           sides[0]->status.kernel, details},
                  "gemm %s %" PRId64 "x%" PRId64 "x%" PRId64 " %s", ck_type_name(job.type), job.m,
                  job.n, job.k, job.b_transposed ? "NT" : "NN");
    return team_stop_all() ? CK_OK : ck_fail(err, CK_ERR_SYSTEM, "a worker did not exit cleanly");
}

ck_status bench_gemm(const bench *run, ck_error *err)
{
    const problem usual = run->small ? (problem){.m = 120, .n = 128, .k = 136}
                                     : (problem){.m = 3840, .n = 4096, .k = 4096};
    const problem *shapes = run->shape_count ? run->shapes : &usual;
    for (size_t i = 0; i < (run->shape_count ? run->shape_count : 1); i++) {
        problem job = shapes[i];
        job.type = run->type;
        job.residency = ALL_ON_DEVICE;
        job.b_transposed = true;
        CK_TRY(measure(run, job, err));
        job.b_transposed = false;
        CK_TRY(measure(run, job, err));
    }
    return CK_OK;
}
