#include "tests/system/client/fixture.h"

#include <jansson.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static char output[1 << 16];

/* Runs ckctl at the private socket, with arguments that are parted by spaces. */
static int ckctl(const char *arguments)
{
    char words[256], *rest = words;
    snprintf(words, sizeof words, "%s", arguments);
    char *argv[32] = {test_program_path("ckctl"), "--socket", server.socket};
    for (size_t count = 3; rest && *rest; count++)
        argv[count] = strsep(&rest, " ");

    const int file = memfd_create("output", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, file, STDOUT_FILENO);
    if (!strstr(arguments, "--json"))
        posix_spawn_file_actions_adddup2(&actions, file, STDERR_FILENO);
    pid_t pid;
    int status;
    assert_int_equal(posix_spawn(&pid, argv[0], &actions, NULL, argv, environ), 0);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    memset(output, 0, sizeof output);
    assert_true(pread(file, output, sizeof output - 1, 0) > 0);
    posix_spawn_file_actions_destroy(&actions);
    close(file);
    free(argv[0]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static void expect_output(const char *arguments, int want, const char *says)
{
    const int got = ckctl(arguments);
    if (got != want || !strstr(output, says))
        fail_msg("ckctl %s: wanted %d and \"%s\", got %d:\n%s", arguments, want, says, got, output);
}

static json_t *ckctl_json(const char *arguments, int want)
{
    expect_output(arguments, want, "{");
    json_t *value = json_loads(output, 0, NULL);
    assert_non_null(value);
    return value;
}

static void commands_answer_in_words(void **state)
{
    (void)state;
    static const struct {
        const char *arguments;
        int want;
        const char *says;
    } cases[] = {
        {"--version", 0, "ckctl " CKD_VERSION},
        {"--help", 0, "doctor"},
        {"gemm --help", 0, "--verify"},
        {"", 2, "COMMAND"},
        {"frobnicate", 2, "no command \"frobnicate\""},
        {"status extra", 2, "Too many arguments"},
        {"status", 0, "clients    2, with this one"},
        {"status --device 7", 1, "7"},
        {"doctor", 0, "No errors"},
        {"gemm -m 12x", 2, "-m takes a whole number"},
        {"gemm --type f64", 2, "one of f16, fp16, bf16, f32, fp32, not \"f64\""},
        {"gemm --memory constant", 2, "one of device, shared, not"},
        {"gemm -m 9000000000000000000", 1, "a overflows"},
        {"gemm -m 100000000 -n 100000000 -k 1", 1, "bytes"},
        {"gemm -m 33 -n 17 -k 9 --repeats 3 --verify", 0, "verify: passed, 561 elements"},
        {"gemm -m 5 -n 6 -k 0 --repeats 2 --rotate 0 --verify", 0, "verify: passed, 30 elements"},
        {"gemm -m 5 -n 6 -k 7 --type bf16 --a-layout column --b-layout column --bias "
         "--activation silu --memory shared --b-memory constant --verify --repeats 300",
         0, "verify: passed"},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++)
        expect_output(cases[i].arguments, cases[i].want, cases[i].says);
}

static void json_carries_the_numbers(void **state)
{
    (void)state;
    json_t *gemm = ckctl_json("gemm --json -m 100 -n 50 -k 10 --type f32 --verify --rotate 1", 0);
    double ms, tflops, gbps;
    int passed, repeats;
    const char *kernel, *backend;
    assert_int_equal(json_unpack(gemm, "{s:f, s:f, s:f, s:s, s:i, s:{s:b}}", "ms", &ms, "tflops",
                                 &tflops, "gbps", &gbps, "kernel", &kernel, "repeats", &repeats,
                                 "verify", "passed", &passed),
                     0);
    assert_true(passed && *kernel);
    assert_float_equal(tflops * ms * 1e9, 2 * 100 * 50 * 10, 10);
    assert_float_equal(gbps * ms * 1e6, 4 * (1000 + 500 + 5000), 3);
    json_decref(gemm);

    json_t *status = ckctl_json("--json status", 0);
    int pid, runs;
    assert_int_equal(json_unpack(status, "{s:i, s:[{s:s, s:i}]}", "pid", &pid, "devices", "backend",
                                 &backend, "runs", &runs),
                     0);
    assert_int_equal(pid, server.pid);
    assert_string_equal(backend, "cpu");
    assert_true(runs > repeats);
    json_decref(status);
}

static void self_test_checks_every_case_twice(void **state)
{
    (void)state;
    json_t *report = ckctl_json("doctor --self-test --json", 0);
    const json_t *tests = json_object_get(report, "self_test");
    assert_int_equal(json_array_size(tests), 6 * 3 * 2);
    for (size_t i = 0; i < json_array_size(tests); i++) {
        int passed, checked;
        assert_int_equal(json_unpack(json_array_get(tests, i), "{s:{s:b, s:i}}", "verify", "passed",
                                     &passed, "checked", &checked),
                         0);
        assert_true(passed && checked > 0);
    }
    json_decref(report);
}

static void without_a_daemon_it_says_how_to_start_one(void **state)
{
    (void)state;
    assert_int_equal(test_daemon_stop(&server), 0);
    expect_output("status", 1, "Start one with `ckd --socket");
    expect_output("doctor", 1, "Start one with `ckd --socket");
    assert_non_null(strstr(output, "systemd"));
    json_t *failure = ckctl_json("gemm --json", 1);
    assert_string_equal(json_string_value(json_object_get(failure, "error")), "CK_ERR_CONNECT");
    json_decref(failure);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(commands_answer_in_words),
        DAEMON_TEST(json_carries_the_numbers),
        DAEMON_TEST(self_test_checks_every_case_twice),
        DAEMON_TEST(without_a_daemon_it_says_how_to_start_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
