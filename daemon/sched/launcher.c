#include "daemon/sched/launcher.h"

#include "daemon/fail.h"
#include "daemon/sched/backlog.h"
#include "daemon/sched/probation.h"

#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

/* The slowest that a device can honestly be, for a unit of cost: on each of a GPU's processors, and
 * on a busy CPU. */
#define SLOWEST_GPU_NS 10.0
#define SLOWEST_CPU_NS 1000.0

_Static_assert(VITALS_FLIGHTS == LAUNCHER_MAX_FLIGHTS && VITALS_USERS == BATCH_MAX_RUNS,
               "every flight has a post");

ck_status launcher_init(launcher *self, memory *home, batcher *chooser, run_cache *cache,
                        uint64_t (*clock)(void), ck_error *err)
{
    self->home = home;
    self->dev = home->dev;
    self->clock = clock;
    self->batcher = chooser;
    self->cache = cache;
    for (run_lane lane = 0; lane < RUN_LANES; lane++)
        planner_init(&self->lanes[lane].planner, &home->pool);

    const size_t page = (size_t)getpagesize(), bytes = roundup(sizeof *self->words, page);
    if (!(self->words = aligned_alloc(page, bytes)))
        return fail_no_host_memory(err);
    const ck_status status =
        self->dev->ops->map(self->dev, self->words, bytes, &self->words_address, err);
    if (status != CK_OK)
        free(self->words);
    return status;
}

void launcher_destroy(launcher *self)
{
    for (run_lane lane = 0; lane < RUN_LANES; lane++)
        planner_destroy(&self->lanes[lane].planner);
    self->dev->ops->unmap(self->dev, self->words);
    free(self->words);
}

bool launcher_has_room(const launcher *self)
{
    return !probation_has_trial() &&
           launcher_in_flight(self) <
               (self->expected_ns < LAUNCHER_SHORT_QUEUE_NS  ? LAUNCHER_MAX_FLIGHTS
                : self->expected_ns < LAUNCHER_LONG_QUEUE_NS ? LAUNCHER_USUAL_FLIGHTS
                                                             : LAUNCHER_MIN_FLIGHTS);
}

uint64_t launcher_busy_ns(const launcher *self, uint64_t now_ns)
{
    if (launcher_in_flight(self) == 0)
        return 0;
    const flight *oldest = &self->flights[self->landed % LAUNCHER_MAX_FLIGHTS];
    const uint64_t started_ns = MAX(oldest->launched_ns, self->last_landing_ns);
    return self->expected_ns - MIN(now_ns - started_ns, oldest->expected_ns);
}

static vitals_post *post_flight(launcher *self, const flight *next)
{
    const mission *task = next->mission;
    vitals_post *post = &self->dev->vitals.posts[next - self->flights];
    for (uint32_t i = 0; i < task->count; i++)
        atomic_store_explicit(&post->users[i], task->runs[i]->client->peer->user,
                              memory_order_relaxed);
    const uint32_t processors = self->dev->processors;
    const double allowance_ns = (double)run_total_cost(task->runs, task->count) *
                                (processors ? SLOWEST_GPU_NS / processors : SLOWEST_CPU_NS);
    vitals_occupy(post, task->runs[0]->program->fingerprint, task->count, next->launched_ns,
                  (uint64_t)MIN(allowance_ns, 0x1p63));
    return post;
}

/* Each run answers for an equal share, on top of its intermediate results. */
static ck_status borrow_within_quota(batch *work, uint64_t bytes, uint64_t *address, ck_error *err)
{
    launcher_lane *lane = (launcher_lane *)work;
    const mission *task = lane->borrower;
    const uint64_t share = (lane->borrowed_bytes + bytes) / task->count;
    for (uint32_t i = 0; i < task->count; i++) {
        const run *job = task->runs[i];
        const uint64_t own = program_has_intermediates(job->program) ? job->scratch_bytes : 0;
        CK_TRY(quota_check_scratch(job->client->peer->account, lane->planner.draft.pool,
                                   own + share, err));
    }
    CK_TRY(lane->lend(work, bytes, address, err));
    lane->borrowed_bytes += bytes;
    return CK_OK;
}

static ck_status launch_metered(launcher *self, const mission *task, batch *work, ck_error *err)
{
    _Static_assert(offsetof(launcher_lane, planner.draft.work) == 0, "a batch leads to its lane");
    launcher_lane *lane = &self->lanes[task->lane];
    lane->borrower = task;
    lane->borrowed_bytes = 0;
    lane->lend = work->borrow;
    work->borrow = borrow_within_quota;
    const ck_status status = self->dev->ops->launch(self->dev, work, err);
    work->borrow = lane->lend;
    return status;
}

/* Marks the launch before it happens, since a client can ask about its run as soon as it is done.
 */
