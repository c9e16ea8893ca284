/* A private ckd for a test or a benchmark: the one in ../bin beside the running program. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct test_daemon {
    pid_t pid;        /* 0 once it has exited */
    int exit_status;  /* from then on: its exit code, or 128 plus the signal that ended it */
    int notify;       /* receives its sd_notify messages */
    char folder[64];  /* fresh and temporary; a test may keep its own files here */
    char socket[108]; /* in that folder */
    char *log;
} test_daemon;

/* Runs `ckd --config /dev/null --socket FOLDER/ckd.sock --cache-dir FOLDER/cache
 * --state-dir FOLDER/state ARGS...` and waits until it is ready.
 * A later option overrides an earlier one. `env` adds "NAME=value" entries. Both lists end with
 * NULL, and may be NULL. Returns false if the daemon exited instead: see exit_status and the log.
 * Either way, end with test_daemon_cleanup().
 *
 * The daemon is killed when the calling thread ends. These functions exit the program, with a
 * message, if a system call fails. */
bool test_daemon_start(test_daemon *daemon, const char *const *args, const char *const *env);

/* The two halves of test_daemon_start(), to prepare the folder or to start in it again. A
 * `listener` other than -1 is passed as systemd passes an activating socket. */
void test_daemon_init(test_daemon *daemon);
bool test_daemon_launch(test_daemon *daemon, const char *const *args, const char *const *env,
                        int listener);

/* Reads notifications until one contains `text`. False if the daemon exits without sending one. */
bool test_daemon_await(test_daemon *daemon, const char *text);

/* All that it has printed. Valid until the next call, or the clean-up. */
const char *test_daemon_log(test_daemon *daemon);

/* Waits for its exit, and returns exit_status. `stop` first sends SIGTERM if it still runs. */
int test_daemon_wait(test_daemon *daemon);
int test_daemon_stop(test_daemon *daemon);

/* Kills it if it still runs, and removes the folder. */
void test_daemon_cleanup(test_daemon *daemon);

/* The path of a program in ../bin, such as "ckctl". The caller frees it. */
char *test_program_path(const char *name);

#ifdef __cplusplus
}
#endif
