/* Launches batches, whole or in slices, and follows them until they leave the device. For the
 * device's thread. */
#pragma once

#include "daemon/plan/planner.h"
#include "daemon/sched/batcher.h"
#include "daemon/sched/slicer.h"
#include "daemon/sched/stopwatch.h"

/* Enough to keep a GPU busy, and few enough that a newcomer does not wait long: the most while
 * those in flight are expected to take a short time in all, and the fewest once it is a long time.
 */
#define LAUNCHER_MAX_FLIGHTS 8
#define LAUNCHER_USUAL_FLIGHTS 3
#define LAUNCHER_MIN_FLIGHTS 2
#define LAUNCHER_SHORT_QUEUE_NS PACE_UNKNOWN_NS
#define LAUNCHER_LONG_QUEUE_NS 3000000

#define LAUNCHER_MISSIONS (LAUNCHER_MAX_FLIGHTS + RUN_LANES)

/* A batch, from its planning until its runs are answered. */
typedef struct mission {
    run *runs[BATCH_MAX_RUNS];
    uint32_t count; /* 0 if the record is unused */
    run_lane lane;
    bool is_sliced;
    bool is_on_trial;  /* see probation.h */
    stopwatch *watch;  /* deals the slices instead, if its run is timed */
    bool is_unsettled; /* its runs are in their clients' lists of that name */
    uint32_t flights;  /* on the device */
    pool_block *scratch;
    uint64_t run_ns;
    ck_error failure; /* why its last slices will never be launched, or CK_OK */
} mission;

/* One launch: a mission, or a slice of one. */
typedef struct flight {
    mission *mission;
    pool_block *scratch;
    uint64_t launched_ns, expected_ns;
    double estimate_ns; /* of a slice */
} flight;

/* Each priority plans for itself, so that a plan can rest while others are launched. */
typedef struct launcher_lane {
    planner planner;
    slicer slicer;
    mission *unfinished; /* it has slices left to launch */
    uint32_t flights;
    uint64_t last_flight_ns; /* how long that took */

    /* While a flight is launched, what the backend borrows is counted on its way to `lend`. */
    const mission *borrower;
    uint64_t borrowed_bytes;
    ck_status (*lend)(batch *work, uint64_t bytes, uint64_t *address, ck_error *err);
} launcher_lane;

/* Host memory that the device writes, and no client maps. */
typedef struct launcher_words {
    _Atomic uint64_t faults[LAUNCHER_MISSIONS][BATCH_MAX_RUNS];
    uint64_t ignored; /* takes the completions of runs that can fault */
} launcher_words;

typedef struct launcher {
    memory *home;
    device *dev;
    uint64_t (*clock)(void);
    batcher *batcher;
    run_cache *cache;
    launcher_words *words;
    uint64_t words_address;

    launcher_lane lanes[RUN_LANES];
    mission missions[LAUNCHER_MISSIONS];
    flight flights[LAUNCHER_MAX_FLIGHTS];
    uint64_t launched, landed; /* flights */
    uint64_t last_landing_ns;
    uint64_t expected_ns;                                  /* for those in flight */
    _Atomic uint64_t total_runs, total_batches;            /* any thread may read these */
    _Atomic uint64_t landed_runs, landed_batches, busy_ns; /* and these, which never fall */
    bool holds_trial;
} launcher;

/* The launcher starts as all zeros. */
ck_status launcher_init(launcher *self, memory *home, batcher *chooser, run_cache *cache,
                        uint64_t (*clock)(void), ck_error *err);
void launcher_destroy(launcher *self);

static inline uint64_t launcher_in_flight(const launcher *self)
{
    return self->launched - self->landed;
}

bool launcher_has_room(const launcher *self);

/* How much longer the device is expected to be busy. */
uint64_t launcher_busy_ns(const launcher *self, uint64_t now_ns);

/* Launches runs from the fronts of their queues, or their first slice; their lane has nothing
 * unfinished. A run that fails alone is completed. Several stay queued, to be tried one by one. */
void launcher_launch(launcher *self, run *const *runs, uint32_t count, bool sliced);

/* Whether the lane's next slice must wait, because the time of its last is wanted first. */
static inline bool launcher_is_timing(const launcher *self, run_lane lane)
{
    const mission *task = self->lanes[lane].unfinished;
    return task && task->watch && task->flights > 0;
}

/* Launches the next slice of the lane's unfinished mission. */
void launcher_continue(launcher *self, run_lane lane);

/* landing.c has the rest. */

/* Answers the runs of finished missions, and returns whether any flight landed. */
bool launcher_land(launcher *self);

/* Waits until at most so many flights remain. */
void launcher_land_until(launcher *self, uint64_t in_flight);

/* Counts the flights that have finished. If the device is lost, the process exits. */
uint64_t launcher_poll(launcher *self);

/* Ends its trial, if it has one and nothing is in flight. */
void launcher_settle_trial(launcher *self);

/* Answers a mission's runs, if nothing of it is in flight or still to be launched. */
void launcher_conclude(launcher *self, mission *task);
