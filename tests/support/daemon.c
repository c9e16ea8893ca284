#include "tests/support/daemon.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ARGS = 64, FIRST_PASSED_FD = 3, EXIT_CHECK_MS = 20 };

__attribute__((format(printf, 1, 2))) static char *text_of(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    const int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        err(1, "vasprintf");
    return text;
}

char *test_program_path(const char *name)
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        err(1, "/proc/self/exe");
    return text_of("%s/../bin/%s", dirname(self), name);
}

void test_daemon_init(test_daemon *daemon)
{
    /* Not $TMPDIR, which can be too long for a socket's path. */
    *daemon = (test_daemon){.folder = "/tmp/ckd-test-XXXXXX"};
    if (!mkdtemp(daemon->folder))
        err(1, "%s", daemon->folder);
    snprintf(daemon->socket, sizeof daemon->socket, "%s/ckd.sock", daemon->folder);

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/notify", daemon->folder);
    daemon->notify = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (daemon->notify < 0 || bind(daemon->notify, (struct sockaddr *)&address, sizeof address))
        err(1, "%s", address.sun_path);
}

static _Noreturn void become_daemon(const test_daemon *daemon, const char *const *args,
                                    const char *const *env, int listener)
{
    const int log = open(text_of("%s/log", daemon->folder), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (log < 0 || dup2(log, STDOUT_FILENO) < 0 || dup2(log, STDERR_FILENO) < 0)
        _exit(126);
    close(log);

    unsetenv("JOURNAL_STREAM");
    putenv(text_of("NOTIFY_SOCKET=%s/notify", daemon->folder));
    /* An hour: the emulator, a sanitizer or a loaded machine could pass for a hung GPU. */
    setenv("WATCHDOG_USEC", "3600000000", 0);
    for (; env && *env; env++)
        putenv(text_of("%s", *env));
    if (listener >= 0) {
        if (dup2(listener, FIRST_PASSED_FD) < 0 || fcntl(FIRST_PASSED_FD, F_SETFD, 0) < 0)
            _exit(126);
        putenv(text_of("LISTEN_PID=%d", getpid()));
        setenv("LISTEN_FDS", "1", 1);
    }

    const char *argv[MAX_ARGS] = {test_program_path("ckd"),
                                  "--config",
                                  "/dev/null",
                                  "--socket",
                                  daemon->socket,
                                  "--cache-dir",
                                  text_of("%s/cache", daemon->folder),
                                  "--state-dir",
                                  text_of("%s/state", daemon->folder)};
    for (size_t count = 9; args && *args && count < MAX_ARGS - 1; args++)
        argv[count++] = *args;
    execv(argv[0], (char *const *)argv);
    warn("%s", argv[0]);
    _exit(127);
}

bool test_daemon_launch(test_daemon *daemon, const char *const *args, const char *const *env,
                        int listener)
{
    const pid_t parent = getpid();
    daemon->pid = fork();
    if (daemon->pid < 0)
        err(1, "fork");
    if (daemon->pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
            _exit(126);
        become_daemon(daemon, args, env, listener);
    }
    return test_daemon_await(daemon, "READY=1");
}

bool test_daemon_start(test_daemon *daemon, const char *const *args, const char *const *env)
{
    test_daemon_init(daemon);
    return test_daemon_launch(daemon, args, env, -1);
}

static bool has_exited(test_daemon *daemon, int wait_flags)
{
    if (daemon->pid == 0)
        return true;
    int status = 0;
    const pid_t ended = (pid_t)TEMP_FAILURE_RETRY(waitpid(daemon->pid, &status, wait_flags));
    if (ended < 0)
        err(1, "waitpid");
    if (ended == 0)
        return false;
    daemon->pid = 0;
    daemon->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return true;
}

bool test_daemon_await(test_daemon *daemon, const char *text)
{
    for (;;) {
        const bool exited = has_exited(daemon, WNOHANG); /* first, so its last words are read */
        char message[1024] = "";
        if (recv(daemon->notify, message, sizeof message - 1, MSG_DONTWAIT) >= 0) {
            if (strstr(message, text))
                return true;
        } else if (exited) {
            return false;
        } else {
            poll(&(struct pollfd){.fd = daemon->notify, .events = POLLIN}, 1, EXIT_CHECK_MS);
        }
    }
}

const char *test_daemon_log(test_daemon *daemon)
{
    char *path = text_of("%s/log", daemon->folder);
    FILE *file = fopen(path, "re");
    if (!file)
        err(1, "%s", path);
    free(path);
    free(daemon->log);
    daemon->log = NULL;
    size_t capacity = 0;
    const bool empty = getdelim(&daemon->log, &capacity, '\0', file) < 0;
    fclose(file);
    return empty ? "" : daemon->log;
}

int test_daemon_wait(test_daemon *daemon)
{
    has_exited(daemon, 0);
    return daemon->exit_status;
}

int test_daemon_stop(test_daemon *daemon)
{
    if (daemon->pid != 0)
        kill(daemon->pid, SIGTERM);
    return test_daemon_wait(daemon);
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about, (void)kind, (void)walk;
    return remove(path);
}

void test_daemon_cleanup(test_daemon *daemon)
{
    if (daemon->pid != 0)
        kill(daemon->pid, SIGKILL);
    test_daemon_wait(daemon);
    close(daemon->notify);
    free(daemon->log);
    daemon->log = NULL;
    if (nftw(daemon->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0)
        warn("cannot remove %s", daemon->folder);
}
