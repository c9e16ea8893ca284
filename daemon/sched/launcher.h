/* Launches batches, and follows them until they leave the device. For the device's thread. */
#pragma once

#include "daemon/plan/planner.h"
#include "daemon/sched/batcher.h"

/* Enough to keep a GPU busy, and few enough that a newcomer does not wait long: the first number
 * always, and up to the second while those in flight are expected to take under the third. */
#define LAUNCHER_MIN_FLIGHTS 3
#define LAUNCHER_MAX_FLIGHTS 8
#define LAUNCHER_SHORT_QUEUE_NS 100000

#define LAUNCHER_TIMINGS 256

/* How long a program's last batch of this cost took. */
typedef struct timing {
    uint64_t program_id, cost;
    uint64_t run_ns;
} timing;

typedef struct flight {
    run *runs[BATCH_MAX_RUNS];
    uint32_t count;
    pool_block *scratch;
    uint64_t launched_ns;
    timing expected;
} flight;

typedef struct launcher {
    memory *home;
    device *dev;
    uint64_t (*clock)(void);
    batcher *batcher;
    run_cache *cache;
    planner planner;
    flight flights[LAUNCHER_MAX_FLIGHTS];
    uint64_t launched, landed; /* batches */
    uint64_t last_landing_ns;
    uint64_t expected_ns;                       /* for those in flight */
    timing timings[LAUNCHER_TIMINGS];           /* a collision only forgets one */
    _Atomic uint64_t total_runs, total_batches; /* any thread may read these */
} launcher;

void launcher_init(launcher *self, memory *home, batcher *chooser, run_cache *cache,
                   uint64_t (*clock)(void));
void launcher_destroy(launcher *self);

static inline uint64_t launcher_in_flight(const launcher *self)
{
    return self->launched - self->landed;
}

static inline bool launcher_has_room(const launcher *self)
{
    return launcher_in_flight(self) < (self->expected_ns < LAUNCHER_SHORT_QUEUE_NS
                                           ? LAUNCHER_MAX_FLIGHTS
                                           : LAUNCHER_MIN_FLIGHTS);
}

/* Takes over dequeued runs. Each is launched, or else completed with its error. */
void launcher_launch(launcher *self, run *const *runs, uint32_t count);

/* Frees the runs of finished batches and wakes their clients. Returns whether there were any. If
 * the device is lost, the process exits. */
bool launcher_land(launcher *self);
