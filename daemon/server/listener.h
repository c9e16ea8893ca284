/* The listening socket: systemd's, or one of the daemon's own. */
#pragma once

#include <ckclient.h>
#include <sys/un.h>

typedef struct listener {
    int socket;     /* non-blocking; -1 once closed */
    bool owns_path; /* it is not systemd's */
    struct sockaddr_un address;
} listener;

/* Replaces a stale socket at `path`, and refuses a live one or any other file. It waits for an
 * earlier daemon to exit: see succession.h. Call it before any thread starts: it changes the umask
 * for a moment. */
ck_status listener_open(listener *self, const char *path, const char *state_dir, ck_error *err);

/* Removes the path too, if it is the daemon's own. Closing twice is allowed. */
void listener_close(listener *self);
