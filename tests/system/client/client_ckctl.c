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
        {"gemm --type f128", 2, "--type takes one of f16, bf16, f32, f64, e4m3"},
        {"gemm --b-scale 128", 2, "a block such as 128x1, not \"128\""},
        {"gemm --alpha nan", 2, "--alpha takes a number"},
        {"gemm --verify=moon", 2, "one of cpu, gpu, not"},
        {"gemm -k 64 --lda 63", 1, "a's leading dimension is 63, but its rows have 64 elements"},
        {"gemm -m 8 -n 8 -k 8 --batch 2 --stride-d 0 --flush 0", 1, "its elements may overlap"},
        {"gemm -m 8 -n 8 -k 8 --repeats 1 --flush 0 --candidates", 0, "candidates: none"},
        {"tune", 2, "give -m, -n and -k, a file of shapes"},
        {"tune -m 8 shapes.csv", 2, "not both"},
        {"tune -m 8 --budget 0", 2, "--budget takes seconds"},
        {"tune -m 8", 0, "[1/1] f16 8x1024x1024: nothing to tune"},
        {"tune -m 100000 -n 100000 -k 100000", 1, "the run costs"},
        {"tune -m 8 --type f64 --d-type f16", 1, "f64"},
        {"tune /nonexistent.csv", 1, "cannot open /nonexistent.csv"},
        {"tune --import /nonexistent.json", 1, "/nonexistent.json"},
        {"tune --import /dev/null", 1, "/dev/null: line 1"},
        {"tune --export /nonexistent/file", 1, "cannot write /nonexistent/file"},
        {"kernel", 1, "name a target"},
        {"kernel --target h100", 1, "\"h100\" is not a target"},
        {"kernel --target gfx942 -m 0", 1, "the result is empty"},
        {"kernel --target gfx942 --processors 5000", 1, "limit of 4096"},
        {"kernel --target gfx942 --launch 2", 1, "--launch is 2, but the last is 1"},
        {"kernel --target gfx942", 0, "for gfx942 with 304 processors"},
        {"kernel --target sm_90a", 0, "a CUtensorMap over b + 0"},
        {"kernel --target sm_90a -k 1023", 0, "This is launch 2 of 2"},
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

static void every_form_passes_both_checks(void **state)
{
    (void)state;
    static const char *const forms[] = {
        "--type f64 --alpha -2 --beta 0.5 --d-layout column",
        "--type f32 --precision split --lda 70 --ldb 90 --ldd 50",
        "--type f32 --precision tf32 --init integers",
        "--type bf16 --d-type f32 --batch 3 --stride-b 0 --beta 1 --bias --activation gelu",
        "--type fp8 --a-scale row --b-scale column --d-type e5m2",
        "--type e4m3_fnuz --a-scale 1x16 --b-scale 16x16",
        "--type i8 --alpha 3 --beta -1 --bias",
        "--type i8 --a-scale tensor --d-type i8 --alpha 0.01",
        "--type i4 --b-scale 32x1 --b-memory constant",
        "--schedule split-k --splits 3 --reduction atomic --init ones --warm-up 2",
        "--schedule stream-k --init zeros",
    };
    for (size_t i = 0; i < 2 * CK_COUNTOF(forms); i++) {
        char arguments[256];
        snprintf(arguments, sizeof arguments, "gemm -m 21 -n 34 -k 67 --repeats 2 --flush 0 %s %s",
                 forms[i / 2], i % 2 ? "--verify gpu" : "--verify=cpu");
        expect_output(arguments, 0, "verify: passed");
    }
}

