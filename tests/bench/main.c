/* ckd-bench: measures a private daemon, beside its peers. */
#include "proto/clock.h"
#include "tests/bench/bench.h"
#include "tests/bench/report.h"
#include "tests/bench/shapes.h"
#include "tests/bench/subject.h"

#include <err.h>
#include <getopt.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

enum { MAX_SIDE = 1 << 24 };

/* What a benchmark needs of the harness. */
enum {
    /* It shares its workers with the next duel. Tuning is off unless ckd's arguments ask for it,
     * since the tuner would take its share of the GPU from the peer's time too. */
    DUEL = 1,
    UNTUNED = 2,   /* tuning is off even then */
    OWN_CACHE = 4, /* it ignores a --cache-dir, where earlier runs left their kernels */
};

/* start-up is first, since it reads the device's free memory, which the others disturb. first-call
 * comes before its kernels are compiled, and random before anything is tuned. */
static struct benchmark {
    const char *name, *summary;
    ck_status (*run)(const bench *run, ck_error *err);
    unsigned needs;
    bool chosen;
} benchmarks[] = {
    {"start-up", "memory per idle client, and time to a first result", bench_start_up},
    {"first-call", "what an unseen shape's first call adds", bench_first_call, OWN_CACHE},
    {"random", "200 fresh shapes, untuned, against cuBLASLt", bench_random, DUEL | UNTUNED},
    {"random8", "the same, rounded to multiples of 8", bench_random8, DUEL | UNTUNED},
    {"deepbench", "DeepBench's inference GEMMs, against cuBLASLt", bench_deepbench, DUEL},
    {"odd", "large shapes with odd sizes, against cuBLASLt", bench_odd, DUEL},
    {"int4", "int4 weights and few rows, against cuBLASLt in f16", bench_int4, DUEL},
    {"types", "large aligned shapes of every type, against cuBLASLt", bench_types, DUEL},
    {"gemm", "shapes of your choice, against cuBLASLt", bench_gemm, DUEL},
    {"round-trip", "a small GEMM from and to the host, against cuBLASLt", bench_round_trip},
    {"sharing", "16 processes and one weight, against cuBLASLt under MPS", bench_sharing},
};

static bench run = {.format = &formats[FORMAT_F16]};
static const char *json_path;
static const char *const *daemon_args;

static _Noreturn void usage(FILE *to, int status)
{
    fputs("usage: ckd-bench [NAME...] [OPTION...] [-- CKD_ARGUMENT...]\n"
          "  --json FILE           write the figures there too\n"
          "  --shape MxNxK         for gemm; may be repeated\n"
          "  --type TYPE           for gemm: f16 bf16 f32 tf32 split f64 fp8 int8 int4\n"
          "  --seed N              repeat a draw of random shapes\n"
          "  --small               tiny sizes, to try the harness or a CPU\n"
          "The GEMM benchmarks against cuBLASLt run untuned, unless ckd is given --tune-after.\n"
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

static const format *format_named(const char *name)
{
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        if (strcmp(name, formats[i].name) == 0)
            return &formats[i];
    warnx("there is no type %s", name);
    usage(stderr, 2);
}

static uint32_t seed_from(const char *text)
{
    char *end = NULL;
    const long long seed = strtoll(text, &end, 10);
    if (end == text || *end || seed < 0 || seed > UINT32_MAX)
        errx(2, "--seed is a number from 0 to %u, not %s", UINT32_MAX, text);
    return (uint32_t)seed;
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
        {"json", required_argument, NULL, 'j'},
        {"shape", required_argument, NULL, 's'},
        {"type", required_argument, NULL, 't'},
        {"small", no_argument, NULL, 'm'},
        {"seed", required_argument, NULL, 'r'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    if (getrandom(&run.seed, sizeof run.seed, 0) != sizeof run.seed)
        err(1, "getrandom");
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
            run.format = format_named(optarg);
            break;
        case 'r':
            run.seed = seed_from(optarg);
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
    if (argc - optind > SUBJECT_MAX_ARGS)
        errx(2, "more than %d arguments for ckd", SUBJECT_MAX_ARGS);
}

static bool is_tuned(unsigned needs)
{
    static const char option[] = "--tune-after";
    const size_t length = sizeof option - 1;
    bool tuned = !(needs & DUEL);
    for (const char *const *arg = daemon_args; *arg; arg++) {
        if (strncmp(*arg, option, length) != 0)
            continue;
        const char *value = (*arg)[length] == '=' ? *arg + length + 1 : arg[1];
        tuned = value && strcmp(value, "never") != 0;
    }
    return tuned && !(needs & UNTUNED);
}

static void run_benchmark(const struct benchmark *benchmark)
{
    const unsigned needs = benchmark->needs;
    const subject_setup wanted = {is_tuned(needs), needs & OWN_CACHE};
    const uint64_t start = clock_ns();
    subject_stop_unless(wanted);
    if (!(needs & DUEL))
        subject_stop_workers("workers");
    report_benchmark(benchmark->name);
    report_fact("tuning", json_boolean(wanted.tuning));

    ck_error error = {0};
    ck_status status = subject_start(&run, wanted, &error);
    if (status == CK_OK)
        status = benchmark->run(&run, &error);
    if (!(needs & DUEL))
        subject_stop_workers(benchmark->name);
    const double seconds = (double)(clock_ns() - start) / 1e9;
    report_fact("seconds", json_real(seconds));
    fprintf(stderr, "%s: %s after %.1f s\n", benchmark->name,
            status == CK_OK ? "done" : error.message, seconds);
    if (status != CK_OK) {
        report_failure(benchmark->name, error.message);
        subject_stop(true); /* the next benchmark gets a fresh one */
    }
    report_save(json_path); /* in case the run is cut short */
}

int main(int argc, char **argv)
{
    parse_options(argc, argv);
    run.folder = subject_open(daemon_args);

    for (size_t i = 0; i < CK_COUNTOF(benchmarks); i++)
        if (benchmarks[i].chosen)
            run_benchmark(&benchmarks[i]);

    subject_close();
    return report_finish(json_path) ? 0 : 1;
}
