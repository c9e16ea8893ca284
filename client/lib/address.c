#include "client/lib/address.h"

#include "proto/error.h"

#include <errno.h>
#include <grp.h>
#include <libgen.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define DATABASE_ENTRY_BYTES 16384

static ck_status set_path(address *out, const char *path, const char *origin, ck_error *err)
{
    const size_t length = strlen(path);
    if (length == 0 || length >= sizeof out->socket.sun_path)
        return ck_fail(err, CK_ERR_INVALID,
                       "a socket's path has 1 to %zu bytes; \"%s\" (%s) has %zu",
                       sizeof out->socket.sun_path - 1, path, origin, length);
    *out = (address){{.sun_family = AF_UNIX}, origin};
    memcpy(out->socket.sun_path, path, length);
    return CK_OK;
}

ck_status address_choose(const char *path, address *out, ck_error *err)
{
    if (path)
        return set_path(out, path, "as given", err);
    path = secure_getenv("CKD_SOCKET");
    if (path && *path)
        return set_path(out, path, "from $CKD_SOCKET", err);

    const char *directory = secure_getenv("XDG_RUNTIME_DIR");
    char own[sizeof out->socket.sun_path];
    const bool has_own = directory && *directory &&
                         (size_t)snprintf(own, sizeof own, "%s/ckd.sock", directory) < sizeof own &&
                         access(own, F_OK) == 0;
    CK_TRY(has_own ? set_path(out, own, "in $XDG_RUNTIME_DIR", err)
                   : set_path(out, ADDRESS_SYSTEM_PATH, "the default", err));
    out->is_default = true;
    return CK_OK;
}

void address_anchor(address *where)
{
    char *path = where->socket.sun_path;
    char directory[sizeof where->socket.sun_path], whole[sizeof directory];
    if (*path != '/' && getcwd(directory, sizeof directory) &&
        (size_t)snprintf(whole, sizeof whole, "%s/%s", directory, path) < sizeof whole)
        memcpy(path, whole, strlen(whole) + 1);
}

static address_name name_or_number(const char *name, unsigned number)
{
    address_name out;
    if (name)
        snprintf(out.text, sizeof out.text, "%s", name);
    else
        snprintf(out.text, sizeof out.text, "%u", number);
    return out;
}

address_name address_group_name(unsigned group)
{
    char strings[DATABASE_ENTRY_BYTES];
    struct group entry, *found = NULL;
    getgrgid_r(group, &entry, strings, sizeof strings, &found);
    return name_or_number(found ? found->gr_name : NULL, group);
}

address_name address_user_name(unsigned user)
{
    char strings[DATABASE_ENTRY_BYTES];
    struct passwd entry, *found = NULL;
    getpwuid_r(user, &entry, strings, sizeof strings, &found);
    return name_or_number(found ? found->pw_name : NULL, user);
}

static ck_status explain_permission(const address *where, ck_error *err)
{
    /* If a directory hides the socket, that directory is the obstacle. */
    struct sockaddr_un copy = where->socket;
    char *obstacle = copy.sun_path;
    struct stat file = {0};
    while (stat(obstacle, &file) != 0 && strlen(obstacle) > 1)
        obstacle = dirname(obstacle);

    const address_name user = address_user_name(geteuid()), group = address_group_name(file.st_gid);
    const mode_t needed = S_ISDIR(file.st_mode) ? S_IXGRP : S_IWGRP;
    char advice[CK_MESSAGE_SIZE] = "Use the system service, or run a ckd of your own";
    if (file.st_gid != 0 && (file.st_mode & needed)) /* root's group opens far more than this */
        snprintf(advice, sizeof advice,
                 "Join the group, then log in again:\n  sudo usermod -aG %s %s", group.text,
                 user.text);
    return ck_fail(err, CK_ERR_PERMISSION,
                   "user %s may not open %s: %s has mode %04o and group %s. %s", user.text,
                   where->socket.sun_path, S_ISDIR(file.st_mode) ? obstacle : "it",
                   file.st_mode & 07777, group.text, advice);
}

ck_status address_explain(const address *where, int cause, ck_error *err)
{
    const char *path = where->socket.sun_path;
    if (cause == EACCES || cause == EPERM)
        return explain_permission(where, err);
    if (strcmp(path, ADDRESS_SYSTEM_PATH) == 0)
        return ck_fail(err, CK_ERR_CONNECT,
                       "no daemon answers at %s (%s): %s. Start the service with `sudo systemctl "
                       "start ckd`, or run `ckd --socket PATH` and set CKD_SOCKET=PATH",
                       path, where->origin, strerror(cause));
    return ck_fail(err, CK_ERR_CONNECT,
                   "no daemon answers at %s (%s): %s. Start one with `ckd --socket %s`", path,
                   where->origin, strerror(cause), path);
}
