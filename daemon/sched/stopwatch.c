#include "daemon/sched/stopwatch.h"

#include "daemon/fail.h"
#include "daemon/plan/explanation.h"
#include "daemon/sched/client.h"

#include <sys/param.h>

#define BURST_NS 400000 /* and so how long another client may wait, unless one step is longer */
#define MAX_BURST 64
#define EMPTY_TRIALS 8
#define SINGLE_TRIALS 3
#define BURST_TRIALS 4
#define REPLAYED_TRIALS 14    /* a backend takes about ten to reach its fastest way of replaying */
#define LONG_STEP_NS 20000000 /* one trial is enough */
#define MAX_LOANS (CK_MAX_RESULTS + 4)
#define ALIGNMENT 256

typedef enum stopwatch_phase { EMPTY, SINGLE, BURST, EARNEST, DONE } stopwatch_phase;

struct stopwatch {
    routine burst; /* first, so that `lend` can find the rest */
    batch *work;
    uint32_t completion_count;
    peer *asker;
    explanation *report;
    const step **steps;
    pool *spare;

    size_t index; /* of the step */
    stopwatch_phase phase;
    uint32_t trials; /* dealt out in this phase */
    uint64_t best_ns[DONE];
    pool_block *loans[MAX_LOANS];
    size_t loan_count;
    view stand_ins[CK_MAX_RESULTS];
    step copies[MAX_BURST], replay;
};

static ck_status lend(routine *burst, uint64_t bytes, uint64_t *address, ck_error *err)
{
    stopwatch *self = (stopwatch *)burst;
    if (self->loan_count == MAX_LOANS)
        return ck_fail(err, CK_ERR_LIMIT, "a timed step has borrowed %d times", MAX_LOANS);
    CK_TRY(pool_allocate(self->spare, bytes, &self->loans[self->loan_count], err));
    *address = self->loans[self->loan_count++]->address;
    return CK_OK;
}

static void forget_step(stopwatch *self)
{
    if (self->burst.prepared)
        self->burst.release(self->burst.prepared);
    self->burst = (routine){self->copies, .borrow = lend};
    while (self->loan_count > 0)
        pool_free(self->spare, self->loans[--self->loan_count]);
}

ck_status stopwatch_create(const run *job, batch *work, pool *spare, stopwatch **out, ck_error *err)
{
    stopwatch *self = malloc(sizeof *self);
    if (!self)
        return fail_no_host_memory(err);
    *self = (stopwatch){.work = work,
                        .completion_count = work->completion_count,
                        .asker = job->client->peer,
                        .spare = spare};
    *out = self;
    return explanation_create(job, work, &self->report, &self->steps, err);
}

void stopwatch_free(stopwatch *self)
{
    if (!self)
        return;
    forget_step(self);
    explanation_free(self->report);
    free(self);
}

bool stopwatch_is_done(const stopwatch *self)
{
    return self->phase == DONE;
}

static bool overwrites_operand(const step *work, const view *result)
{
    if (work->op->kind == CK_OP_APPEND) /* doing it again changes nothing */
        return false;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        if (work->operands[i].count && work->operands[i].parts->address == result->address)
            return true;
    return false;
}

/* The trials of a step that works in place write elsewhere. False if there is no room for that. */
static bool spare_operands(stopwatch *self, step *trial)
{
    for (unsigned i = 0; i < CK_MAX_RESULTS; i++) {
        const view *result = operand_view(&trial->results[i]);
        if (!result || view_is_empty(result) || !overwrites_operand(trial, result))
            continue;
        int64_t elements = 1 + trial->repeats * result->batch_stride;
        for (uint32_t axis = 0; axis < result->rank; axis++)
            elements += (result->shape[axis] - 1) * result->strides[axis];
        view *stand_in = &self->stand_ins[i];
        *stand_in = *result;
        stand_in->residence = RESIDES_DEVICE;
        const uint64_t bytes = (uint64_t)elements * ck_type_size(result->type) + ALIGNMENT;
        if (trial->results[i].count > 1 ||
            lend(&self->burst, bytes, &stand_in->address, NULL) != CK_OK)
            return false;
        stand_in->address += result->address % ALIGNMENT;
        trial->results[i].parts = stand_in;
    }
    return true;
}

