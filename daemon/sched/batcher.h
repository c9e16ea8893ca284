/* Chooses the next batch, and when to launch it. For the device's thread.
 *
 * Clients that wait for each result would settle into two groups that take turns, each at half the
 * batch size. So ready runs are held back until the clients of their program's previous batch have
 * returned, but not for long after that batch has finished. */
#pragma once

#include "daemon/sched/client.h"

#define BATCHER_MAX_ROWS 256 /* about where a GEMM stops being limited by reading its weights */
#define BATCHER_MAX_HOLD_NS 1000000
#define BATCHER_COHORTS 256

/* The clients in a program's previous batch. */
typedef struct cohort {
    uint64_t program_id;
    const client *members[BATCH_MAX_RUNS];
    uint32_t member_count;
    uint32_t unfinished;    /* batches */
    uint64_t hold_until_ns; /* once there is none */
    uint64_t held_in_round;
} cohort;

/* It starts as all zeros. */
typedef struct batcher {
    cohort cohorts[BATCHER_COHORTS]; /* by program id; a collision only forgets a cohort */
    uint64_t round;
} batcher;

/* Fills `runs` with the next batch, from the fronts of the clients' queues, and returns their
 * number; 0 if none should go yet. Earlier clients of the list come first. */
uint32_t batcher_choose(batcher *self, client *clients, uint64_t now_ns, run **runs);

void batcher_launched(batcher *self, run *const *runs, uint32_t count);
void batcher_finished(batcher *self, const program *code, uint64_t run_ns, uint64_t now_ns);

/* Stops waiting for a client that is going. */
void batcher_forget(batcher *self, const client *gone);
