#include "daemon/sched/batcher.h"

#include <sys/param.h>
#include <utlist.h>

static cohort *cohort_of(batcher *self, const program *code)
{
    return &self->cohorts[code->id % BATCHER_COHORTS];
}

static uint64_t rows_of(const run *job)
{
    return (uint64_t)job->tensors[job->first_output].view.shape[0];
}

static bool can_join(const client *owner, const run *job, const run *leader)
{
    if (!job || job->program != leader->program || !client_can_launch(owner, job) ||
        job->row_class != leader->row_class)
        return false;
    for (const run *earlier = owner->queue; earlier != job; earlier = earlier->next)
        if (run_conflicts(earlier, job))
            return false;
    return true;
}

/* Takes a run from each client in turn, starting with `first`, until none has another that fits. */
static uint32_t gather(client *first, run **runs, bool *full)
{
    uint32_t count = 0;
    uint64_t rows = 0;
    client *each;
    DL_FOREACH (first, each)
        each->candidate = each->queue;

    *full = false;
    for (bool grew = true; grew;) {
        grew = false;
        DL_FOREACH (first, each) {
            run *job = each->candidate;
            each->candidate = NULL;
            if (!can_join(each, job, first->queue))
                continue;
            if (count > 0 && rows_of(job) > BATCHER_MAX_ROWS - rows) {
                *full = true;
                continue;
            }
            runs[count++] = job;
            rows += rows_of(job);
            each->candidate = job->next;
            grew = true;
            if (count == BATCH_MAX_RUNS || rows >= BATCHER_MAX_ROWS) {
                *full = true;
                return count;
            }
        }
    }
    return count;
}

static bool should_hold(const cohort *previous, const program *code, uint64_t now_ns)
{
    if (previous->program_id != code->id ||
        (previous->unfinished == 0 && now_ns >= previous->hold_until_ns))
        return false;
    for (uint32_t i = 0; i < previous->member_count; i++) {
        const run *next = previous->members[i]->queue;
        if (!next || next->program != code)
            return true;
    }
    return false;
}

uint32_t batcher_choose(batcher *self, client *clients, uint64_t now_ns, run **runs)
{
    self->round++;
    client *each;
    DL_FOREACH (clients, each) {
        if (!each->queue)
            continue;
        const program *code = each->queue->program;
        if (each->queue->row_class == IR_ROWS_ALONE || rows_of(each->queue) >= BATCHER_MAX_ROWS) {
            runs[0] = each->queue;
            return 1;
        }
        cohort *previous = cohort_of(self, code);
        if (previous->program_id == code->id && previous->held_in_round == self->round)
            continue;
        bool full = false;
        const uint32_t count = gather(each, runs, &full);
        if (full || !should_hold(previous, code, now_ns))
            return count;
        previous->held_in_round = self->round;
    }
    return 0;
}

void batcher_launched(batcher *self, run *const *runs, uint32_t count)
{
    if (!runs[0]->program->batches)
        return;
    cohort *latest = cohort_of(self, runs[0]->program);
    latest->program_id = runs[0]->program->id;
    latest->unfinished++;
    latest->member_count = count;
    for (uint32_t i = 0; i < count; i++)
        latest->members[i] = runs[i]->client;
}

void batcher_finished(batcher *self, const program *code, uint64_t run_ns, uint64_t now_ns)
{
    if (!code->batches)
        return;
    cohort *latest = cohort_of(self, code);
    latest->unfinished--;
    latest->hold_until_ns = now_ns + MIN(run_ns / 2, BATCHER_MAX_HOLD_NS);
}

void batcher_forget(batcher *self, const client *gone)
{
    for (cohort *each = self->cohorts; each < self->cohorts + BATCHER_COHORTS; each++)
        for (uint32_t i = each->member_count; i-- > 0;)
            if (each->members[i] == gone)
                each->members[i] = each->members[--each->member_count];
}
