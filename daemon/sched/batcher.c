#include "daemon/sched/batcher.h"

#include "daemon/sched/backlog.h"
#include "daemon/sched/probation.h"

#include <sys/param.h>

/* What company can save, in units of cost. */
#define OP_COST (UINT64_C(1) << 33) /* starting a kernel and filling the GPU, a few times over */
#define NETWORK_COST (UINT64_C(1) << 40) /* about PACE_BATCH_NS on an H100 */
#define SMALL_COST (UINT64_C(1) << 23)
#define SHARE_OF_POOL 8 /* for a batch's intermediate results */

/* Lateness rises when a client misses its hold, and falls when it makes one. A closed loop survives
 * a miss, and arrivals at random seldom look like one. */
enum { LEAST_LATE = -3, MISS = 3, MOST_LATE = 4 };
#define PROMPT_SLACK_NS 100000

#define CREDIT_NS 1000000 /* that a client can save up while it is away */

#define MOST_REFUSALS BATCH_MAX_RUNS /* of clients, after which a batch asks no more */

/* What a batch may still take. */
typedef struct budget {
    uint64_t work; /* cost, less the reading of weights that its runs share */
    uint64_t cost, scratch_bytes;
} budget;

static uint64_t key_of(const run *job)
{
    return job->program->id * RUN_LANES + job->lane;
}

static cohort *cohort_of(batcher *self, const run *job)
{
    return &self->cohorts[key_of(job) % BATCHER_COHORTS];
}

/* A GEMM stops being limited by reading its weights at about 256 rows, where its work is twice the
 * cost of that. Alone it has no other use for company, which it would have to gather. */
static budget budget_for(const batcher *self, const program *code)
{
    const uint64_t ops = code->ir->op_count - (code->ir->ops->kind == IR_GEMM);
    const uint64_t overheads = code->is_laid_out ? NETWORK_COST : ops * OP_COST + SMALL_COST;
    return (budget){2 * code->placement.read_cost + overheads,
                    pace_affordable_cost(&self->pace, code->id),
                    code->table->home->pool.cap / SHARE_OF_POOL};
}

static bool spend(budget *left, const run *job)
{
    const uint64_t work = job->cost - MIN(job->cost, job->program->placement.read_cost);
    if (work > left->work || job->cost > left->cost || job->scratch_bytes > left->scratch_bytes)
        return false;
    *left = (budget){left->work - work, left->cost - job->cost,
                     left->scratch_bytes - job->scratch_bytes};
    return true;
}

static bool goes_alone(const run *job)
{
    return job->row_class == IR_ROWS_ALONE || job->is_timed || probation_isolates(job);
}

static bool can_join(const client *owner, run *job, const run *leader)
{
    if (!job || job->program != leader->program || job->lane != leader->lane ||
        job->status != CK_OK || job->row_class != leader->row_class || goes_alone(job))
        return false;
    for (const run *earlier = owner->queue; earlier != job; earlier = earlier->next)
        if (run_conflicts(earlier, job))
            return false;
    return job == owner->queue || backlog_can_launch(owner, job);
}

static client *client_at(waiter *place)
{
    return place ? (client *)((char *)place - offsetof(client, place)) : NULL;
}

/* A batch that is being gathered. */
typedef struct gathering {
    run **runs;
    uint32_t count;
    budget left;
    bool is_full;
} gathering;

static bool take_candidate(gathering *self, client *each)
{
    run *job = each->candidate;
    each->candidate = NULL;
    if (self->count == BATCH_MAX_RUNS || !can_join(each, job, self->runs[0]))
        return false;
    if (!spend(&self->left, job)) {
        self->is_full = true;
        return false;
    }
    self->runs[self->count++] = job;
    each->candidate = job->next;
    return true;
}

/* Takes a run from each client that waits behind `first`, and links those that gave one. */
static void take_first_runs(gathering *self, client *first, uint64_t now_ns)
{
    client *last = first, *each = first;
    for (uint32_t refusals = 0; self->count < BATCH_MAX_RUNS && refusals < MOST_REFUSALS &&
                                (each = client_at(waitlist_next_alike(&each->place)));) {
        each->candidate = each->queue;
        if (backlog_is_tended(each, now_ns) && take_candidate(self, each))
            last = last->next_joined = each;
        else
            refusals++;
    }
    last->next_joined = NULL;
}

/* Takes a run from each client in turn, starting with `first`, until none has another that fits. */
static gathering gather(const batcher *self, client *first, uint64_t now_ns, run **runs)
{
    run *leader = runs[0] = first->queue;
    gathering taken = {runs, 1, budget_for(self, leader->program)};
    taken.is_full = goes_alone(leader) || !spend(&taken.left, leader);
    if (taken.is_full)
        return taken;

    first->candidate = leader->next;
    take_first_runs(&taken, first, now_ns);
    for (uint32_t before = 0; before < taken.count;) {
        before = taken.count;
        for (client *each = first; each; each = each->next_joined)
            take_candidate(&taken, each);
    }
    /* Or another like the first would not fit. */
    taken.is_full |= taken.count == BATCH_MAX_RUNS || !spend(&taken.left, leader);
    return taken;
}

static bool is_prompt(const client *each)
{
    return each->lateness <= 0;
}

static bool should_hold(const batcher *self, const cohort *previous, const run *leader,
                        uint64_t now_ns, uint64_t busy_ns)
{
    if (previous->key != key_of(leader) ||
        (previous->unfinished == 0 && now_ns - self->waking_ns >= previous->hold_until_ns))
        return false;
    if (previous->unfinished > 0 && busy_ns > BATCHER_LEAD_NS)
        return true;
    for (uint32_t i = 0; i < previous->member_count; i++) {
        const client *member = previous->members[i];
        if (is_prompt(member) && (!member->queue || member->queue->program != leader->program))
            return true;
    }
    return false;
}

