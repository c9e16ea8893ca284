/* The launcher's other half: what happens as flights finish. */
#include "daemon/fault/blame.h"
#include "daemon/sched/launcher.h"
#include "daemon/sched/probation.h"
#include "proto/error.h"
#include "proto/ir/rules.h"

#include <sched.h>
#include <sys/param.h>
#include <utlist.h>

static ck_status check_fault(const ir_program *ir, uint64_t word, ck_error *err)
{
    if (word == 0)
        return CK_OK;
    const uint32_t index = (uint32_t)MIN(word, ir->op_count) - 1;
    error_set(err, CK_ERR_RANGE, "%s", ir_rules_of(ir->ops[index].kind)->fault);
    ir_blame_op(ir, index, err);
    return CK_ERR_RANGE;
}

/* The run goes before its client hears, who may free a buffer and ask for its memory again. */
static void answer(launcher *self, const mission *task, uint32_t index)
{
    run *done = task->runs[index];
    client *owner = done->client;
    ck_error fault;
    if (task->failure.status != CK_OK) {
        client_fail(owner, done, &task->failure, done->ticket, self->cache);
    } else if (!done->program->can_fault) {
        client_answered(owner, done->ticket);
        run_free(self->cache, done);
    } else if (check_fault(done->program->ir, self->words->faults[task - self->missions][index],
                           &fault) == CK_OK) {
        client_complete(owner, done, CK_OK, 0, self->cache);
    } else {
        client_fail(owner, done, &fault, done->ticket, self->cache);
    }
}

static void count_runs(launcher *self, const mission *task, uint64_t now_ns)
{
    for (run *const *each = task->runs; each < task->runs + task->count; each++)
        meter_count(&(*each)->client->peer->meter, task->lane, task->count,
                    now_ns - (*each)->read_ns);
    counter_add(&self->landed_runs, task->count);
    counter_add(&self->landed_batches, 1);
}

void launcher_conclude(launcher *self, mission *task)
{
    launcher_lane *lane = &self->lanes[task->lane];
    if (task->flights > 0 || lane->unfinished == task)
        return;
    draft_free_scratch(&lane->planner.draft, task->scratch);
    task->scratch = NULL;
    for (uint32_t i = 0; i < task->count; i++) {
        client *owner = task->runs[i]->client;
        owner->launched--;
        if (task->is_unsettled)
            DL_DELETE(owner->unsettled, task->runs[i]);
    }
    if (task->failure.status == CK_OK && !task->watch)
        pace_record(&self->batcher->pace, task->runs[0]->program->id,
                    run_total_cost(task->runs, task->count), task->count, task->run_ns);
    stopwatch_free(task->watch);
    task->watch = NULL;
    const uint64_t now_ns = self->clock();
    batcher_finished(self->batcher, task->runs, task->count, task->run_ns, now_ns);
    count_runs(self, task, now_ns);
    for (uint32_t i = 0; i < task->count; i++)
        answer(self, task, i);
    task->count = 0;
}

void launcher_settle_trial(launcher *self)
{
    if (!self->holds_trial || launcher_in_flight(self) > 0)
        return;
    self->holds_trial = false;
    probation_end_trial();
}

/* Flights that are seen to finish together share the time by what was expected of them. */
static void land_together(launcher *self, uint64_t finished)
{
    const uint64_t now_ns = self->clock();
    const flight *first = &self->flights[self->landed % LAUNCHER_MAX_FLIGHTS];
    const uint64_t elapsed_ns = now_ns - MAX(first->launched_ns, self->last_landing_ns);
    uint64_t expected_ns = 0;
    for (uint64_t each = self->landed; each < finished; each++)
        expected_ns += self->flights[each % LAUNCHER_MAX_FLIGHTS].expected_ns + 1;
    self->last_landing_ns = now_ns;
    counter_add(&self->busy_ns, elapsed_ns);

    while (self->landed < finished) {
        const flight *oldest = &self->flights[self->landed++ % LAUNCHER_MAX_FLIGHTS];
        vitals_vacate(&self->dev->vitals.posts[oldest - self->flights]);
        mission *task = oldest->mission;
        launcher_lane *lane = &self->lanes[task->lane];
        const double share = (double)(oldest->expected_ns + 1) / (double)expected_ns;
        const uint64_t run_ns = lane->last_flight_ns = (uint64_t)(share * (double)elapsed_ns);
        self->expected_ns -= oldest->expected_ns;
        task->run_ns += run_ns;
        task->flights--;
        lane->flights--;
        batcher_charge(task->runs, task->count, (int64_t)(run_ns - oldest->expected_ns));
        if (task->is_sliced && !task->watch)
            pace_record_slice(&self->batcher->pace, task->runs[0]->program->id, oldest->estimate_ns,
                              run_ns);
        draft_free_scratch(&lane->planner.draft, oldest->scratch);
        launcher_conclude(self, task);
        self->home->batches_retired++;
    }
    counter_add(&self->dev->vitals.landings, 1);
    launcher_settle_trial(self);
}

uint64_t launcher_poll(launcher *self)
{
    uint64_t finished = 0;
    ck_error err;
    if (self->dev->ops->poll(self->dev, &finished, &err) != CK_OK)
        blame_lost_device(&self->dev->vitals, self->dev->name, err.message);
    return finished;
}

bool launcher_land(launcher *self)
{
    if (launcher_in_flight(self) == 0)
        return false;
    const uint64_t finished = launcher_poll(self);
    if (finished == self->landed)
        return false;
    land_together(self, finished);
    return true;
}

void launcher_land_until(launcher *self, uint64_t in_flight)
{
    while (launcher_in_flight(self) > in_flight)
        if (!launcher_land(self))
            sched_yield();
}
