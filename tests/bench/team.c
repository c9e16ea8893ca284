#include "tests/bench/team.h"

#include "tests/support/daemon.h"

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ANSWER_TIMEOUT_S = 120, EXIT_TIMEOUT_S = 10 };

static team *teams;

static void set_timeout(int socket, int seconds)
{
    const struct timeval limit = {.tv_sec = seconds};
    if (setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) != 0)
        err(1, "SO_RCVTIMEO");
}

static void add_worker(team *workers, char *const *env)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        err(1, "socketpair");
    const pid_t pid = fork();
    if (pid < 0)
        err(1, "fork");
    if (pid == 0) {
        for (; env && *env; env++)
            putenv(*env);
        const char *path = test_program_path(workers->program);
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && dup2(ends[1], STDIN_FILENO) >= 0)
            execl(path, path, (char *)NULL);
        warn("%s", path);
        _exit(127);
    }
    close(ends[1]);
    set_timeout(ends[0], ANSWER_TIMEOUT_S);
    workers->pids[workers->size] = pid;
    workers->sockets[workers->size++] = ends[0];
}

static ck_status tell(const team *workers, size_t i, const request *asked, ck_error *error)
{
    if (send(workers->sockets[i], asked, sizeof *asked, MSG_NOSIGNAL) != sizeof *asked)
        return ck_fail(error, CK_ERR_SYSTEM, "%s has died", workers->program);
    return CK_OK;
}

static ck_status receive(const team *workers, size_t i, void *data, size_t bytes, ck_error *error)
{
    for (size_t done = 0; done < bytes;) {
        const ssize_t got =
            TEMP_FAILURE_RETRY(recv(workers->sockets[i], (char *)data + done, bytes - done, 0));
        if (got < 0 && errno == EAGAIN)
            return ck_fail(error, CK_ERR_TIMEOUT, "%s did not answer in %d s", workers->program,
                           ANSWER_TIMEOUT_S);
        if (got <= 0)
            return ck_fail(error, CK_ERR_SYSTEM, "%s has died", workers->program);
        done += (size_t)got;
    }
    return CK_OK;
}

static ck_status hear(team *workers, size_t i, verb asked, ck_error *error)
{
    reply answer;
    CK_TRY(receive(workers, i, &answer, sizeof answer, error));
    CK_TRY(receive(workers, i, samples_extend(&workers->timings, answer.sample_count),
                   answer.sample_count * sizeof(float), error));
    if (asked == LOOP)
        workers->rate = (i ? workers->rate : 0) + answer.sample_count / answer.seconds;
    if (asked == TUNE || asked == CHECK || asked == STATUS) {
        if (i == 0)
            workers->status = answer.status;
        workers->status.under_mps = workers->status.under_mps && answer.status.under_mps;
    }
    if (answer.error.status != CK_OK)
        return ck_fail(error, answer.error.status, "%s: %s", workers->program,
                       answer.error.message);
    return CK_OK;
}

ck_status team_tell(team *workers, request asked, ck_error *error)
{
    for (size_t i = 0; i < workers->size; i++) {
        asked.problem.seed = i;
        CK_TRY(tell(workers, i, &asked, error));
    }
    return CK_OK;
}

ck_status team_hear(team *workers, verb asked, ck_error *error)
{
    for (size_t i = 0; i < workers->size; i++)
        CK_TRY(hear(workers, i, asked, error));
    return CK_OK;
}

ck_status team_ask(team *workers, request asked, ck_error *error)
{
    CK_TRY(team_tell(workers, asked, error));
    return team_hear(workers, asked.verb, error);
}

static team *create(const char *program, size_t size, char *const *env)
{
    team *workers = calloc(1, sizeof *workers);
    if (!workers)
        err(1, "a team");
    workers->program = program;
    workers->next = teams;
    teams = workers;
    while (workers->size < size)
        add_worker(workers, env);
    return workers;
}

team *team_of(const char *program)
{
    for (team *each = teams; each; each = each->next)
        if (strcmp(each->program, program) == 0)
            return each;
    return create(program, 1, NULL);
}

ck_status team_start(const char *program, size_t size, problem job, char *const *env, team **out,
                     ck_error *error)
{
    team *workers = *out = create(program, size, env);
    CK_TRY(team_ask(workers, (request){.verb = OPEN, .problem = job}, error));
    for (size_t i = 0; i < size; i++) {
        CK_TRY(tell(workers, i, &(request){.verb = TUNE, .seconds = 1e-3}, error));
        CK_TRY(hear(workers, i, TUNE, error));
    }
    return CK_OK;
}

/* A worker exits at the end of its input, and its socket closes when it has. */
static bool stop(team *workers)
{
    bool clean = true, patient = true;
    for (size_t i = 0; i < workers->size; i++)
        shutdown(workers->sockets[i], SHUT_WR);
    for (size_t i = 0; i < workers->size; i++) {
        char unread[4096];
        ssize_t got = 0;
        set_timeout(workers->sockets[i], EXIT_TIMEOUT_S);
        do
            got = recv(workers->sockets[i], unread, sizeof unread, patient ? 0 : MSG_DONTWAIT);
        while (got > 0);
        if (got < 0) {
            kill(workers->pids[i], SIGKILL);
            patient = false;
        }
        int status = -1;
        waitpid(workers->pids[i], &status, 0);
        close(workers->sockets[i]);
        clean = clean && status == 0;
    }
    return clean;
}

bool team_stop_all(void)
{
    bool clean = true;
    while (teams) {
        team *first = teams;
        teams = first->next;
        clean = stop(first) && clean;
        samples_clear(&first->timings);
        free(first);
    }
    return clean;
}
