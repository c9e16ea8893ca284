/* Runs Netlib's level-3 tester for one precision's GEMM, with libckblas preloaded.
 * Usage: blas_netlib s|d FOLDER SHIM */
#include "tests/system/client/fixture.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#define SKIPPED 77

static char precision, *tester, *shim;

static void write_input(const char *path)
{
    FILE *input = fopen(path, "w");
    assert_non_null(input);
    fputs("'summary'\n6\n'snapshot'\n-1\nF\nF\nT\n16.0\n"
          "6\n0 1 2 3 9 65\n"
          "3\n0.0 1.0 0.7\n"
          "3\n0.0 1.0 1.3\n",
          input);
    fprintf(input, "%cGEMM  T\n", toupper(precision));
    assert_int_equal(fclose(input), 0);
}

/* For each of 9 pairs of transposes and 25 of m and n that are not 0, all of 6 k, 3 alpha and
 * 3 beta reach the daemon, but for beta = 1 with alpha = 0 or k = 0. */
enum { CALLS_THAT_COMPUTE = 9 * 25 * (6 * 3 * 3 - (5 + 3)) };

static void run_tester(void)
{
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        setenv("CKD_SOCKET", server.socket, 1);
        setenv("LD_PRELOAD", shim, 1);
        /* A sanitised shim brings its runtime to a program that was built without it. */
        setenv("ASAN_OPTIONS", "verify_asan_link_order=0:detect_leaks=0", 1);
        if (freopen("input", "r", stdin))
            execl(tester, tester, (char *)NULL);
        _exit(127);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void gemm_passes_and_runs_in_the_daemon(void **state)
{
    (void)state;
    assert_int_equal(chdir(server.folder), 0);
    write_input("input");
    run_tester();

    static char summary[1 << 16];
    FILE *file = fopen("summary", "r");
    assert_non_null(file);
    assert_true(fread(summary, 1, sizeof summary - 1, file) > 0);
    fclose(file);
    if (!strstr(summary, "GEMM  PASSED THE TESTS OF ERROR-EXITS") ||
        !strstr(summary, "GEMM  PASSED THE COMPUTATIONAL TESTS"))
        fail_msg("%s", summary);

    ck_info *info;
    EXPECT_OK(ck_info_get(client, &info, &last_error));
    assert_int_equal(info->devices[info->device]->runs, CALLS_THAT_COMPUTE);
    ck_info_free(info);
}

int main(int argc, char **argv)
{
    if (argc != 4 || asprintf(&tester, "%s/xblat3%s", argv[2], argv[1]) < 0)
        return EXIT_FAILURE;
    precision = argv[1][0];
    shim = argv[3];
    if (access(tester, X_OK) != 0) {
        printf("%s is absent: install libblas-test\n", tester);
        return SKIPPED;
    }
    const struct CMUnitTest tests[] = {DAEMON_TEST(gemm_passes_and_runs_in_the_daemon)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
