/* A short-lived ckd on the cpu backend, for a command that needs no device. */
#pragma once

#include "client/cli/cli.h"

#include <sys/types.h>

/* It starts as all zeros. */
typedef struct own_daemon {
    pid_t pid;
    char folder[32], socket[64];
} own_daemon;

/* Starts the ckd beside this program, and connects. Stop it after a failure too. */
ck_status own_daemon_start(own_daemon *self, ck_client **out, ck_error *err);
void own_daemon_stop(own_daemon *self);
