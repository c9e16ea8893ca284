/* Starting and stopping. */
#include "tests/system/daemon/proc.h"
#include "tests/system/daemon/raw.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static void expect_exit(const char *const *args, int status, const char *says)
{
    test_daemon daemon;
    const bool ready = test_daemon_start(&daemon, args, NULL);
    if (ready || daemon.exit_status != status || !strstr(test_daemon_log(&daemon), says))
        fail_msg("%s: exit status %d: %s", args[0], daemon.exit_status, test_daemon_log(&daemon));
    test_daemon_cleanup(&daemon);
}

static void expect_refused_at(const char *path, const char *says)
{
    expect_exit((const char *[]){"--socket", path, "--backend", "cpu", NULL}, 1, says);
}

static void options_are_checked(void **state)
{
    static const struct {
        const char *args[5];
        int status;
        const char *says;
    } cases[] = {
        {{"--help"}, 0, "--pool-cap SIZE"},
        {{"--version"}, 0, "ckd " CKD_VERSION "\n"},
        {{"--frobnicate"}, 2, "unknown option --frobnicate"},
        {{"stray"}, 2, "unexpected argument 'stray'"},
        {{"--backend"}, 2, "--backend needs a value"},
        {{"--backend", "tpu"}, 2, "'tpu', not auto, hip or cpu"},
        {{"--device", "-1"}, 2, "'-1', not a GPU's number"},
        {{"--device", "1", "--device", "1"}, 2, "twice"},
        {{"--device", "0", "--backend", "cpu"}, 2, "the backend is cpu"},
        {{"--pool-cap", "0"}, 2, "not a size"},
        {{"--pool-cap", "3Gx"}, 2, "--pool-cap is '3Gx', not a size"},
        {{"--pool-cap", "16777216T"}, 2, "not a size"},
        {{"--user-device", "lots"}, 2, "--user-device is 'lots'"},
        {{"--metrics", "65536"}, 2, "'65536', not a port"},
        {{"--config", "/dev/null/ckd.conf"}, 2, "cannot read /dev/null/ckd.conf"},
        {{"--socket", "/dev/null/ckd.sock"}, 1, "(--socket chooses another path): Not a directory"},
        {{"--socket", ""}, 2, "1 to 107 bytes"},
    };
    (void)state;
    for (size_t i = 0; i < CK_COUNTOF(cases); i++)
        expect_exit(cases[i].args, cases[i].status, cases[i].says);
}

static void a_live_socket_is_refused_and_a_stale_one_replaced(void **state)
{
    test_daemon *daemon = *state;
    struct stat file;
    assert_int_equal(stat(daemon->socket, &file), 0);
    assert_int_equal(file.st_mode & 07777, 0660);
    expect_refused_at(daemon->socket, "already running");
    raw_expect_newcomer_served(daemon->socket);

    kill(daemon->pid, SIGKILL);
    test_daemon_wait(daemon);
    assert_int_equal(access(daemon->socket, F_OK), 0);
    assert_true(test_daemon_launch(daemon, raw_cpu_args, NULL, -1));
    raw_expect_newcomer_served(daemon->socket);
}

static int listen_at(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(fd, 8), 0);
    return fd;
}

static void what_is_not_its_own_is_never_deleted(void **state)
{
    test_daemon *daemon = *state;
    assert_int_equal(test_daemon_stop(daemon), 0);
    close(creat(daemon->socket, 0600));
    expect_refused_at(daemon->socket, "not a socket");
    assert_int_equal(unlink(daemon->socket), 0);

    const int listener = listen_at(daemon->socket);
    expect_refused_at(daemon->socket, "already listening");
    assert_int_equal(unlink(daemon->socket), 0);
    close(listener);
}

static void an_activating_socket_is_served_and_left_in_place(void **state)
{
    test_daemon *daemon = *state;
    assert_int_equal(test_daemon_stop(daemon), 0);
    const int listener = listen_at(daemon->socket);
    for (int start = 0; start < 2; start++) {
        raw early;
        raw_connect(&early, daemon->socket);
        assert_true(test_daemon_launch(daemon, raw_cpu_args, NULL, listener));
        raw_greet(&early);
        raw_close(&early);
        raw_expect_newcomer_served(daemon->socket);
        assert_int_equal(test_daemon_stop(daemon), 0);
    }
    close(listener);
}

static void an_unusable_cache_folder_is_a_warning(void **state)
{
    test_daemon *daemon = *state;
    assert_int_equal(test_daemon_stop(daemon), 0);
    assert_null(strstr(test_daemon_log(daemon), "cache"));
    char file[128];
    snprintf(file, sizeof file, "%s/log", daemon->folder);
    assert_true(test_daemon_launch(
        daemon, (const char *[]){"--backend", "cpu", "--cache-dir", file, NULL}, NULL, -1));
    assert_non_null(strstr(test_daemon_log(daemon), "cannot use the cache folder"));
    raw_expect_newcomer_served(daemon->socket);
}

/* With no paths on its command line and no standard streams. Root's default socket is the
 * system's, so root starts it as another user. */