static void tune_reads_tables_as_people_save_them(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        int want;
        const char *says;
    } cases[] = {
        {"set,m,n,k,a_t,b_t\nx,1,2,3,0,1\nx,4,5,6,T,N", 0, "[2/2] f16 4x5x6"},
        {"\xef\xbb\xbfK;N;M\r\n3;2;1\r\n;;\r\n", 0, "[1/1] f16 1x2x3"},
        {"Our shapes\n\nm\tn\tk\tType\td_type\n\"1\"\t 2\t3\tBF16\tf32\n", 0, "bf16 -> f32 1x2x3"},
        {"m,n,k\n1.0,2,3\n", 0, "[1/1] f16 1x2x3"},
        {"layer,m,n,k\nq,1,2,3\nTotal,1,2,3\n", 0, "[1/1] f16 1x2x3"},
        {"m,n,k\n1.000,2,3\n", 1, "not \"1.000\""},
        {"m,n,k,typo\n1,2,3,bf16\n", 0, "ignoring column \"typo\""},
        {"m,n,k\n1,2,3\n\n\"5,124\",2,3\n", 1, "line 4: -m takes a whole number"},
        {"m,n,k\n5,124,2,3\n", 1, "line 2: it has 4 cells, and the header 3"},
        {"m,n,k\n1,2\n", 1, "line 2: -k takes a whole number"},
        {"m,n,k,a_t\n1,2,3,2\n", 1, "line 2: a_t takes one of 0, 1"},
        {"m,n,k,m\n1,2,3,4\n", 1, "line 1: column m comes twice"},
        {"1,2,3\n", 1, "no line names the columns m, n and k"},
        {"m,n,k\n", 1, "no shapes"},
        {"m,n,k,lda\n1,2,3,1\n4,5,6,\n", 1, "[2/2] f16 4x5x6: nothing to tune"},
    };
    char arguments[128];
    snprintf(arguments, sizeof arguments, "tune %s/shapes.csv", server.folder);
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        FILE *file = fopen(arguments + strlen("tune "), "we");
        assert_non_null(file);
        fputs(cases[i].text, file);
        assert_int_equal(fclose(file), 0);
        expect_output(arguments, cases[i].want, cases[i].says);
    }
}

static void conv_and_attention_pass_their_checks(void **state)
{
    (void)state;
    static const struct {
        const char *arguments, *says;
    } cases[] = {
        {"conv -c 8 -k 6 --size 9x7", "x [1, 8, 9, 7], w [6, 8, 3, 3], result [1, 6, 7, 5]"},
        {"conv -n 2 -c 4 -k 6 --groups 2 --size 30 --stride 2 --padding 3 --type bf16",
         "[2, 6, 17]"},
        {"conv -c 3 -k 4 --size 5x6x7 --window 1x3x2 --dilation 2 --layout nchw --type f32",
         "[1, 4, 5, 2, 5]"},
        {"conv -c 16 -k 8 --size 6x6 --bias --residual --relu --w-memory device",
         "residual [1, 8, 4, 4]"},
        {"conv -c 16 -k 8 --size 6x6 --bias --residual --relu --type i8", "conv i8"},
        {"attention --heads 4 --kv-heads 2 --queries 9 --keys 20 --dim 8", "k [1, 2, 20, 8]"},
        {"attention --heads 2 --queries 20 --keys 9 --causal bottom-right --type bf16",
         "attention bf16"},
        {"attention --batch 2 --queries 33 --keys 12 --causal top-left --window 4 --layout bshd "
         "--type f32",
         "[2, 16, 33, 64]"},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        char arguments[256];
        snprintf(arguments, sizeof arguments, "%s --verify --repeats 1 --flush 0",
                 cases[i].arguments);
        expect_output(arguments, 0, cases[i].says);
        assert_non_null(strstr(output, "verify: passed"));
    }
    expect_output("conv --size 4x4 --stride 1x1x1", 2, "--stride has 3 numbers, but --size has 2");
    expect_output("conv --size 1x2x3x4", 2, "--size takes at most 3 numbers");
    expect_output("conv --groups 5", 2, "--groups must divide --channels");
    expect_output("conv --type f64", 1, "conv: x is f64");
    expect_output("attention --dim 0", 2, "--dim takes a whole number from 1");
    expect_output("attention --verify gpu", 1, "--verify gpu is for GEMM");

    json_t *report = ckctl_json(
        "attention --json --heads 1 --queries 4 --dim 8 --causal top-left --repeats 1 --flush 0",
        0);
    double ms, tflops;
    assert_int_equal(json_unpack(report, "{s:f, s:f}", "ms", &ms, "tflops", &tflops), 0);
    assert_float_equal(tflops * ms * 1e9, 4 * 8 * (1 + 2 + 3 + 4), 0.1);
    json_decref(report);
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
    assert_int_equal(json_array_size(tests), (6 * 3 + 12) * 2 + 30);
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
    expect_output("kernel --target gfx942", 0, "// kernel:   gemm_mfma_f16");
    json_t *failure = ckctl_json("gemm --json", 1);
    assert_string_equal(json_string_value(json_object_get(failure, "error")), "CK_ERR_CONNECT");
    json_decref(failure);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(commands_answer_in_words),
        DAEMON_TEST(every_form_passes_both_checks),
        DAEMON_TEST(tune_reads_tables_as_people_save_them),
        DAEMON_TEST(conv_and_attention_pass_their_checks),
        DAEMON_TEST(json_carries_the_numbers),
        DAEMON_TEST(self_test_checks_every_case_twice),
        DAEMON_TEST(without_a_daemon_it_says_how_to_start_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
