/* The device-wide primitives, beside CUB. */
#include "tests/bench/primitives/race.h"
#include "tests/support/daemon.h"

#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "usage: ckd-bench-primitives [--size ITEMS] [--trials N] [--only GLOB] [-- CKD_OPTION...]\n"
    "  --size ITEMS  one length, instead of each algorithm's usual ones\n"
    "  --trials N    timings of each side, of which the median counts (default: 9)\n"
    "  --only GLOB   the algorithms whose names match\n";

static const algorithm algorithms[] = {
    {"reduce", {CK_OP_REDUCE, .with.reduce.axes = 1}, {CK_F32}, cub_sum, 10, 28, 1e-5},
    /* CUB adds its tiles one after another, which loses more digits. */
    {"scan", {CK_OP_SCAN}, {CK_F32}, cub_inclusive_sum, 10, 28, 1e-4},
    {"select", {CK_OP_SELECT}, {CK_F32, CK_BOOL}, cub_select, 10, 28},
    {"histogram",
     {CK_OP_HISTOGRAM, CK_U32, .with.histogram = {HISTOGRAM_BINS, 0, 1}},
     {CK_F32},
     cub_histogram_f32,
     10,
     28},
    {"histogram u8",
     {CK_OP_HISTOGRAM, CK_U32, .with.histogram = {HISTOGRAM_BINS, 0, 256}},
     {CK_U8},
     cub_histogram_u8,
     10,
     28},
    {"sort keys", {CK_OP_SORT}, {CK_U32}, cub_sort_keys, 14, 26},
    {"sort floats", {CK_OP_SORT}, {CK_F32}, cub_sort_floats, 14, 26},
    {"sort pairs", {CK_OP_SORT}, {CK_U32, CK_U32}, cub_sort_pairs, 14, 26},
};

typedef struct options {
    int64_t size, trials;
    const char *only;
} options;

static int64_t parse_count(const char *name, const char *text)
{
    char *end = NULL;
    const int64_t count = strtoll(text, &end, 0);
    if (*end || count < 1 || count > INT32_MAX)
        errx(2, "--%s is \"%s\": it must be a number from 1 to %d", name, text, INT32_MAX);
    return count;
}

static options parse(int argc, char **argv)
{
    static const struct option known[] = {{"size", required_argument, NULL, 's'},
                                          {"trials", required_argument, NULL, 't'},
                                          {"only", required_argument, NULL, 'o'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    options chosen = {0, 9, "*"};
    for (int key; (key = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (key == 's') {
            chosen.size = parse_count("size", optarg);
        } else if (key == 't') {
            chosen.trials = parse_count("trials", optarg);
        } else if (key == 'o') {
            chosen.only = optarg;
        } else {
            fputs(usage, key == 'h' ? stdout : stderr);
            exit(key == 'h' ? EXIT_SUCCESS : 2);
        }
    }
    return chosen;
}

static void measure(const algorithm *entry, const options *chosen)
{
    const int64_t last = chosen->size ? chosen->size : INT64_C(1) << entry->last_power;
    double logarithms = 0;
    int count = 0;
    race_prepare(entry, last);
    for (int64_t length = chosen->size ? last : INT64_C(1) << entry->first_power; length <= last;
         length *= 4, count++) {
        const race_times times = race_run(entry, length, (int)chosen->trials);
        printf("%-14s %10" PRId64 " %10.2f ", entry->name, length, times.ckd_us);
        if (times.cub_us > 0)
            printf("%10.2f %7.2fx  %s\n", times.cub_us, times.cub_us / times.ckd_us, times.kernel);
        else
            printf("%10s %8s  %s\n", "-", "-", times.kernel);
        logarithms += log(times.cub_us / times.ckd_us);
    }
    if (count > 1 && isfinite(logarithms))
        printf("%-14s %32s %7.2fx\n", entry->name, "geometric mean", exp(logarithms / count));
    fflush(stdout);
}

int main(int argc, char **argv)
{
    const options chosen = parse(argc, argv);
    test_daemon server;
    if (!test_daemon_start(&server, (const char *const *)argv + optind, NULL))
        errx(EXIT_FAILURE, "ckd did not start:\n%s", test_daemon_log(&server));
    ck_connect_options where = ck_connect_defaults();
    where.socket = server.socket;
    where.device = 0; /* CUB's */
    where.reconnect_ms = 0;
    ck_client *client = NULL;
    ck_error why;
    if (ck_connect(&where, &client, &why) != CK_OK)
        errx(EXIT_FAILURE, "%s", why.message);
    if (!race_open(client))
        warnx("there is no CUDA device: ckd runs alone, and its results go unchecked");

    printf("%-14s %10s %10s %10s %8s  %s\n", "algorithm", "items", "ckd, us", "CUB, us", "speed-up",
           "kernel");
    bool any = false;
    for (size_t i = 0; i < sizeof algorithms / sizeof *algorithms; i++) {
        if (fnmatch(chosen.only, algorithms[i].name, 0) == 0) {
            measure(&algorithms[i], &chosen);
            any = true;
        }
    }
    ck_disconnect(client);
    test_daemon_cleanup(&server);
    if (!any)
        errx(2, "no algorithm matches --only %s", chosen.only);
    return EXIT_SUCCESS;
}
