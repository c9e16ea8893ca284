#include "daemon/backend/hip/tuner/job.h"

#include "daemon/fail.h"
#include "daemon/log.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#define ASKED_BURST_NS 2000000
#define ASKED_COMPILES 4

#define BACKGROUND_BURST_NS 1000000
#define BACKGROUND_BUDGET_NS UINT64_C(120000000000)
#define BACKGROUND_BYTES (UINT64_C(1) << 30)
#define BACKGROUND_ENTRANTS 12
#define BACKGROUND_PROMISE 2.0 /* how many times the best prediction an entrant's may be */

static job *create(const step *work, const problem_label *label)
{
    job *self = malloc(sizeof *self);
    sketch *copy = self ? sketch_of(work) : NULL;
    if (!copy) {
        free(self);
        return NULL;
    }
    *self = (job){.sketch = copy, .label = *label, .background = true};
    return self;
}

job *job_create(const step *gemm, const gemm_problem *problem, const tuning_order *order)
{
    const problem_label label = label_problem(problem);
    job *self = create(gemm, &label);
    if (!self)
        return NULL;
    self->problem = *problem;
    self->background = !order;
    if (order)
        self->order = *order;
    return self;
}

job *job_create_variants(const step *work, const problem_label *label,
                         const kernel_spec *candidates, size_t count)
{
    job *self = create(work, label);
    for (size_t i = 0; self && i < count; i++) {
        if (contest_enter(&self->contest, CK_REDUCTION_ORDERED,
                          &(gemm_choice){.spec = candidates[i]}, i == 0, NULL) != CK_OK) {
            job_free(self);
            return NULL;
        }
    }
    return self;
}

void job_free(job *self)
{
    free(self->contest.entrants);
    free(self->sketch);
    free(self);
}

static int by_prediction(const void *one, const void *other)
{
    const double a = ((const gemm_choice *)one)->nanoseconds;
    const double b = ((const gemm_choice *)other)->nanoseconds;
    return (a > b) - (a < b);
}

static bool has_division(const job *self, int reduction)
{
    return self->background ? reduction == self->problem.reduction
                            : reduction == CK_REDUCTION_ORDERED || !self->order.deterministic;
}

ck_status job_enter_candidates(job *self, const hip_device *hip, ledger *book, ck_error *err)
{
    gemm_choice found[CONTEST_DIVISIONS][CHOICE_MAX_CANDIDATES];
    size_t counts[CONTEST_DIVISIONS] = {0};
    for (int division = 0; division < CONTEST_DIVISIONS; division++) {
        if (!has_division(self, division))
            continue;
        gemm_problem *problem = &self->contest.divisions[division].problem;
        *problem = self->problem;
        problem->reduction = division;
        gemm_choice *list = found[division];
        size_t count =
            choice_candidates(hip->target, hip->gpu.properties.processors, problem, list);
        qsort(list, count, sizeof *list, by_prediction);
        while (self->background &&
               (count > BACKGROUND_ENTRANTS ||
                list[count - 1].nanoseconds > BACKGROUND_PROMISE * list->nanoseconds))
            count--;
        bool settled;
        const gemm_choice incumbent = ledger_choose(book, problem, &settled);
        if (self->background && (settled || count == 1 || list->nanoseconds > JOB_LONGEST_NS))
            return CK_OK;
        CK_TRY(contest_enter(&self->contest, (ck_reduction)division, &incumbent, true, err));
        counts[division] = count;
    }
    for (size_t rank = 0; rank < CHOICE_MAX_CANDIDATES; rank++)
        for (int division = 0; division < CONTEST_DIVISIONS; division++)
            if (rank < counts[division])
                CK_TRY(contest_enter(&self->contest, (ck_reduction)division, &found[division][rank],
                                     false, err));

    gemm_plan plan;
    CK_TRY(gemm_plan_make(hip->target, &self->sketch->step, GEMM_FASTEST, &plan, err));
    for (size_t i = 0; i < self->contest.count; i++) {
        const gemm_choice *each = &self->contest.entrants[i].choice;
        self->scratch_bytes =
            MAX(self->scratch_bytes, gemm_scratch_bytes(&plan, &each->spec, &each->schedule));
    }
    return CK_OK;
}

