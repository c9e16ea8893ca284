/* Closed-loop processes that each multiply one row, from and to host memory, by the same weight.
 * The peer is as many cuBLASLt processes under MPS, each with its own copy of the weight. */
#include "tests/bench/bench.h"
#include "tests/bench/mps.h"
#include "tests/bench/report.h"
#include "tests/bench/team.h"

enum { PROCESSES = 16, SMALL_PROCESSES = 4, WARM_UPS = 2 };

typedef struct outcome {
    double rate, p50, p99, mean_batch;
    side_status status;
} outcome;

static size_t process_count(const bench *run)
{
    return run->small ? SMALL_PROCESSES : PROCESSES;
}

/* Leaves the workers running. */
static ck_status measure(const bench *run, const char *program, char *const *env, outcome *out,
                         ck_error *err)
{
    const problem job = {
        .m = 1,
        .n = run->small ? 1024 : 28672,
        .k = run->small ? 256 : 4096,
        .type = CK_BF16,
        .b_transposed = true,
        .residency = WEIGHT_ON_DEVICE,
    };
    const double seconds = run->small ? 0.1 : 2;
    team *workers = NULL;
    CK_TRY(team_start(program, process_count(run), job, env, &workers, err));

    /* Batches call for kernels that a lone run does not, and tuning waits for those. */
    for (int i = 0; i < WARM_UPS; i++) {
        CK_TRY(team_ask(workers, (request){.verb = LOOP, .seconds = seconds / 10}, err));
        if (strcmp(program, CKD_WORKER) == 0)
            CK_TRY(team_ask(workers, (request){.verb = TUNE}, err));
    }
    samples_clear(&workers->timings);

    CK_TRY(team_ask(workers, (request){.verb = STATUS}, err));
    const side_status before = workers->status;
    CK_TRY(team_ask(workers, (request){.verb = LOOP, .seconds = seconds}, err));
    CK_TRY(team_ask(workers, (request){.verb = CHECK}, err));

    const uint64_t batches = workers->status.batches - before.batches;
    *out = (outcome){
        .rate = workers->rate,
        .p50 = samples_percentile(&workers->timings, 50),
        .p99 = samples_percentile(&workers->timings, 99),
        .mean_batch = batches ? (double)(workers->status.runs - before.runs) / (double)batches : 1,
        .status = workers->status,
    };
    return CK_OK;
}

static ck_status measure_under_mps(const bench *run, outcome *out, ck_error *err)
{
    mps service;
    CK_TRY(mps_start(&service, run->folder, err));
    ck_status status = measure(run, CUBLAS_WORKER, service.env, out, err);

    /* A client that cannot reach the service runs without it, and says nothing. */
    if (status == CK_OK && !out->status.under_mps) {
        const size_t served = mps_count_clients(&service);
        if (served < process_count(run))
            status = ck_fail(err, CK_ERR_DEVICE, "MPS served only %zu of the %zu processes", served,
                             process_count(run));
    }
    team_stop_all();
    ck_error stopping;
    if (mps_stop(&service, &stopping) != CK_OK)
        report_failure("stopping MPS", stopping.message);
    return status;
}

ck_status bench_sharing(const bench *run, ck_error *err)
{
    outcome ours = {0}, theirs = {0};
    CK_TRY(measure(run, CKD_WORKER, NULL, &ours, err));
    if (!team_stop_all())
        return ck_fail(err, CK_ERR_SYSTEM, "a worker did not exit cleanly");

    /* ckd's figures stand even if the peer fails. */
    const ck_status status = run->has_cublas ? measure_under_mps(run, &theirs, err) : CK_OK;
    const char *peer = run->has_cublas && status == CK_OK ? "cuBLASLt, MPS" : NULL;
    json_t *details = peer ? json_pack("{s:s}", "peer_kernel", theirs.status.kernel) : NULL;
    report_figure(
        (figure){"req/s", true, ours.rate, peer, theirs.rate, ours.status.kernel, details},
        "sharing, %zu processes", process_count(run));
    report_figure((figure){"us", false, ours.p50, peer, .peer = theirs.p50}, "sharing p50");
    report_figure((figure){"us", false, ours.p99, peer, .peer = theirs.p99}, "sharing p99");
    report_figure((figure){"runs", .ckd = ours.mean_batch}, "sharing mean batch");
    return status;
}