/* Runs that wait behind one that could not join are better off queued on the device. */
static bool takes_whole_queue(run *const *runs, uint32_t count)
{
    uint32_t own = 0;
    for (uint32_t i = 0; i < count; i++)
        own += runs[i]->client == runs[0]->client;
    return own == runs[0]->client->queued;
}

static bool any_is_due(run *const *runs, uint32_t count, uint64_t by_ns)
{
    for (uint32_t i = 0; i < count; i++)
        if (runs[i]->deadline_ns && runs[i]->deadline_ns <= by_ns)
            return true;
    return false;
}

void batcher_offer(batcher *self, client *each)
{
    run *first = each->queue;
    if (!first || !backlog_can_launch(each, first)) {
        waitlist_remove(&each->place);
        return;
    }
    uint64_t *used_ns = &each->used_ns[first->lane];
    if (*used_ns + CREDIT_NS < self->used_ns[first->lane])
        *used_ns = self->used_ns[first->lane] - CREDIT_NS;
    waitlist_place(&self->ready[first->lane], &each->place,
                   (waiter_key){first->program->id, (uint64_t)first->row_class, *used_ns});
}

bool batcher_has_ready(batcher *self, run_lane lane)
{
    return waitlist_first(&self->ready[lane]) != NULL;
}

/* The batch that starts with this client's first run, unless that should wait. */
static uint32_t try_leader(batcher *self, client *first, uint64_t now_ns, uint64_t busy_ns,
                           run **runs)
{
    const run *leader = first->queue;
    cohort *previous = cohort_of(self, leader);
    if (!backlog_is_tended(first, now_ns) ||
        (leader->row_class != IR_ROWS_ALONE && previous->key == key_of(leader) &&
         previous->held_in_round == self->round))
        return 0;
    const gathering taken = gather(self, first, now_ns, runs);
    const uint64_t spare_ns = takes_whole_queue(runs, taken.count) ? busy_ns : 0;
    if (taken.is_full || !should_hold(self, previous, leader, now_ns, spare_ns) ||
        any_is_due(runs, taken.count, now_ns + busy_ns + BATCHER_MAX_HOLD_NS))
        return taken.count;
    previous->held_in_round = self->round;
    return 0;
}

static void call_clients(batcher *self, run *const *runs, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        rota_call(self->rota, runs[i]->client);
}

uint32_t batcher_choose(batcher *self, run_lane lane, uint64_t now_ns, uint64_t busy_ns, run **runs)
{
    self->round++;
    waiter *neediest = waitlist_first(&self->ready[lane]);
    for (waiter *each = neediest; each; each = waitlist_next(each)) {
        const uint32_t count = try_leader(self, client_at(each), now_ns, busy_ns, runs);
        if (count > 0) {
            self->used_ns[lane] = MAX(self->used_ns[lane], neediest->key.used_ns);
            call_clients(self, runs, count);
            return count;
        }
    }
    return 0;
}

void batcher_arrived(batcher *self, client *back, uint64_t now_ns)
{
    if (!back->due_back_ns)
        return;
    back->lateness = now_ns - self->waking_ns <= back->due_back_ns
                         ? MAX(back->lateness - 1, LEAST_LATE)
                         : MIN(back->lateness + MISS, MOST_LATE);
    back->due_back_ns = 0;
}

void batcher_launched(batcher *self, run *const *runs, uint32_t count)
{
    if (!runs[0]->program->batches)
        return;
    cohort *latest = cohort_of(self, runs[0]);
    latest->unfinished = latest->key == key_of(runs[0]) ? latest->unfinished + 1 : 1;
    latest->key = key_of(runs[0]);
    latest->member_count = count;
    for (uint32_t i = 0; i < count; i++)
        latest->members[i] = runs[i]->client;
}

void batcher_charge(run *const *runs, uint32_t count, int64_t ns)
{
    const double cost = (double)(run_total_cost(runs, count) + count);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t *used = &runs[i]->client->used_ns[runs[i]->lane];
        const int64_t share = (int64_t)((double)ns * (double)(runs[i]->cost + 1) / cost);
        *used = (uint64_t)MAX((int64_t)*used + share, 0);
    }
}

void batcher_finished(batcher *self, run *const *runs, uint32_t count, uint64_t run_ns,
                      uint64_t now_ns)
{
    const uint64_t until_ns = now_ns - self->waking_ns + MIN(run_ns / 2, BATCHER_MAX_HOLD_NS);
    for (uint32_t i = 0; i < count; i++) {
        client *owner = runs[i]->client;
        if (client_has_work(owner))
            continue;
        owner->due_back_ns = until_ns + PROMPT_SLACK_NS;
        if (is_prompt(owner))
            self->awaited_until[runs[i]->lane] = until_ns;
    }
    call_clients(self, runs, count);
    cohort *latest = cohort_of(self, runs[0]);
    if (latest->key == key_of(runs[0])) {
        latest->unfinished -= latest->unfinished > 0;
        latest->hold_until_ns = until_ns;
    }
}

bool batcher_awaits(const batcher *self, run_lane lane, uint64_t now_ns)
{
    return now_ns - self->waking_ns < self->awaited_until[lane];
}

void batcher_forget(batcher *self, const client *gone)
{
    for (cohort *each = self->cohorts; each < self->cohorts + BATCHER_COHORTS; each++)
        for (uint32_t i = each->member_count; i-- > 0;)
            if (each->members[i] == gone)
                each->members[i] = each->members[--each->member_count];
}
