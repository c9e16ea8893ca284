/* Chooses a lane's next batch, and when to launch it. For the device's thread.
 *
 * The client that has had the least of the device's time goes first, with whoever can join it.
 *
 * Clients that wait for each result would settle into two groups that take turns, each at half the
 * batch size. So ready runs are held back until the clients of their program's previous batch have
 * returned, but only those that usually do, and not for long after that batch has finished. */
#pragma once

#include "daemon/sched/pace.h"
#include "daemon/sched/rota.h"

#define BATCHER_MAX_HOLD_NS 1000000
#define BATCHER_LEAD_NS                                                                            \
    100000 /* a batch that can still grow waits until the device is this near idle */
#define BATCHER_COHORTS 256

/* The clients in a program's previous batch. */
typedef struct cohort {
    uint64_t key; /* of the program and lane */
    const client *members[BATCH_MAX_RUNS];
    uint32_t member_count;
    uint32_t unfinished;    /* batches */
    uint64_t hold_until_ns; /* once there is none */
    uint64_t held_in_round;
} cohort;

/* It starts as all zeros, but for `rota`. */
typedef struct batcher {
    rota *rota; /* on which it calls the clients whose runs it has chosen, or seen finish */
    waitlist ready[RUN_LANES];
    cohort cohorts[BATCHER_COHORTS]; /* a collision only forgets one */
    uint64_t round;
    pace pace;
    uint64_t used_ns[RUN_LANES];       /* of the clients that have lately gone first */
    uint64_t awaited_until[RUN_LANES]; /* clients that have just been answered */
    uint64_t
        waking_ns; /* spent on wake-ups, which does not count against those who are to return */
} batcher;

/* Notes whether the client's first run can be launched. Call it at each of the client's turns. */
void batcher_offer(batcher *self, client *each);

bool batcher_has_ready(batcher *self, run_lane lane);

/* Fills `runs` with the next batch, from the fronts of the clients' queues, and returns their
 * number; 0 if none should go yet. The device has work for another `busy_ns`. Requires that all
 * who were called have had their turns. */
uint32_t batcher_choose(batcher *self, run_lane lane, uint64_t now_ns, uint64_t busy_ns,
                        run **runs);

/* For a client that had no work, and now has. */
void batcher_arrived(batcher *self, client *back, uint64_t now_ns);

void batcher_launched(batcher *self, run *const *runs, uint32_t count);

/* Shares out time on the device. A negative amount corrects an estimate. */
void batcher_charge(run *const *runs, uint32_t count, int64_t ns);

/* Once the runs no longer count as launched. */
void batcher_finished(batcher *self, run *const *runs, uint32_t count, uint64_t run_ns,
                      uint64_t now_ns);

/* Whether a client of the lane is likely to submit again in a moment. */
bool batcher_awaits(const batcher *self, run_lane lane, uint64_t now_ns);

/* Stops waiting for a client that is going. */
void batcher_forget(batcher *self, const client *gone);