static ck_status launch_work(launcher *self, const mission *task, batch *work, ck_error *err)
{
    for (uint32_t i = 0; i < task->count; i++)
        atomic_store_explicit(&task->runs[i]->client->launching, true, memory_order_release);

    const ck_status status = launch_metered(self, task, work, err);

    for (uint32_t i = 0; i < task->count; i++) {
        client *owner = task->runs[i]->client;
        if (status == CK_OK && work->kernel)
            atomic_store_explicit(&owner->last_kernel, work->kernel, memory_order_release);
        atomic_store_explicit(&owner->launching, false, memory_order_release);
    }
    if (status != CK_OK)
        launcher_poll(self); /* with no batch in flight, nothing else would notice a lost device */
    return status;
}

static void keep_scratch(draft *plan, pool_block **kept)
{
    pool_block *taken = draft_take_scratch(plan);
    LL_CONCAT(taken, *kept);
    *kept = taken;
}

/* The flight that is about to be launched. */
static flight *prepare_flight(launcher *self, mission *task)
{
    launcher_lane *lane = &self->lanes[task->lane];
    const pace *history = &self->batcher->pace;
    const uint64_t program_id = task->runs[0]->program->id;
    flight *next = &self->flights[self->launched % LAUNCHER_MAX_FLIGHTS];
    *next = (flight){.mission = task};
    if (task->watch) {
        next->expected_ns = stopwatch_next(task->watch, lane->last_flight_ns);
    } else if (task->is_sliced) {
        const double slowness = pace_slowness(history, program_id);
        next->estimate_ns = slicer_next(&lane->slicer, slowness);
        next->expected_ns = (uint64_t)(next->estimate_ns * slowness);
    } else {
        next->expected_ns =
            pace_expect(history, program_id, run_total_cost(task->runs, task->count));
    }
    keep_scratch(&lane->planner.draft, &task->scratch);
    return next;
}

static ck_status take_off(launcher *self, flight *next, ck_error *err)
{
    mission *task = next->mission;
    launcher_lane *lane = &self->lanes[task->lane];
    draft *plan = &lane->planner.draft;
    plan->work.has_written = false;
    next->launched_ns = self->clock();
    self->home->batches_begun++;
    vitals_post *post = post_flight(self, next);
    const ck_status status = launch_work(self, task, &plan->work, err);
    if (status != CK_OK) {
        vitals_vacate(post);
        self->home->batches_begun--;
        draft_free_scratch(plan, draft_take_scratch(plan));
        return status;
    }
    next->scratch = draft_take_scratch(plan);
    self->launched++;
    self->expected_ns += next->expected_ns;
    task->flights++;
    lane->flights++;
    const bool is_done = task->watch ? stopwatch_is_done(task->watch)
                                     : !task->is_sliced || slicer_is_done(&lane->slicer);
    lane->unfinished = is_done ? NULL : task;
    batcher_charge(task->runs, task->count, (int64_t)next->expected_ns);
    return CK_OK;
}

static bool may_retry(const launcher *self, run_lane lane)
{
    return !self->lanes[lane].planner.draft.work.has_written;
}

static ck_status check_still_wanted(const mission *task, ck_error *err)
{
    for (uint32_t i = 0; i < task->count; i++)
        if (task->runs[i]->client->fate != CLIENT_LEAVES)
            return CK_OK;
    return ck_fail(err, CK_ERR_CANCELLED, "the run's client has gone");
}

static void begin_trial(launcher *self)
{
    launcher_land_until(self, 0);
    probation_begin_trial(&self->dev->vitals);
    self->holds_trial = true;
}

static ck_status launch_slice(launcher *self, mission *task, ck_error *err)
{
    CK_TRY(check_still_wanted(task, err));
    if (task->is_on_trial)
        begin_trial(self);
    flight *next = prepare_flight(self, task);
    const ck_status status = take_off(self, next, err);
    if (status != CK_ERR_NO_MEMORY || !may_retry(self, task->lane))
        return status;
    launcher_land_until(self, 0); /* the flights ahead may hold the memory */
    return take_off(self, next, err);
}

void launcher_continue(launcher *self, run_lane lane)
{
    launcher_land_until(self, launcher_is_timing(self, lane) ? 0 : LAUNCHER_MAX_FLIGHTS - 1);
    mission *task = self->lanes[lane].unfinished;
    ck_error err;
    if (launch_slice(self, task, &err) == CK_OK)
        return;
    launcher_settle_trial(self);
    task->failure = err;
    self->lanes[lane].unfinished = NULL;
    launcher_conclude(self, task);
}

