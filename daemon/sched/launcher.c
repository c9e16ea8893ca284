#include "daemon/sched/launcher.h"

#include "daemon/log.h"

#include <sched.h>
#include <sys/param.h>
#include <unistd.h>
#include <xxhash.h>

void launcher_init(launcher *self, memory *home, batcher *chooser, run_cache *cache,
                   uint64_t (*clock)(void))
{
    *self = (launcher){
        .home = home, .dev = home->dev, .clock = clock, .batcher = chooser, .cache = cache};
    planner_init(&self->planner, &home->pool);
}

void launcher_destroy(launcher *self)
{
    planner_destroy(&self->planner);
}

static timing *timing_of(launcher *self, const timing *key)
{
    const uint64_t hash = XXH3_64bits_withSeed(&key->cost, sizeof key->cost, key->program_id);
    return &self->timings[hash % LAUNCHER_TIMINGS];
}

/* A batch unlike any that has been timed counts as long. */
static timing expect(launcher *self, run *const *runs, uint32_t count)
{
    timing unknown = {runs[0]->program->id, 0, LAUNCHER_SHORT_QUEUE_NS};
    for (uint32_t i = 0; i < count; i++)
        unknown.cost += runs[i]->cost;
    const timing *last = timing_of(self, &unknown);
    return last->program_id == unknown.program_id && last->cost == unknown.cost ? *last : unknown;
}

static void land_oldest(launcher *self)
{
    flight *oldest = &self->flights[self->landed++ % LAUNCHER_MAX_FLIGHTS];
    const uint64_t now_ns = self->clock();
    const uint64_t run_ns = now_ns - MAX(oldest->launched_ns, self->last_landing_ns);
    self->last_landing_ns = now_ns;
    self->expected_ns -= oldest->expected.run_ns;
    oldest->expected.run_ns = run_ns;
    *timing_of(self, &oldest->expected) = oldest->expected;

    draft_free_scratch(&self->planner.draft, oldest->scratch);
    /* Runs go before their clients wake, who may free a buffer and ask for its memory again. */
    program *code = program_retain(oldest->runs[0]->program);
    client *owners[BATCH_MAX_RUNS];
    ck_ticket tickets[BATCH_MAX_RUNS];
    const uint32_t count = oldest->count;
    for (uint32_t i = 0; i < count; i++) {
        owners[i] = oldest->runs[i]->client;
        tickets[i] = oldest->runs[i]->ticket;
        owners[i]->launched--;
        run_free(self->cache, oldest->runs[i]);
    }
    self->home->batches_retired++;
    for (uint32_t i = 0; i < count; i++)
        client_wake(owners[i], tickets[i]);
    /* Waking takes time, which should not count against those who are to return. */
    batcher_finished(self->batcher, code, run_ns, self->clock());
    program_release(code);
}

/* Returns how many batches have finished. */
static uint64_t poll_or_exit(launcher *self)
{
    uint64_t finished = 0;
    ck_error err;
    if (self->dev->ops->poll(self->dev, &finished, &err) != CK_OK) {
        log_line(LOG_CRIT, "%s is lost, so ckd exits: %s", self->dev->name, err.message);
        _exit(EXIT_FAILURE); /* a driver's exit handlers can hang on a faulted device */
    }
    return finished;
}

bool launcher_land(launcher *self)
{
    if (launcher_in_flight(self) == 0)
        return false;
    const uint64_t finished = poll_or_exit(self);
    const bool any = self->landed < finished;
    while (self->landed < finished)
        land_oldest(self);
    return any;
}

static void land_until(launcher *self, uint64_t in_flight)
{
    while (launcher_in_flight(self) > in_flight)
        if (!launcher_land(self))
            sched_yield();
}

/* Marks the launch before it happens, since a client can ask about its run as soon as it is done.
 */
static ck_status launch_plan(launcher *self, run *const *runs, uint32_t count, ck_error *err)
{
    batch *work = &self->planner.draft.work;
    self->total_runs += count;
    self->total_batches++;
    for (uint32_t i = 0; i < count; i++)
        atomic_store_explicit(&runs[i]->client->launching, true, memory_order_release);

    const ck_status status = self->dev->ops->launch(self->dev, work, err);

    for (uint32_t i = 0; i < count; i++) {
        client *owner = runs[i]->client;
        if (status == CK_OK && work->kernel)
            atomic_store_explicit(&owner->last_kernel, work->kernel, memory_order_release);
        atomic_store_explicit(&owner->launching, false, memory_order_release);
    }
    if (status != CK_OK) {
        self->total_runs -= count;
        self->total_batches--;
        poll_or_exit(self); /* with no batch in flight, nothing else would notice a lost device */
    }
    return status;
}

static ck_status try_launch(launcher *self, run *const *runs, uint32_t count, ck_error *err)
{
    land_until(self, LAUNCHER_MAX_FLIGHTS - 1);
    flight *next = &self->flights[self->launched % LAUNCHER_MAX_FLIGHTS];
    next->launched_ns = self->clock();
    self->home->batches_begun++;
    self->planner.draft.work.has_written = false;
    ck_status status = planner_plan(&self->planner, runs, count, err);
    if (status == CK_OK)
        status = launch_plan(self, runs, count, err);
    next->scratch = draft_take_scratch(&self->planner.draft);
    if (status != CK_OK) {
        draft_free_scratch(&self->planner.draft, next->scratch);
        self->home->batches_begun--;
        return status;
    }

    self->launched++;
    next->count = count;
    next->expected = expect(self, runs, count);
    self->expected_ns += next->expected.run_ns;
    for (uint32_t i = 0; i < count; i++) {
        next->runs[i] = runs[i];
        runs[i]->client->launched++;
    }
    batcher_launched(self->batcher, runs, count);
    return CK_OK;
}

static bool may_retry(const launcher *self)
{
    return !self->planner.draft.work.has_written;
}

static void launch_alone(launcher *self, run *job)
{
    ck_error err;
    ck_status status = try_launch(self, &job, 1, &err);
    if (status == CK_ERR_NO_MEMORY && may_retry(self) && launcher_in_flight(self) > 0) {
        land_until(self, 0); /* the batches ahead may hold the memory */
        status = try_launch(self, &job, 1, &err);
    }
    if (status != CK_OK)
        client_fail(job->client, job, &err, self->cache);
}

void launcher_launch(launcher *self, run *const *runs, uint32_t count)
{
    ck_error err;
    if (count > 1 && try_launch(self, runs, count, &err) == CK_OK)
        return;
    /* One run's trouble must not fail the others, none of which depends on it. */
    const bool retries = count == 1 || may_retry(self);
    for (uint32_t i = 0; i < count; i++) {
        if (retries)
            launch_alone(self, runs[i]);
        else
            client_fail(runs[i]->client, runs[i], &err, self->cache);
    }
}
