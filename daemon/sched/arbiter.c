#include "daemon/sched/arbiter.h"

#include <sys/param.h>

static bool is_contested(const arbiter *self, run_lane lane, uint64_t now_ns)
{
    for (run_lane urgent = 0; urgent < lane; urgent++)
        if (self->lanes[urgent].active_ns &&
            now_ns - self->lanes[urgent].active_ns < ARBITER_LATELY_NS)
            return true;
    return false;
}

static bool is_overdue(const arbiter *self, const launcher *launches, run_lane lane,
                       uint64_t now_ns)
{
    const uint64_t patience_ns = ARBITER_PATIENCE * launches->lanes[lane].last_flight_ns;
    return launches->lanes[lane].flights == 0 &&
           now_ns - self->lanes[lane].served_ns >=
               MIN(MAX(patience_ns, ARBITER_MIN_PATIENCE_NS), ARBITER_MAX_PATIENCE_NS);
}

static bool try_lane(arbiter *self, launcher *launches, run_lane lane, bool overdue,
                     uint64_t now_ns)
{
    const bool contested = is_contested(self, lane, now_ns);
    const bool resumes = launches->lanes[lane].unfinished != NULL;
    const bool sliced = resumes || contested || lane == RUN_BACKGROUND;
    const uint64_t busy_ns = launcher_busy_ns(launches, now_ns);
    if (sliced && !overdue &&
        (launcher_in_flight(launches) >= ARBITER_MAX_SLICES ||
         (contested && busy_ns > ARBITER_SLICE_LEAD_NS)))
        return false;

    if (launcher_is_timing(launches, lane))
        return false;
    if (resumes) {
        launcher_continue(launches, lane);
    } else {
        run *runs[BATCH_MAX_RUNS];
        const uint32_t count = batcher_choose(launches->batcher, lane, now_ns, busy_ns, runs);
        if (count == 0)
            return false;
        launcher_launch(launches, runs, count, sliced);
    }
    self->lanes[lane].served_ns = now_ns;
    return true;
}

static bool choose_lane(arbiter *self, launcher *launches, uint64_t now_ns)
{
    run_lane first = 0;
    while (first < RUN_BACKGROUND && !self->lanes[first].is_waiting &&
           launches->lanes[first].flights == 0 && !batcher_awaits(launches->batcher, first, now_ns))
        first++;
    for (run_lane lane = first + 1; lane < RUN_LANES; lane++)
        if (self->lanes[lane].is_waiting && is_overdue(self, launches, lane, now_ns) &&
            try_lane(self, launches, lane, true, now_ns))
            return true;
    return self->lanes[first].is_waiting && try_lane(self, launches, first, false, now_ns);
}

bool arbiter_launch(arbiter *self, launcher *launches, uint64_t now_ns)
{
    for (run_lane index = 0; index < RUN_LANES; index++) {
        struct arbiter_lane *lane = &self->lanes[index];
        if (!lane->is_waiting)
            lane->served_ns = now_ns;
        lane->is_waiting =
            batcher_has_ready(launches->batcher, index) || launches->lanes[index].unfinished;
        if (lane->is_waiting || launches->lanes[index].flights > 0)
            lane->active_ns = now_ns;
    }
    return launcher_has_room(launches) && choose_lane(self, launches, now_ns);
}
