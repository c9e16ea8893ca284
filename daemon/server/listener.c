#include "daemon/server/listener.h"

#include "daemon/fail.h"
#include "daemon/server/succession.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define SOCKET_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

static ck_status adopt(listener *self, int passed, const char *state_dir, ck_error *err)
{
    const int fd = SD_LISTEN_FDS_START;
    if (passed != 1 || sd_is_socket_unix(fd, SOCK_STREAM, 1, NULL, 0) <= 0)
        return ck_fail(err, CK_ERR_INVALID,
                       "systemd must pass exactly one socket, a listening Unix stream");
    socklen_t length = sizeof self->address - 1;
    if (fcntl(fd, F_SETFL, O_NONBLOCK) != 0 ||
        getsockname(fd, (struct sockaddr *)&self->address, &length) != 0)
        return fail_errno(err, "cannot use the socket from systemd");
    self->socket = fd;
    succession_take_passed(&self->address, state_dir);
    return CK_OK;
}

/* The lock does not rule out a listener: systemd holds its socket without one. */
static ck_status remove_if_stale(const listener *self, ck_error *err)
{
    const char *path = self->address.sun_path;
    struct stat file;
    if (lstat(path, &file) != 0)
        return errno == ENOENT ? CK_OK : fail_errno(err, "cannot examine %s", path);
    if (!S_ISSOCK(file.st_mode))
        return ck_fail(err, CK_ERR_INVALID, "%s exists and is not a socket", path);

    const int probe = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (probe < 0)
        return fail_errno(err, "cannot create a socket");
    ck_status status = CK_OK;
    if (connect(probe, (const struct sockaddr *)&self->address, sizeof self->address) == 0 ||
        errno == EAGAIN)
        status = ck_fail(err, CK_ERR_CONNECT, "another process is already listening at %s", path);
    else if (errno != ECONNREFUSED || unlink(path) != 0)
        status = fail_errno(err, "cannot replace the socket %s", path);
    close(probe);
    return status;
}

static ck_status bind_and_listen(listener *self, ck_error *err)
{
    self->socket = socket(AF_UNIX, SOCKET_TYPE, 0);
    if (self->socket < 0)
        return fail_errno(err, "cannot create a socket");
    const mode_t old_mask = umask(0117); /* 0660 from its first moment */
    self->owns_path =
        bind(self->socket, (struct sockaddr *)&self->address, sizeof self->address) == 0;
    umask(old_mask);
    if (self->owns_path && listen(self->socket, SOMAXCONN) == 0)
        return CK_OK;
    const ck_status status = fail_errno(err, "cannot listen at %s", self->address.sun_path);
    listener_close(self);
    return status;
}

ck_status listener_open(listener *self, const char *path, const char *state_dir, ck_error *err)
{
    *self = (listener){.socket = -1, .address = {.sun_family = AF_UNIX}};
    const int passed = sd_listen_fds(true);
    if (passed != 0)
        return adopt(self, passed, state_dir, err);

    const size_t length = strlen(path);
    if (length == 0 || length >= sizeof self->address.sun_path)
        return ck_fail(err, CK_ERR_INVALID, "a socket's path must have 1 to %zu bytes, not %zu: %s",
                       sizeof self->address.sun_path - 1, length, path);
    memcpy(self->address.sun_path, path, length + 1);
    CK_TRY(succession_take_path(&self->address, err));
    CK_TRY(remove_if_stale(self, err));
    return bind_and_listen(self, err);
}

void listener_close(listener *self)
{
    if (self->owns_path)
        unlink(self->address.sun_path);
    if (self->socket >= 0)
        close(self->socket);
    self->owns_path = false;
    self->socket = -1;
}
