/* What one more client costs: device memory while it idles, and time to its first result. */
#include "proto/clock.h"
#include "tests/bench/bench.h"
#include "tests/bench/report.h"
#include "tests/bench/team.h"
#include "tests/support/daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { IDLE_CLIENTS = 64, STARTS = 30, SMALL_COUNT = 4, PAUSE_MS = 50 };

static ck_status measure_memory(const bench *run, ck_error *err)
{
    const problem job = {64, 64, 64, CK_F16, .residency = ALL_ON_HOST};
    const size_t count = run->small ? SMALL_COUNT : IDLE_CLIENTS;
    team *first = NULL, *idle = NULL;
    CK_TRY(team_start(CKD_WORKER, 1, job, NULL, &first, err)); /* which loads the kernel */
    const side_status before = first->status;
    CK_TRY(team_start(CKD_WORKER, count, job, NULL, &idle, err));
    CK_TRY(team_ask(first, (request){.verb = STATUS}, err));

    const double taken = (double)before.memory_free - (double)first->status.memory_free;
    const double pooled = (double)first->status.pool_used - (double)before.pool_used;
    json_t *details = json_pack("{s:i, s:f, s:f}", "clients", (int)count, "driver_bytes_in_all",
                                taken, "pool_bytes_in_all", pooled);
    report_figure((figure){"KiB", .ckd = taken / (double)count / 1024, .details = details},
                  "device memory per idle client");
    return team_stop_all() ? CK_OK : ck_fail(err, CK_ERR_SYSTEM, "a worker did not exit cleanly");
}

/* The program limits its own time. */
static ck_status time_start(char *program, float *milliseconds, ck_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return ck_fail(err, CK_ERR_SYSTEM, "cannot create a pipe");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);

    pid_t pid = 0;
    int status = -1;
    const uint64_t started = clock_ns();
    if (posix_spawn(&pid, program, &actions, NULL, (char *[]){program, NULL}, environ) == 0)
        waitpid(pid, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    uint64_t finished = 0;
    const bool answered = read(ends[0], &finished, sizeof finished) == sizeof finished;
    close(ends[0]);
    if (status != 0 || !answered)
        return ck_fail(err, CK_ERR_SYSTEM, "%s failed (wait status %#x)", program, status);
    *milliseconds = (float)(finished - started) / 1e6f;
    return CK_OK;
}

ck_status bench_start_up(const bench *run, ck_error *err)
{
    CK_TRY(measure_memory(run, err));

    char *program = test_program_path("ckd-bench-first-result");
    samples times = {0};
    ck_status status = CK_OK;
    for (int i = 0; status == CK_OK && i < (run->small ? SMALL_COUNT : STARTS); i++) {
        poll(NULL, 0, PAUSE_MS); /* so the daemon is asleep, as a new client would find it */
        status = time_start(program, samples_extend(&times, 1), err);
    }
    if (status == CK_OK) {
        json_t *details = json_pack("{s:f, s:f}", "min", samples_percentile(&times, 0), "max",
                                    samples_percentile(&times, 100));
        report_figure((figure){"ms", .ckd = samples_percentile(&times, 50), .details = details},
                      "process start to first result");
    }
    samples_clear(&times);
    free(program);
    return status;
}
