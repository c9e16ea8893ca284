/* A 64x64x64 GEMM from host memory to host memory, against cuBLASLt inside the calling process:
 * pinned copies up, the kernel, a copy down and one wait, as plain calls and as a graph. */
#include "tests/bench/bench.h"
#include "tests/bench/report.h"
#include "tests/bench/team.h"

enum { CKD, PLAIN, GRAPH, SIDES, ROUNDS = 5 };

ck_status bench_round_trip(const bench *run, ck_error *err)
{
    problem job = {64, 64, 64, CK_F16, .residency = ALL_ON_HOST};
    team *sides[SIDES] = {NULL};
    const int side_count = run->has_cublas ? SIDES : 1;
    for (int i = 0; i < side_count; i++) {
        job.graph = i == GRAPH;
        CK_TRY(team_start(i == CKD ? CKD_WORKER : CUBLAS_WORKER, 1, job, NULL, &sides[i], err));
    }

    const request loop = {.verb = LOOP, .seconds = run->small ? 0.01 : 0.1};
    for (int round = 0; round <= ROUNDS; round++) {
        for (int i = 0; i < side_count; i++) {
            CK_TRY(team_ask(sides[i], loop, err));
            if (round == 0) /* a warm-up */
                samples_clear(&sides[i]->timings);
        }
    }
    for (int i = 0; i < side_count; i++)
        CK_TRY(team_ask(sides[i], (request){.verb = CHECK}, err));

    static const int percents[] = {50, 99};
    for (size_t p = 0; p < CK_COUNTOF(percents); p++) {
        double times[SIDES] = {0};
        for (int i = 0; i < side_count; i++)
            times[i] = samples_percentile(&sides[i]->timings, percents[p]);
        figure measured = {"us", .ckd = times[CKD], .kernel = sides[CKD]->status.kernel};
        if (run->has_cublas) {
            const int best = times[GRAPH] < times[PLAIN] ? GRAPH : PLAIN;
            measured.peer_name = best == GRAPH ? "cuBLASLt, graph" : "cuBLASLt, calls";
            measured.peer = times[best];
            measured.details =
                json_pack("{s:f, s:f}", "peer_calls", times[PLAIN], "peer_graph", times[GRAPH]);
        }
        report_figure(measured, "round trip 64x64x64 p%d", percents[p]);
    }
    return CK_OK;
}
