#include "daemon/log.h"
#include "daemon/server/options.h"
#include "daemon/server/server.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define EXIT_USAGE 2

static void prepare_process(void)
{
    /* Or a socket could take a closed stream's number, and receive the log. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", O_RDWR);

    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);  /* until there is something to reload */
    signal(SIGXFSZ, SIG_IGN); /* a file that grows too large then fails as on a full disk */
    /* libuv's four workers are too few: uploads, and programs that wait for the compiler, would
     * hold up every other request. */
    setenv("UV_THREADPOOL_SIZE", "64", false);

    /* Each client and each constant holds a descriptor. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        if (setrlimit(RLIMIT_NOFILE, &files) != 0)
            log_line(LOG_WARNING, "cannot raise the limit on open files: %s", strerror(errno));
    }
}

/* Creates it and its parents. NULL if it cannot be used. */
static const char *usable_cache_dir(char *path)
{
    if (!*path) {
        log_line(LOG_WARNING, "compiled kernels will not be kept: there is no cache folder");
        return NULL;
    }
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        (void)mkdir(path, 0700); /* if it matters, the last one fails too */
        *slash = '/';
    }
    char inside[PATH_MAX + 2]; /* naming it so makes access() fail unless it is a folder */
    snprintf(inside, sizeof inside, "%s/.", path);
    if ((mkdir(path, 0700) == 0 || errno == EEXIST) && access(inside, R_OK | W_OK | X_OK) == 0)
        return path;
    log_line(LOG_WARNING, "compiled kernels will not be kept: cannot use the cache folder %s: %s",
             path, strerror(errno));
    return NULL;
}

static ck_status serve(options *chosen, ck_error *err)
{
    prepare_process();
    limits_apply(&chosen->set.limits);
    if (strcmp(chosen->set.socket, OPTIONS_SYSTEM_SOCKET) == 0)
        (void)mkdir(OPTIONS_SYSTEM_FOLDER, 0755); /* listening reports any trouble */

    /* Listening comes first, so that early clients wait in the backlog while the devices open. */
    listener door;
    ck_status status = listener_open(&door, chosen->set.socket, err);
    if (status != CK_OK)
        return status;

    sd_notify(false, "STATUS=Opening the devices");
    const backend_options wanted = {.choice = chosen->set.backend,
                                    .ordinals = chosen->set.devices.ordinals,
                                    .ordinal_count = chosen->set.devices.count,
                                    .cache_dir = usable_cache_dir(chosen->set.cache_dir)};
    device_list devices = {0};
    status = backend_open(&wanted, &devices, err);
    if (status == CK_OK)
        status = server_run(&door, &devices, chosen, err);
    listener_close(&door);
    return status;
}

int main(int argc, char **argv)
{
    options chosen;
    ck_error err;
    if (options_parse(argc, argv, &chosen, &err) != CK_OK) {
        log_line(LOG_ERR, "%s; see ckd --help", err.message);
        return EXIT_USAGE;
    }
    if (chosen.action != OPTIONS_SERVE) {
        options_print(&chosen);
        return EXIT_SUCCESS;
    }
    if (serve(&chosen, &err) != CK_OK) {
        log_line(LOG_ERR, "%s", err.message);
        sd_notifyf(false, "STATUS=%s", err.message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
