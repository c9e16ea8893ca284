#include "tests/bench/subject.h"

#include "tests/bench/report.h"
#include "tests/bench/team.h"
#include "tests/support/daemon.h"

#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { START_TIMEOUT_S = 120, STOP_TIMEOUT_S = 20 };

static test_daemon ckd;
static const char *const *daemon_args;
static subject_setup running;

static void kill_daemon(int signal)
{
    (void)signal;
    if (ckd.pid > 0)
        kill(ckd.pid, SIGKILL);
}

void subject_stop_workers(const char *benchmark)
{
    if (!team_stop_all())
        report_failure(benchmark, "a worker did not exit cleanly");
}

void subject_stop(bool show_log)
{
    subject_stop_workers("workers");
    alarm(STOP_TIMEOUT_S);
    const bool clean = !ckd.pid || test_daemon_stop(&ckd) == 0;
    alarm(0);
    if (!clean)
        report_failure("ckd", "it did not exit cleanly");
    if (!clean || show_log)
        fprintf(stderr, "ckd's log:\n%s", test_daemon_log(&ckd));
}

/* The harness's arguments come last, and so prevail. */
static bool launch_daemon(subject_setup wanted)
{
    const char *args[SUBJECT_MAX_ARGS + 4] = {NULL};
    size_t count = 0;
    for (; daemon_args[count]; count++)
        args[count] = daemon_args[count];
    if (!wanted.tuning)
        args[count++] = "--tune-after=never";
    char cache[sizeof ckd.folder + sizeof "/cache"];
    snprintf(cache, sizeof cache, "%s/cache", ckd.folder);
    if (wanted.own_cache) {
        args[count++] = "--cache-dir";
        args[count++] = cache;
    }
    running = wanted;
    return test_daemon_launch(&ckd, args, NULL, -1);
}

ck_status subject_start(bench *run, subject_setup wanted, ck_error *error)
{
    if (ckd.pid)
        return CK_OK;
    alarm(START_TIMEOUT_S);
    const bool ready = launch_daemon(wanted);
    alarm(0);
    if (!ready)
        return ck_fail(error, CK_ERR_CONNECT, "ckd did not start (status %d)", ckd.exit_status);

    team *scout = NULL;
    const problem job = {64, 64, 64, CK_F16, .residency = ALL_ON_HOST};
    CK_TRY(team_start(CKD_WORKER, 1, job, NULL, &scout, error));
    const side_status *found = &scout->status;
    report_machine(json_pack("{s:s, s:s, s:s, s:s, s:s?, s:i, s:b}", "device", found->device,
                             "backend", found->backend, "target", found->target, "driver",
                             found->driver, "warning", found->warning, "cores",
                             (int)sysconf(_SC_NPROCESSORS_ONLN), "small", run->small));
    if (*found->warning)
        warnx("ckd warns: %s", found->warning);

    char *peer = test_program_path(CUBLAS_WORKER);
    const bool nvidia = strncmp(found->target, "sm_", 3) == 0;
    run->has_cublas = nvidia && access(peer, X_OK) == 0;
    if (!run->has_cublas)
        warnx("no peers: %s", nvidia ? "the build found no cuBLASLt" : "they need an NVIDIA GPU");
    free(peer);
    team_stop_all();
    return CK_OK;
}

void subject_stop_unless(subject_setup wanted)
{
    if (wanted.tuning != running.tuning || wanted.own_cache != running.own_cache)
        subject_stop(false);
}

const char *subject_open(const char *const *args)
{
    daemon_args = args;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = kill_daemon, .sa_flags = SA_RESTART},
              NULL);
    test_daemon_init(&ckd);
    setenv("CKD_SOCKET", ckd.socket, 1);
    return ckd.folder;
}

void subject_close(void)
{
    subject_stop(false);
    test_daemon_cleanup(&ckd);
}
