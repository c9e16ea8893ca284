#include "daemon/sched/batcher.h"

#include "daemon/sched/backlog.h"
#include "daemon/sched/probation.h"

#include <sys/param.h>
#include <utlist.h>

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
        job->status != CK_OK || job->row_class != leader->row_class ||
        (job != leader && goes_alone(job)))
        return false;
    for (const run *earlier = owner->queue; earlier != job; earlier = earlier->next)
        if (run_conflicts(earlier, job))
            return false;
    return job == owner->queue || backlog_can_launch(owner, job);
}

/* Takes a run from each client in turn, starting with `first`, until none has another that fits. */
static uint32_t gather(const batcher *self, client *first, run **runs, bool *full)
{
    run *leader = runs[0] = first->queue;
    budget left = budget_for(self, leader->program);
    *full = goes_alone(leader) || !spend(&left, leader);
    if (*full)
        return 1;

    client *each;
    LL_FOREACH2(first, each, next_ready)
    each->candidate = each->queue;
    uint32_t count = 0;
    for (bool grew = true; grew;) {
        grew = false;
        LL_FOREACH2(first, each, next_ready)
        {
            run *job = each->candidate;
            each->candidate = NULL;
            if (!can_join(each, job, leader))
                continue;
            if (job != leader && !spend(&left, job)) {
                *full = true;
                continue;
            }
            runs[count++] = job;
            each->candidate = job->next;
            grew = true;
            if (count == BATCH_MAX_RUNS) {
                *full = true;
                return count;
            }
        }
    }
    *full |= !spend(&left, leader); /* another like it would not fit */
    return count;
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

static int by_use(const client *a, const client *b)
{
    const run_lane lane = a->queue->lane;
    return (a->used_ns[lane] > b->used_ns[lane]) - (a->used_ns[lane] < b->used_ns[lane]);
}

static client *least_served(const batcher *self, client *ready)
{
    const run_lane lane = ready->queue->lane;
    client *each, *least = ready;
    LL_FOREACH2(ready, each, next_ready)
    {
        if (each->used_ns[lane] + CREDIT_NS < self->used_ns[lane])
            each->used_ns[lane] = self->used_ns[lane] - CREDIT_NS;
        if (each->used_ns[lane] < least->used_ns[lane])
            least = each;
    }
    return least;
}

/* Only these can share a batch, so the rest of a crowd need not be sorted. */
static client *take_clients_of(client **ready, const program *code)
{
    client *taken = NULL, **last = &taken;
    while (*ready) {
        client *each = *ready;
        if (each->queue->program == code) {
            *ready = each->next_ready;
            *last = each;
            last = &each->next_ready;
        } else {
            ready = &each->next_ready;
        }
    }
    *last = NULL;
    LL_SORT2(taken, by_use, next_ready);
    return taken;
}

static uint32_t choose_among(batcher *self, client *alike, uint64_t now_ns, uint64_t busy_ns,
                             run **runs)
{
    client *each;
    LL_FOREACH2(alike, each, next_ready)
    {
        const run *leader = each->queue;
        cohort *previous = cohort_of(self, leader);
        if (leader->row_class != IR_ROWS_ALONE && previous->key == key_of(leader) &&
            previous->held_in_round == self->round)
            continue;
        bool full = false;
        const uint32_t count = gather(self, each, runs, &full);
        const uint64_t spare_ns = takes_whole_queue(runs, count) ? busy_ns : 0;
        if (full || !should_hold(self, previous, leader, now_ns, spare_ns) ||
            any_is_due(runs, count, now_ns + busy_ns + BATCHER_MAX_HOLD_NS))
            return count;
        previous->held_in_round = self->round;
    }
    return 0;
}

uint32_t batcher_choose(batcher *self, client **ready, uint64_t now_ns, uint64_t busy_ns,
                        run **runs)
{
    self->round++;
    for (const client *neediest = NULL; *ready;) {
        const client *least = least_served(self, *ready);
        neediest = neediest ? neediest : least;
        const uint32_t count = choose_among(self, take_clients_of(ready, least->queue->program),
                                            now_ns, busy_ns, runs);
        if (count > 0) {
            const run_lane lane = runs[0]->lane;
            self->used_ns[lane] = MAX(self->used_ns[lane], neediest->used_ns[lane]);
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
