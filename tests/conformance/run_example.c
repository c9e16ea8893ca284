/* For ctest: run_example PROGRAM TEXT... runs an example against a private daemon, and fails unless
 * both exit cleanly and the example prints each TEXT. */
#include "tests/support/daemon.h"

#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static bool run(char *program, char *output, size_t size)
{
    const int file = memfd_create("output", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, file, STDOUT_FILENO);
    pid_t pid = 0;
    int status = -1;
    if (posix_spawn(&pid, program, &actions, NULL, (char *[]){program, NULL}, environ) == 0)
        waitpid(pid, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    const bool was_read = pread(file, output, size - 1, 0) >= 0;
    close(file);
    return status == 0 && was_read;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: run_example PROGRAM TEXT...");
    static char output[8192];
    test_daemon daemon;
    bool passed = test_daemon_start(&daemon, NULL, NULL) &&
                  setenv("CKD_SOCKET", daemon.socket, 1) == 0 &&
                  run(argv[1], output, sizeof output);
    fputs(output, stdout);
    for (int i = 2; i < argc; i++) {
        if (!strstr(output, argv[i])) {
            warnx("it did not print \"%s\"", argv[i]);
            passed = false;
        }
    }
    passed = test_daemon_stop(&daemon) == 0 && passed;
    if (!passed)
        warnx("failed; ckd exited with %d, and said:\n%s", daemon.exit_status,
              test_daemon_log(&daemon));
    test_daemon_cleanup(&daemon);
    return passed ? 0 : 1;
}
