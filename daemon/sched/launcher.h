/* Launches batches, and follows them until they leave the device. For the device's thread. */
#pragma once

#include "daemon/plan/planner.h"
#include "daemon/sched/batcher.h"

/* Enough to keep a GPU busy, and few enough that a newcomer does not wait long. */
#define LAUNCHER_MAX_FLIGHTS 3

typedef struct flight {
    run *runs[BATCH_MAX_RUNS];
    uint32_t count;
    pool_block *scratch;
    uint64_t launched_ns;
} flight;

typedef struct launcher {
    device *dev;
    uint64_t (*clock)(void);
    batcher *batcher;
    run_cache *cache;
    planner planner;
    flight flights[LAUNCHER_MAX_FLIGHTS];
    uint64_t launched, landed; /* batches */
    uint64_t last_landing_ns;
    _Atomic uint64_t total_runs, total_batches; /* any thread may read these */
} launcher;

void launcher_init(launcher *self, memory *home, batcher *chooser, run_cache *cache,
                   uint64_t (*clock)(void));
void launcher_destroy(launcher *self);

static inline uint64_t launcher_in_flight(const launcher *self)
{
    return self->launched - self->landed;
}

/* Takes over dequeued runs. Each is launched, or else completed with its error. */
void launcher_launch(launcher *self, run *const *runs, uint32_t count);

/* Frees the runs of finished batches and wakes their clients. Returns whether there were any. If
 * the device is lost, the process exits. */
bool launcher_land(launcher *self);
