/* ckd-bench: measures a private daemon, beside its peers. */
#include "proto/clock.h"
#include "tests/bench/bench.h"
#include "tests/bench/report.h"
#include "tests/bench/team.h"
#include "tests/support/daemon.h"

#include <err.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { START_TIMEOUT_S = 120, STOP_TIMEOUT_S = 20, MAX_SIDE = 1 << 24 };

/* start-up is first, since it reads the device's free memory, which the others disturb. */
static struct benchmark {
    const char *name, *summary;
    ck_status (*run)(const bench *run, ck_error *err);
    bool chosen;
} benchmarks[] = {
    {"start-up", "memory per idle client, and time to a first result", bench_start_up, false},
    {"gemm", "operands on the device, against cuBLASLt", bench_gemm, false},
    {"round-trip", "a small GEMM from and to the host, against cuBLASLt", bench_round_trip, false},
    {"sharing", "16 processes and one weight, against cuBLASLt under MPS", bench_sharing, false},
};

static bench run = {.type = CK_F16};
static const char *json_path;
static const char *const *daemon_args;
static test_daemon ckd;

static _Noreturn void usage(FILE *to, int status)
{
    fputs("usage: ckd-bench [NAME...] [OPTION...] [-- CKD_ARGUMENT...]\n"
          "  --json FILE           write the figures there too\n"
          "  --shape MxNxK         for gemm; may be repeated\n"
          "  --type f16|bf16|f32   for gemm\n"
          "  --small               tiny sizes, to try the harness or a CPU\n"
          "Names (all by default):\n",
          to);
    for (size_t i = 0; i < CK_COUNTOF(benchmarks); i++)
        fprintf(to, "  %-21s %s\n", benchmarks[i].name, benchmarks[i].summary);
    exit(status);
}

static void add_shape(const char *text)
{
    int64_t sides[3];
    const char *next = text;
    for (int i = 0; i < 3; i++) {
        char *end = NULL;
        sides[i] = strtoll(next, &end, 10);
        if (sides[i] < 1 || sides[i] > MAX_SIDE || *end != (i < 2 ? 'x' : '\0'))
            errx(2, "--shape is MxNxK, each from 1 to %d, not %s", MAX_SIDE, text);
        next = end + 1;
    }
    if (run.shape_count == BENCH_MAX_SHAPES)
        errx(2, "more than %d shapes", BENCH_MAX_SHAPES);
    run.shapes[run.shape_count++] = (problem){.m = sides[0], .n = sides[1], .k = sides[2]};
}

static ck_type type_named(const char *name)
{
    for (ck_type type = CK_F16; type <= CK_F32; type++)
        if (strcmp(name, ck_type_name(type)) == 0)
            return type;
    errx(2, "--type is f16, bf16 or f32, not %s", name);
}

static void choose(const char *name)
{
    for (size_t i = 0; i < CK_COUNTOF(benchmarks); i++) {
        if (strcmp(name, benchmarks[i].name) == 0) {
            benchmarks[i].chosen = true;
            return;
        }
    }
    warnx("there is no benchmark %s", name);
    usage(stderr, 2);
}

static void parse_options(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", required_argument, NULL, 'j'}, {"shape", required_argument, NULL, 's'},
        {"type", required_argument, NULL, 't'}, {"small", no_argument, NULL, 'm'},
        {"help", no_argument, NULL, 'h'},       {0},
    };
    bool named = false;
    for (int option; (option = getopt_long(argc, argv, "-h", options, NULL)) != -1;) {
        switch (option) {
        case 1:
            choose(optarg);
            named = true;
            break;
        case 'j':
            json_path = optarg;
            break;
        case 's':
            add_shape(optarg);
            break;
        case 't':
            run.type = type_named(optarg);
            break;
        case 'm':
            run.small = true;
            break;
        case 'h':
            usage(stdout, 0);
        default:
            usage(stderr, 2);
        }
    }
    for (size_t i = 0; !named && i < CK_COUNTOF(benchmarks); i++)
        benchmarks[i].chosen = true;
    daemon_args = (const char *const *)argv + optind;
}

static void kill_daemon(int signal)
{
    (void)signal;
    if (ckd.pid > 0)
        kill(ckd.pid, SIGKILL);
}

static int stop_daemon(void)
{
    alarm(STOP_TIMEOUT_S);
    const int status = test_daemon_stop(&ckd);
    alarm(0);
    return status;
}

/* Starts the daemon, and learns its device from a first small run. */
static ck_status start_daemon(ck_error *error)
{
    alarm(START_TIMEOUT_S);
    const bool ready = test_daemon_launch(&ckd, daemon_args, NULL, -1);
    alarm(0);
    if (!ready)
        return ck_fail(error, CK_ERR_CONNECT, "ckd did not start (status %d)", ckd.exit_status);

    team *scout = NULL;
    const problem job = {64, 64, 64, CK_F16, .residency = ALL_ON_HOST, .sets = 1};
    CK_TRY(team_start(CKD_WORKER, 1, job, NULL, &scout, error));
    const side_status *found = &scout->status;
    report_machine(json_pack("{s:s, s:s, s:s, s:s, s:s?, s:i, s:b}", "device", found->device,
                             "backend", found->backend, "target", found->target, "driver",
                             found->driver, "warning", found->warning, "cores",
                             (int)sysconf(_SC_NPROCESSORS_ONLN), "small", run.small));
    if (*found->warning)
        warnx("ckd warns: %s", found->warning);

    char *peer = test_program_path(CUBLAS_WORKER);
    const bool nvidia = strncmp(found->target, "sm_", 3) == 0;
    run.has_cublas = nvidia && access(peer, X_OK) == 0;
    if (!run.has_cublas)
        warnx("no peers: %s", nvidia ? "the build found no cuBLASLt" : "they need an NVIDIA GPU");
    free(peer);
    team_stop_all();
    return CK_OK;
}

static void run_benchmark(const struct benchmark *benchmark)
{
    ck_error error = {0};
    const uint64_t start = clock_ns();
    ck_status status = ckd.pid ? CK_OK : start_daemon(&error);
    if (status == CK_OK)
        status = benchmark->run(&run, &error);
    if (!team_stop_all() && status == CK_OK)
        status = ck_fail(&error, CK_ERR_SYSTEM, "a worker did not exit cleanly");
    fprintf(stderr, "%s: %s after %.1f s\n", benchmark->name,
            status == CK_OK ? "done" : error.message, (double)(clock_ns() - start) / 1e9);
    if (status != CK_OK) {
        report_failure(benchmark->name, error.message);
        stop_daemon(); /* the next benchmark gets a fresh one */
        fprintf(stderr, "ckd's log:\n%s", test_daemon_log(&ckd));
    }
}

int main(int argc, char **argv)
{
    parse_options(argc, argv);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = kill_daemon, .sa_flags = SA_RESTART},
              NULL);
    test_daemon_init(&ckd);
    setenv("CKD_SOCKET", ckd.socket, 1);
    run.folder = ckd.folder;

    for (size_t i = 0; i < CK_COUNTOF(benchmarks); i++)
        if (benchmarks[i].chosen)
            run_benchmark(&benchmarks[i]);

    if (ckd.pid && stop_daemon() != 0) {
        report_failure("ckd", "it did not exit cleanly");
        fprintf(stderr, "ckd's log:\n%s", test_daemon_log(&ckd));
    }
    test_daemon_cleanup(&ckd);
    return report_finish(json_path) ? 0 : 1;
}