static void record_winners(const job *self, ledger *book)
{
    /* An incumbent that has met few rivals stays open to the background tuner. */
    const bool thorough =
        self->background || self->contest.tried >= MIN(self->contest.count, BACKGROUND_ENTRANTS);
    for (int i = 0; i < CONTEST_DIVISIONS; i++) {
        const struct division *division = &self->contest.divisions[i];
        const entrant *winner = division->winner;
        if (!winner || (winner->incumbent[i] && !thorough))
            continue;
        const problem_label problem =
            sketch_is_gemm(self->sketch) ? label_problem(&division->problem) : self->label;
        ledger_note(book, &problem, &winner->label);
        if (!winner->incumbent[i])
            log_line(LOG_INFO, "tuned %s: %s%s%s takes %.2f us", problem.text, winner->label.kernel,
                     *winner->label.schedule ? " " : "", winner->label.schedule,
                     contest_median(winner) / 1e3);
    }
}

ck_status job_run(job *self, rehearsal practice, ledger *book, ck_error *err)
{
    const uint64_t now = clock_ns(), spare = practice.loans->spare_bytes(practice.loans->owner);
    const contest_rules rules =
        self->background ? (contest_rules){now + BACKGROUND_BUDGET_NS, BACKGROUND_BURST_NS, 1}
                         : (contest_rules){now + self->order.budget_ms * UINT64_C(1000000),
                                           ASKED_BURST_NS, ASKED_COMPILES};
    practice.sketch = self->sketch;
    ck_status status =
        rehearsal_open(&practice, self->scratch_bytes,
                       self->background ? MIN(spare / 4, BACKGROUND_BYTES) : spare / 2, err);
    if (status == CK_OK)
        status = contest_run(&self->contest, &practice, &rules, err);
    rehearsal_close(&practice);
    if (status == CK_OK && !self->order.dry_run)
        record_winners(self, book);
    return status;
}

static int by_rank(const void *one, const void *other)
{
    const Wire__Candidate *a = *(Wire__Candidate *const *)one,
                          *b = *(Wire__Candidate *const *)other;
    if ((a->measured_us > 0) != (b->measured_us > 0))
        return a->measured_us > 0 ? -1 : 1;
    const double lead =
        a->measured_us > 0 ? a->measured_us - b->measured_us : a->predicted_us - b->predicted_us;
    return (lead > 0) - (lead < 0);
}

ck_status job_describe(const job *self, bundle *room, Wire__Tuning *out, ck_error *err)
{
    const contest *field = &self->contest;
    const Wire__Candidate blank = WIRE__CANDIDATE__INIT;
    out->job = self->id;
    out->finished = self->state == JOB_OVER;
    out->problem = bundle_text(room, label_problem(&field->divisions->problem).text);
    out->rounds = field->rounds;
    out->tried = field->tried;
    out->candidates = bundle_list(room, field->count, &blank, sizeof blank);
    if (!out->candidates)
        return fail_no_host_memory(err);
    out->n_candidates = field->count;
    for (size_t i = 0; i < field->count; i++) {
        const entrant *from = &field->entrants[i];
        Wire__Candidate *to = out->candidates[i];
        to->kernel = bundle_text(room, from->label.kernel);
        to->schedule = bundle_text(room, from->label.schedule);
        to->predicted_us = from->choice.nanoseconds / 1e3;
        to->atomic = !from->competes[CK_REDUCTION_ORDERED];
        to->incumbent = contest_is_incumbent(from);
        if (!out->finished)
            continue;
        to->rejection = bundle_text(room, from->rejection);
        to->measured_us = contest_median(from) / 1e3;
        to->chosen = field->divisions[CK_REDUCTION_ORDERED].winner == from;
        to->chosen_with_atomics = field->divisions[CK_REDUCTION_ATOMIC].winner == from;
    }
    qsort((void *)out->candidates, out->n_candidates, sizeof *out->candidates, by_rank);
    return room->exhausted ? fail_no_host_memory(err) : CK_OK;
}
