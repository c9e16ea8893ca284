/* The conformance suite: the public API's results, on whichever backend the arguments choose. */
#include "tests/conformance/suite.h"
#include "tests/support/daemon.h"

#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

enum { EXIT_SKIPPED = 77, MAX_LISTED = 32 };

static const char usage[] =
    "usage: conformance_suite [OPTION...] [-- CKD_ARGUMENT...]\n"
    "  --scale small|normal|large   for emulation, any backend (default), or a real GPU\n"
    "  --only GLOB                  run only the tests that match; it may be repeated\n"
    "  --except GLOB                leave out those that match; it may be repeated\n"
    "  --env NAME=VALUE             add to the daemon's environment\n"
    "  --expect-kernel TEXT         fail unless the name of a kernel that ran contains it\n"
    "  --expect-warning TEXT        the device's warning must contain it, instead of being empty\n"
    "  --background                 run at background priority, and so in slices\n"
    "  --needs-gpu                  exit with 77 if this machine has no GPU\n";

typedef struct list {
    const char *items[MAX_LISTED + 1];
    size_t count;
} list;

static list wanted, unwanted, daemon_env, expected_kernels;
static const char *expected_warning;
static const char *const *daemon_arguments;
static test_daemon ckd;
static unsigned daemons_lost;

static void append(list *to, const char *item)
{
    if (to->count == MAX_LISTED)
        errx(2, "an option is given more than %d times", MAX_LISTED);
    to->items[to->count++] = item;
}

static bool matches(const list *globs, const char *name)
{
    for (size_t i = 0; i < globs->count; i++)
        if (fnmatch(globs->items[i], name, 0) == 0)
            return true;
    return false;
}

static scale scale_named(const char *name)
{
    static const char *const names[] = {"small", "normal", "large"};
    for (size_t i = 0; i < CK_COUNTOF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return (scale)i;
    errx(2, "--scale is small, normal or large, not %s", name);
}

static void parse_options(int argc, char **argv)
{
    static const struct option options[] = {
        {"scale", required_argument, NULL, 's'},
        {"only", required_argument, NULL, 'o'},
        {"except", required_argument, NULL, 'x'},
        {"env", required_argument, NULL, 'e'},
        {"expect-kernel", required_argument, NULL, 'k'},
        {"expect-warning", required_argument, NULL, 'w'},
        {"background", no_argument, NULL, 'b'},
        {"needs-gpu", no_argument, NULL, 'g'},
        {0},
    };
    suite.scale = SCALE_NORMAL;
    for (int option; (option = getopt_long(argc, argv, "+", options, NULL)) != -1;) {
        switch (option) {
        case 's':
            suite.scale = scale_named(optarg);
            break;
        case 'o':
            append(&wanted, optarg);
            break;
        case 'x':
            append(&unwanted, optarg);
            break;
        case 'e':
            append(&daemon_env, optarg);
            break;
        case 'k':
            append(&expected_kernels, optarg);
            break;
        case 'w':
            expected_warning = optarg;
            break;
        case 'b': {
            ck_policy policy = ck_policy_defaults();
            policy.priority = CK_PRIORITY_BACKGROUND;
            ck_set_thread_policy(&policy, NULL);
            break;
        }
        case 'g':
            if (access("/dev/nvidiactl", F_OK) != 0 && access("/dev/kfd", F_OK) != 0)
                errx(EXIT_SKIPPED, "skipped: this machine has no GPU");
            break;
        default:
            fputs(usage, stderr);
            exit(2);
        }
    }
}

static bool start_daemon(void)
{
    if (!test_daemon_start(&ckd, daemon_arguments, daemon_env.items))
        return false;
    suite.connect = ck_connect_defaults();
    suite.connect.socket = ckd.socket;
    suite.connect.device = 0;
    suite.connect.reconnect_ms = 0; /* nothing restarts this daemon */
    ck_info *info = NULL;
    if (ck_connect(&suite.connect, &suite.client, &suite.err) != CK_OK ||
        ck_info_get(suite.client, &info, &suite.err) != CK_OK) {
        warnx("%s", suite.err.message);
        return false;
    }
    const ck_device_info *device = info->devices[info->device];
    printf("%s backend on %s %s\n", device->backend, device->name, device->target);
    ck_info_free(info);
    return true;
}

/* A GPU fault or a hang has failed one test. The others get a new daemon. */
static void replace_lost_daemon(void)
{
    ck_info *info = NULL;
    if (!suite.stuck && ck_info_get(suite.client, &info, NULL) == CK_OK) {
        ck_info_free(info);
        return;
    }
    warnx("ckd is lost, and said:\n%s", test_daemon_log(&ckd));
    test_daemon_cleanup(&ckd);
    ck_disconnect(suite.client);
    suite.stuck = false;
    daemons_lost++;
    if (!start_daemon())
        errx(1, "ckd does not start again, and said:\n%s", test_daemon_log(&ckd));
}

typedef struct named_test {
    const char *name;
    void (*run)(void);
} named_test;

static void run_named(void **state)
{
    const named_test *test = *state;
    replace_lost_daemon();
    suite_reset();
    test->run();
    suite_finish();
    if (suite.failures)
        fail_msg("%u wrong results", suite.failures);

    /* A backend that has fallen back to a slower path is right, but not what was to be tested. */
    ck_info *info = suite_info(suite.client);
    char warning[CK_MESSAGE_SIZE];
    snprintf(warning, sizeof warning, "%s", info->devices[info->device]->warning);
    ck_info_free(info);
    if (expected_warning ? !strstr(warning, expected_warning) : *warning != '\0')
        fail_msg("the device's warning is \"%s\"", warning);
}

static int run_suite(void)
{
    static named_test named[] = {
#define CONFORMANCE_TEST(name) {#name, test_##name},
#include "tests/conformance/list.h"
    };
    struct CMUnitTest conformance[CK_COUNTOF(named)];
    size_t count = 0;
    for (size_t i = 0; i < CK_COUNTOF(named); i++)
        if ((!wanted.count || matches(&wanted, named[i].name)) &&
            !matches(&unwanted, named[i].name))
            conformance[count++] = (struct CMUnitTest){
                .name = named[i].name, .test_func = run_named, .initial_state = &named[i]};
    int failed = _cmocka_run_group_tests("conformance", conformance, count, NULL, NULL);

    suite_print_kernels();
    if (suite.cases == 0) {
        warnx("no test matches --only");
        failed++;
    }
    for (size_t i = 0; i < expected_kernels.count; i++) {
        if (!suite_saw_kernel(expected_kernels.items[i])) {
            warnx("no kernel with \"%s\" in its name ran", expected_kernels.items[i]);
            failed++;
        }
    }
    suite_forget_kernels();
    return failed;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    parse_options(argc, argv);
    daemon_arguments = (const char *const *)argv + optind;

    bool passed = start_daemon() && run_suite() == 0 && daemons_lost == 0;
    ck_disconnect(suite.client);
    passed = !suite.stuck && test_daemon_stop(&ckd) == 0 && passed;
    if (!passed)
        warnx("failed; ckd exited with %d, and said:\n%s", ckd.exit_status, test_daemon_log(&ckd));
    test_daemon_cleanup(&ckd);
    return passed ? 0 : 1;
}
