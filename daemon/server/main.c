#include "daemon/log.h"
#include "daemon/server/options.h"
#include "daemon/server/server.h"
#include "daemon/store/path.h"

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

/* Creates it and its parents. NULL if it cannot even be read. */
static const char *usable_cache_dir(const char *path)
{
    if (!*path) {
        log_line(LOG_WARNING, "compiled kernels will not be kept: there is no cache folder");
        return NULL;
    }
    int folder;
    ck_error err;
    if (path_open_folder(path, &folder, &err) != CK_OK) {
        log_line(LOG_WARNING,
                 "compiled kernels will not be kept: cannot use the cache folder %s: %s", path,
                 err.message);
        return NULL;
    }
    close(folder);
    if (access(path, W_OK) != 0)
        log_line(LOG_WARNING, "new kernels will not be kept: cannot write the cache folder %s: %s",
                 path, strerror(errno));
    return path;
}

static ck_status serve(options *chosen, ck_error *err)
{
    prepare_process();
    limits_apply(&chosen->set.limits);
    if (strcmp(chosen->set.socket, OPTIONS_SYSTEM_SOCKET) == 0)
        (void)mkdir(OPTIONS_SYSTEM_FOLDER, 0755); /* listening reports any trouble */

    /* Listening comes first, so that early clients wait in the backlog while the devices open. */
    listener door;
    ck_status status = listener_open(&door, chosen->set.socket, chosen->set.state_dir, err);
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
