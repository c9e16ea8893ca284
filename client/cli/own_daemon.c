#include "client/cli/own_daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIRST_PASSED_FD 3

/* The socket is passed as systemd passes one, so that connecting need not wait for the start. */
static _Noreturn void become_daemon(const own_daemon *self, const char *program, int listener)
{
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    setenv("LISTEN_PID", pid, 1);
    setenv("LISTEN_FDS", "1", 1);
    unsetenv("NOTIFY_SOCKET");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const int quiet = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (quiet >= 0 && dup2(quiet, STDERR_FILENO) >= 0 && dup2(listener, FIRST_PASSED_FD) >= 0 &&
        fcntl(FIRST_PASSED_FD, F_SETFD, 0) == 0)
        execl(program, program, "--config", "/dev/null", "--backend", "cpu", "--socket",
              self->socket, "--cache-dir", self->folder, "--state-dir", "", (char *)NULL);
    _exit(127);
}

static ck_status failure(const char *doing, const char *path, ck_error *err)
{
    return ck_fail(err, CK_ERR_SYSTEM, "cannot %s %s: %s", doing, path, strerror(errno));
}

ck_status own_daemon_start(own_daemon *self, ck_client **out, ck_error *err)
{
    char ckctl[PATH_MAX] = "", program[PATH_MAX + 8];
    if (readlink("/proc/self/exe", ckctl, sizeof ckctl - 1) < 0)
        return failure("read", "/proc/self/exe", err);
    snprintf(program, sizeof program, "%s/ckd", dirname(ckctl));
    if (access(program, X_OK) != 0)
        return failure("run", program, err);

    char folder[sizeof self->folder] = "/tmp/ckctl-XXXXXX"; /* $TMPDIR can be too long */
    if (!mkdtemp(folder))
        return failure("create", folder, err);
    memcpy(self->folder, folder, sizeof folder);
    snprintf(self->socket, sizeof self->socket, "%s/ckd.sock", folder);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, self->socket, sizeof self->socket);
    const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return failure("create", self->socket, err);
    const bool listening = bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
                           listen(listener, 1) == 0;
    self->pid = listening ? fork() : -1;
    if (self->pid == 0)
        become_daemon(self, program, listener);
    const ck_status status = self->pid < 0 ? failure("start", program, err) : CK_OK;
    close(listener);
    CK_TRY(status);

    ck_connect_options options = ck_connect_defaults();
    options.socket = self->socket;
    return ck_connect(&options, out, err);
}

void own_daemon_stop(own_daemon *self)
{
    if (self->pid > 0) {
        kill(self->pid, SIGKILL);
        waitpid(self->pid, NULL, 0);
    }
    if (!*self->folder)
        return;
    char lock[sizeof self->socket + 8];
    snprintf(lock, sizeof lock, "%s.lock", self->socket);
    unlink(lock);
    unlink(self->socket);
    rmdir(self->folder);
}