/* A run that can fault is answered by the daemon, once it has seen the run's word. */
static void divert_completions(launcher *self, const mission *task)
{
    const size_t index = (size_t)(task - self->missions);
    for (uint32_t i = 0; i < task->count; i++) {
        _Atomic uint64_t *word = &self->words->faults[index][i];
        atomic_store_explicit(word, 0, memory_order_relaxed);
        task->runs[i]->fault_address =
            self->words_address + (uintptr_t)word - (uintptr_t)self->words;
        task->runs[i]->success.address = self->words_address + offsetof(launcher_words, ignored);
    }
}

static bool conflicts_with_launched(const launcher *self, const run *next)
{
    for (const mission *each = self->missions; each < self->missions + LAUNCHER_MISSIONS; each++)
        for (uint32_t i = 0; i < each->count && each->flights > 0; i++)
            if (each->runs[i]->client == next->client && run_conflicts(each->runs[i], next))
                return true;
    return false;
}

static bool is_independent(const launcher *self, const mission *task)
{
    for (uint32_t i = 0; i < task->count; i++)
        if (task->runs[i]->client->launched > 0 && conflicts_with_launched(self, task->runs[i]))
            return false;
    return true;
}

static ck_status plan_and_launch(launcher *self, mission *task, ck_error *err)
{
    launcher_lane *lane = &self->lanes[task->lane];
    if (task->runs[0]->program->can_fault)
        divert_completions(self, task);
    CK_TRY(planner_plan(&lane->planner, task->runs, task->count, err));
    lane->planner.draft.work.is_independent = !task->is_sliced && is_independent(self, task);
    lane->planner.draft.work.is_urgent = task->lane == RUN_INTERACTIVE;
    if (task->runs[0]->is_timed)
        CK_TRY(stopwatch_create(task->runs[0], &lane->planner.draft.work, &self->home->pool,
                                &task->watch, err));
    else if (task->is_sliced)
        slicer_start(&lane->slicer, &lane->planner.draft.work, self->dev->processors);
    return take_off(self, prepare_flight(self, task), err);
}

static void take_runs(launcher *self, mission *task)
{
    task->is_unsettled =
        task->runs[0]->program->can_fault || self->lanes[task->lane].unfinished == task;
    for (uint32_t i = 0; i < task->count; i++) {
        client *owner = task->runs[i]->client;
        run *first = backlog_take(owner);
        owner->launched++;
        if (task->is_unsettled)
            DL_APPEND(owner->unsettled, first);
    }
    batcher_launched(self->batcher, task->runs, task->count);
}

static ck_status try_launch(launcher *self, run *const *runs, uint32_t count, bool sliced,
                            ck_error *err)
{
    self->lanes[runs[0]->lane].planner.draft.work.has_written = false;
    bool is_on_trial;
    CK_TRY(probation_admit(runs[0], &is_on_trial, err));
    if (is_on_trial)
        begin_trial(self);
    mission *task = self->missions;
    while (task->count > 0)
        task++;
    memcpy((void *)task->runs, (const void *)runs, count * sizeof(run *));
    task->count = count;
    task->lane = runs[0]->lane;
    task->is_sliced = sliced || runs[0]->is_timed;
    task->is_on_trial = is_on_trial;
    task->run_ns = 0;
    task->failure.status = CK_OK;

    self->total_runs += count;
    self->total_batches++;
    const ck_status status = plan_and_launch(self, task, err);
    if (status == CK_OK) {
        take_runs(self, task);
        return CK_OK;
    }
    launcher_settle_trial(self);
    self->total_runs -= count;
    self->total_batches--;
    draft *plan = &self->lanes[task->lane].planner.draft;
    keep_scratch(plan, &task->scratch);
    draft_free_scratch(plan, task->scratch);
    stopwatch_free(task->watch);
    task->watch = NULL;
    task->scratch = NULL;
    task->count = 0;
    return status;
}

/* Lets all other work finish and give its memory back. Returns whether there was any. */
static bool clear_the_device(launcher *self)
{
    bool any = launcher_in_flight(self) > 0;
    for (run_lane lane = 0; lane < RUN_LANES; lane++)
        for (; self->lanes[lane].unfinished; any = true)
            launcher_continue(self, lane);
    launcher_land_until(self, 0);
    return any;
}

void launcher_launch(launcher *self, run *const *runs, uint32_t count, bool sliced)
{
    const run_lane lane = runs[0]->lane;
    ck_error err;
    ck_status status = try_launch(self, runs, count, sliced, &err);
    if (status == CK_ERR_NO_MEMORY && count == 1 && may_retry(self, lane) && clear_the_device(self))
        status = try_launch(self, runs, count, sliced, &err);
    for (uint32_t i = 0; i < count && status != CK_OK; i++) {
        /* One run's trouble must not fail the others, none of which depends on it. */
        if (count > 1 && may_retry(self, lane))
            runs[i]->row_class = IR_ROWS_ALONE;
        else
            backlog_fail_first(runs[i]->client, &err, self->cache);
    }
}
