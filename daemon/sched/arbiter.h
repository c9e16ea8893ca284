/* Decides which priority launches next, and whether in slices. For the device's thread.
 *
 * A lane waits while a more urgent one has work or is about to, unless it has waited for many times
 * as long as its own last launch took. */
#pragma once

#include "daemon/sched/launcher.h"

#define ARBITER_LATELY_NS                                                                          \
    1000000000 /* for this long after a lane's last work, others stay sliced */
#define ARBITER_PATIENCE 16
#define ARBITER_MIN_PATIENCE_NS 1000000
#define ARBITER_MAX_PATIENCE_NS 100000000
#define ARBITER_MAX_SLICES 2 /* in flight */
/* The second follows only as the first is about to end. */
#define ARBITER_SLICE_LEAD_NS 30000

/* It starts as all zeros. */
typedef struct arbiter {
    struct arbiter_lane {
        uint64_t active_ns; /* when it last had work; 0 if never */
        uint64_t served_ns; /* when it last launched, or began to wait */
        bool is_waiting;
    } lanes[RUN_LANES];
} arbiter;

/* Launches at most one batch or slice, and returns whether it tried to. */
bool arbiter_launch(arbiter *self, launcher *launches, uint64_t now_ns);