static void launch_bare(test_daemon *daemon, const char *runtime, const char *cache)
{
    enum { NOBODY = 65534 };
    char variables[3][160], *program = test_program_path("ckd");
    snprintf(variables[0], sizeof variables[0], "NOTIFY_SOCKET=%s/notify", daemon->folder);
    snprintf(variables[1], sizeof variables[1], "XDG_RUNTIME_DIR=%s", runtime);
    snprintf(variables[2], sizeof variables[2], "XDG_CACHE_HOME=%s", cache);
    const int file = open(program, O_RDONLY | O_CLOEXEC); /* that user may not reach its folder */
    free(program);
    daemon->pid = fork();
    assert_true(daemon->pid >= 0);
    if (daemon->pid == 0) {
        if (geteuid() == 0 &&
            (chown(daemon->folder, NOBODY, NOBODY) != 0 ||
             chown(strchr(variables[0], '/'), NOBODY, NOBODY) != 0 || setuid(NOBODY) != 0))
            _exit(126);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (int fd = 0; fd <= STDERR_FILENO; fd++)
            close(fd);
        fexecve(file, (char *[]){"ckd", "--config", "/dev/null", "--backend", "cpu", NULL},
                (char *[]){variables[0], variables[1], variables[2], NULL});
        _exit(127);
    }
    close(file);
    assert_true(test_daemon_await(daemon, "READY=1"));
}

static void it_runs_on_the_default_paths_without_standard_streams(void **state)
{
    (void)state;
    test_daemon daemon;
    test_daemon_init(&daemon);
    char cache[96], made[128];
    snprintf(cache, sizeof cache, "%s/new/caches", daemon.folder);
    snprintf(made, sizeof made, "%s/ckd", cache);
    launch_bare(&daemon, daemon.folder, cache);
    raw_expect_newcomer_served(daemon.socket);
    struct stat folder;
    assert_int_equal(stat(made, &folder), 0);
    assert_int_equal(folder.st_mode, S_IFDIR | 0700);
    assert_int_equal(test_daemon_stop(&daemon), 0);
    test_daemon_cleanup(&daemon);
}

static void a_stop_signal_lets_submitted_runs_finish(void **state)
{
    static const int signals[] = {SIGTERM, SIGINT};
    test_daemon *daemon = *state;
    for (size_t i = 0; i < CK_COUNTOF(signals); i++) {
        assert_true(i == 0 || test_daemon_launch(daemon, raw_cpu_args, NULL, -1));
        raw client;
        raw_open(&client, daemon->socket);
        client.rows[0][0] = 0x1p-100F;
        for (uint64_t row = 0; row < 200; row++) /* with no wake-up, so all are still to do */
            raw_submit_gemm(&client, row, row + 1);
        kill(daemon->pid, signals[i]);
        assert_true(test_daemon_await(daemon, "STOPPING=1"));
        assert_int_equal(access(daemon->socket, F_OK), -1);
        assert_int_equal(raw_receive(&client), CK_ERR_DISCONNECTED);
        assert_int_equal(raw_wait(&client, client.submitted), CK_OK);
        assert_true(client.rows[200][0] == 0x1p100F);
        assert_int_equal(test_daemon_wait(daemon), 0);
        raw_close(&client);
    }
}

static void the_descriptor_limit_is_raised_and_reaching_it_is_survived(void **state)
{
    test_daemon *daemon = *state;
    struct rlimit usual, found;
    assert_int_equal(test_daemon_stop(daemon), 0);
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){128, usual.rlim_max}), 0);
    assert_true(test_daemon_launch(daemon, raw_cpu_args, NULL, -1));
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);

    const struct rlimit low = {proc_descriptors(daemon->pid) + 12, usual.rlim_max};
    assert_int_equal(prlimit(daemon->pid, RLIMIT_NOFILE, &low, &found), 0);
    assert_int_equal(found.rlim_cur, usual.rlim_max);
    raw served, crowd[40];
    raw_open(&served, daemon->socket);
    for (size_t i = 0; i < CK_COUNTOF(crowd); i++)
        raw_connect(&crowd[i], daemon->socket);
    PROC_EVENTUALLY(strstr(test_daemon_log(daemon), "new clients must wait"));
    raw_expect_service(&served);
    for (size_t i = 0; i < CK_COUNTOF(crowd); i++)
        raw_close(&crowd[i]);
    raw_close(&served);
    assert_int_equal(prlimit(daemon->pid, RLIMIT_NOFILE, &found, NULL), 0);
    raw_expect_newcomer_served(daemon->socket);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_are_checked),
        RAW_TEST(a_live_socket_is_refused_and_a_stale_one_replaced),
        RAW_TEST(what_is_not_its_own_is_never_deleted),
        RAW_TEST(an_activating_socket_is_served_and_left_in_place),
        RAW_TEST(an_unusable_cache_folder_is_a_warning),
        cmocka_unit_test(it_runs_on_the_default_paths_without_standard_streams),
        RAW_TEST(a_stop_signal_lets_submitted_runs_finish),
        RAW_TEST(the_descriptor_limit_is_raised_and_reaching_it_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
