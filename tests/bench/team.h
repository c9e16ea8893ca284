/* A team is some worker processes of one side, which take each request together. */
#pragma once

#include "proto/error.h"
#include "tests/bench/samples.h"
#include "tests/bench/worker/messages.h"

#include <sys/types.h>

#define CKD_WORKER "ckd-bench-client"
#define CUBLAS_WORKER "ckd-bench-cublas"

#define TEAM_MAX_WORKERS 64

typedef struct team {
    const char *program;
    size_t size;
    pid_t pids[TEAM_MAX_WORKERS];
    int sockets[TEAM_MAX_WORKERS];
    struct team *next;

    side_status status; /* the first worker's latest, except that under_mps speaks for all */
    samples timings;    /* of every QUEUE and LOOP so far, in microseconds */
    double rate;        /* requests a second over all workers, in the latest LOOP */
} team;

/* The living team of one worker of `program`, which is started if there is none. */
team *team_of(const char *program);

/* Starts the workers, opens `job` in each with its own seed, and tunes them one at a time. `env`
 * ends with NULL, and may be NULL. The team lives until team_stop_all(), even after a failure. */
ck_status team_start(const char *program, size_t size, problem job, char *const *env, team **out,
                     ck_error *err);

/* Fails if a worker does, dies, or does not answer in time. */
ck_status team_ask(team *workers, request asked, ck_error *err);

/* The two halves of team_ask(), so that two teams can work at once. */
ck_status team_tell(team *workers, request asked, ck_error *err);
ck_status team_hear(team *workers, verb asked, ck_error *err);

/* Returns false if a worker had to be killed, or exited with an error. */
bool team_stop_all(void);
