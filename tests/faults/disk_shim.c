/* Preloaded into a daemon, it spoils the Nth change to its folder of published programs.
 * DISK_SHIM_KILL=N kills the process just before it, and DISK_SHIM_FAIL=N fails it as a full disk
 * would. Either says so on standard error. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) (__extension__(__typeof__(&(name))) dlsym(RTLD_NEXT, #name))

static bool is_chosen(const char *variable, long number)
{
    const char *text = getenv(variable);
    return text && strtol(text, NULL, 10) == number;
}

static bool fails(int fd)
{
    static _Atomic long changes;
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || !strstr(path, "/state/programs"))
        return false;
    const long number = ++changes;
    const bool kills = is_chosen("DISK_SHIM_KILL", number);
    if (!kills && !is_chosen("DISK_SHIM_FAIL", number))
        return false;
    fputs("disk shim: spoiled\n", stderr);
    if (kills)
        raise(SIGKILL);
    errno = ENOSPC;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t pwrite(int fd, const void *from, size_t bytes, off_t offset)
{
    return fails(fd) ? -1 : REAL(pwrite)(fd, from, bytes, offset);
}

int fsync(int fd)
{
    return fails(fd) ? -1 : REAL(fsync)(fd);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    return fails(to_folder) ? -1 : REAL(renameat)(from_folder, from, to_folder, to);
}

int unlinkat(int folder, const char *path, int flags)
{
    return fails(folder) ? -1 : REAL(unlinkat)(folder, path, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
