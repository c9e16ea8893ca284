#include "daemon/server/succession.h"

#include "daemon/fail.h"
#include "daemon/log.h"
#include "daemon/store/path.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>
#include <xxhash.h>

#define NAP_MS 10
#define ANSWER_MS 1000

/* The file is never removed: two daemons could then lock two different ones. */
static int open_lock(int folder, const char *stem)
{
    char name[sizeof(struct sockaddr_un) + sizeof ".lock"];
    snprintf(name, sizeof name, "%s.lock", stem);
    return openat(folder, name, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

/* A killed daemon's socket takes connections until the kernel has freed its memory, so only an
 * orderly end of the stream shows a live one. */
static bool is_answered(const struct sockaddr_un *address)
{
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return false;
    char byte;
    const bool answered = connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 &&
                          shutdown(probe, SHUT_WR) == 0 &&
                          poll(&(struct pollfd){probe, POLLIN}, 1, ANSWER_MS) == 1 &&
                          read(probe, &byte, 1) >= 0;
    close(probe);
    return answered;
}

/* The lock stays open for good. */
static ck_status take(int lock, const struct sockaddr_un *address, bool may_answer, ck_error *err)
{
    const char *path = address->sun_path;
    for (bool has_said = false; flock(lock, LOCK_EX | LOCK_NB) != 0; has_said = true) {
        if (errno != EWOULDBLOCK)
            return fail_errno(err, "cannot lock %s.lock", path);
        if (may_answer && is_answered(address))
            return ck_fail(err, CK_ERR_CONNECT, "another ckd is already running at %s", path);
        if (!has_said) {
            log_line(LOG_INFO, "waiting for the earlier ckd at %s to exit", path);
            sd_notify(false, "STATUS=Waiting for the earlier ckd to exit");
        }
        poll(NULL, 0, NAP_MS);
    }
    return CK_OK;
}

ck_status succession_take_path(const struct sockaddr_un *address, ck_error *err)
{
    const int lock = open_lock(AT_FDCWD, address->sun_path);
    if (lock < 0)
        return fail_errno(err, "cannot listen at %s (--socket chooses another path)",
                          address->sun_path);
    const ck_status status = take(lock, address, true, err);
    if (status != CK_OK)
        close(lock);
    return status;
}

static int open_state_lock(const struct sockaddr_un *address, const char *state_dir)
{
    int folder;
    if (!*state_dir || path_open_folder(state_dir, &folder, NULL) != CK_OK)
        return -1;
    char stem[32];
    snprintf(stem, sizeof stem, "socket-%016" PRIx64, XXH3_64bits(address, sizeof *address));
    const int lock = open_lock(folder, stem);
    close(folder);
    return lock;
}

void succession_take_passed(const struct sockaddr_un *address, const char *state_dir)
{
    const bool is_abstract = !*address->sun_path;
    const int locks[] = {is_abstract ? -1 : open_lock(AT_FDCWD, address->sun_path),
                         open_state_lock(address, state_dir)};
    bool any = false;
    for (size_t i = 0; i < CK_COUNTOF(locks); i++)
        any |= locks[i] >= 0 && take(locks[i], address, false, NULL) == CK_OK;
    if (!any)
        log_line(LOG_WARNING, "only systemd keeps this ckd and the next apart: no lock file can be "
                              "made beside the socket, or in the state folder");
}
