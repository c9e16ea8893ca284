#include "daemon/store/path.h"

#include "daemon/fail.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each folder that it creates is on the disk before anything is put in it. */
static ck_status enter(int *folder, const char *part, ck_error *err)
{
    const int failure = mkdirat(*folder, part, 0700) == 0 ? 0 : errno;
    if (!failure) {
        const int parent = openat(*folder, ".", O_RDONLY | O_CLOEXEC);
        if (parent >= 0) {
            (void)fsync(parent);
            close(parent);
        }
    } else if (faccessat(*folder, part, F_OK, 0) != 0 && errno == ENOENT) {
        return ck_fail(err, CK_ERR_SYSTEM, "cannot create %s: %s", part, strerror(failure));
    }
    const int inner = openat(*folder, part, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (inner < 0)
        return fail_errno(err, "cannot open %s", part);
    close(*folder);
    *folder = inner;
    return CK_OK;
}

ck_status path_open_folder(const char *path, int *out, ck_error *err)
{
    char parts[PATH_MAX], *rest = parts;
    if (snprintf(parts, sizeof parts, "%s", path) >= PATH_MAX)
        return ck_fail(err, CK_ERR_INVALID, "its path is too long");
    int at = open(*path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
    ck_status status = CK_OK;
    for (const char *part; status == CK_OK && (part = strtok_r(rest, "/", &rest));)
        status = enter(&at, part, err);
    *out = status == CK_OK ? openat(at, ".", O_RDONLY | O_CLOEXEC) : -1;
    if (status == CK_OK && *out < 0)
        status = fail_errno(err, "cannot read it");
    close(at);
    return status;
}