static stopwatch_phase begin_step(stopwatch *self)
{
    forget_step(self);
    if (self->index == self->report->plan.n_steps)
        return DONE;
    self->best_ns[SINGLE] = UINT64_MAX;
    self->copies[0] = *self->steps[self->index];
    return spare_operands(self, self->copies) ? SINGLE : EARNEST;
}

static stopwatch_phase begin_burst(stopwatch *self)
{
    const uint32_t count = (uint32_t)MIN(BURST_NS / (self->best_ns[SINGLE] + 1), MAX_BURST);
    for (uint32_t i = 1; i < count; i++)
        self->copies[i] = self->copies[0];
    self->burst.step_count = count;
    return count > 1 ? BURST : EARNEST;
}

/* What each further repetition adds is free of the batch's overhead. */
static void record(stopwatch *self)
{
    const uint64_t *best = self->best_ns;
    const double single = (double)MIN(best[SINGLE], best[EARNEST]);
    Wire__Step *to = self->report->plan.steps[self->index++];
    to->repeats = MAX(self->burst.step_count, 1);
    const double ns = to->repeats > 1 ? ((double)best[BURST] - single) / (to->repeats - 1)
                                      : single - (double)best[EMPTY];
    to->us = MAX(ns, 0) / 1000;
    to->kernel = (char *)self->work->kernel;
}

static bool is_replayed(const stopwatch *self)
{
    return self->report->plan.steps[self->index]->is_replayed;
}

static bool has_had_its_trials(const stopwatch *self)
{
    switch (self->phase) {
    case EMPTY:
        return self->trials == EMPTY_TRIALS;
    case SINGLE:
        return self->trials == SINGLE_TRIALS || self->best_ns[SINGLE] > LONG_STEP_NS;
    case BURST:
        return self->trials == (is_replayed(self) ? REPLAYED_TRIALS : BURST_TRIALS);
    default:
        return true;
    }
}

static stopwatch_phase next_phase(stopwatch *self)
{
    if (self->phase == SINGLE)
        return begin_burst(self);
    if (self->phase == BURST)
        return EARNEST;
    if (self->phase == EARNEST)
        record(self);
    return begin_step(self);
}

static void hand_over(stopwatch *self)
{
    self->report->plan.overhead_us = (double)self->best_ns[EMPTY] / 1000;
    explanation_free(atomic_exchange(&self->asker->explanation, self->report));
    self->report = NULL;
    self->work->completion_count = self->completion_count;
}

uint64_t stopwatch_next(stopwatch *self, uint64_t last_ns)
{
    if (self->trials > 0) {
        uint64_t *best = &self->best_ns[self->phase];
        *best = self->trials == 1 ? last_ns : MIN(*best, last_ns);
        if (has_had_its_trials(self)) {
            self->phase = next_phase(self);
            self->trials = 0;
        }
    }
    self->trials++;

    batch *work = self->work;
    work->is_repeatable = false;
    work->completion_count = 0;
    work->tunables = self->phase == EARNEST ? &self->report->tunables : NULL;
    work->steps = self->phase == EARNEST ? self->steps[self->index] : self->copies;
    work->step_count = self->phase == SINGLE || self->phase == EARNEST;
    if (self->phase == BURST && is_replayed(self)) {
        self->replay = (step){.routine = &self->burst};
        work->steps = &self->replay;
        work->step_count = 1;
    } else if (self->phase == BURST) {
        work->step_count = self->burst.step_count;
    } else if (self->phase == DONE) {
        hand_over(self);
    }
    return self->trials > 1 ? last_ns : work->step_count ? BURST_NS : 0;
}
