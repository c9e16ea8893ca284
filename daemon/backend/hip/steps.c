#include "daemon/backend/hip/steps.h"

#include "daemon/backend/hip/family.h"
#include "daemon/backend/hip/recording.h"
#include "daemon/backend/hip/tuner/tunable.h"
#include "daemon/backend/hip/tuner/tuner.h"
#include "daemon/fail.h"

#include <stdlib.h>

#define GRAPH_AFTER 8    /* plays: building a graph costs about as much as that many save */
#define REVIEW_EVERY 256 /* plays, in case faster kernels or choices have arrived */

typedef struct batch_stage {
    stage stage; /* first, so that its source can find the rest */
    hip_device *hip;
    batch *work;    /* NULL while recording, which has one block of scratch memory */
    uint32_t uses;  /* how many runs of a step this one stands for */
    bool makeshift; /* a faster kernel was not there, or had no room */
} batch_stage;

/* What a routine has learned from its runs. */
typedef struct rehearsed {
    bool is_ready; /* to be recorded: its last run had the kernels that it will keep */
    uint64_t scratch, scratch_bytes, wanted_bytes;
    const char *kernel;
    recording *current;
    uint32_t plays;
    recording *retired; /* until this batch has finished */
    uint64_t retired_by;
} rehearsed;

static ck_status general(stage *on, const kernel_spec *spec, const kernel **out, ck_error *err)
{
    return library_require_for_batch(((batch_stage *)on)->hip->library, spec, out, err);
}

static const kernel *specialised(stage *on, const kernel_spec *spec)
{
    batch_stage *self = (batch_stage *)on;
    const kernel *code = library_request(self->hip->library, spec, self->hip->launched + 1);
    self->makeshift |= !code && library_pending(self->hip->library) > 0;
    return code;
}

static ck_status borrow(stage *on, uint64_t bytes, uint64_t *address, ck_error *err)
{
    batch_stage *self = (batch_stage *)on;
    if (self->work)
        return self->work->borrow(self->work, bytes, address, err);
    self->makeshift = true; /* a step may go on with a slower kernel, which must not be recorded */
    return ck_fail(err, CK_ERR_LIMIT, "the routine has outgrown its scratch memory");
}

static gemm_choice choose(stage *on, const step *gemm, const gemm_problem *problem)
{
    const batch_stage *self = (batch_stage *)on;
    if (self->work && self->work->tunables)
        tunable_note(self->work->tunables, gemm, problem);
    return *tuner_choose(self->hip->tuner, gemm, problem, self->uses);
}

static size_t pick(stage *on, const step *work, const kernel_spec *candidates, size_t count)
{
    const batch_stage *self = (batch_stage *)on;
    return tuner_pick(self->hip->tuner, work, candidates, count, self->uses);
}

static void release(void *prepared)
{
    rehearsed *self = prepared;
    recording_free(self->current);
    recording_free(self->retired);
    free(self);
}

/* NULL if the routine cannot be recorded now, for which running it plainly makes up. */
static recording *record(const batch_stage *outer, routine *steps, rehearsed *known, uint32_t uses)
{
    if (known->wanted_bytes > known->scratch_bytes) {
        if (steps->borrow(steps, known->wanted_bytes, &known->scratch, NULL) != CK_OK)
            return NULL;
        known->scratch_bytes = known->wanted_bytes;
    }
    batch_stage self = {outer->stage, outer->hip, .uses = uses};
    self.stage.block = (stage_block){known->scratch, known->scratch_bytes};
    queue *launches = self.stage.queue;
    recording *made = NULL;
    if (recording_begin(launches, self.hip->library, &made, NULL) != CK_OK)
        return NULL;
    const bool whole = stage_steps(&self.stage, steps->steps, steps->step_count, NULL) == CK_OK &&
                       queue_flush(launches, NULL) == CK_OK;
    recording_end(launches);
    known->kernel = self.stage.kernel;
    if (whole && !self.makeshift)
        return made;
    recording_free(made);
    return NULL;
}

/* This takes a while, so it comes after the launches, with the GPU busy. */
static ck_status review(batch_stage *self, routine *steps, rehearsed *known, ck_error *err)
{
    known->plays++;
    if (known->plays == GRAPH_AFTER)
        recording_make_graph(known->current, self->stage.queue);
    if (known->retired && atomic_load(self->hip->finished) >= known->retired_by) {
        recording_free(known->retired);
        known->retired = NULL;
    }
    if (known->plays % REVIEW_EVERY != 0 || known->retired)
        return CK_OK;
    CK_TRY(queue_flush(self->stage.queue, err));
    recording *fresh = record(self, steps, known, REVIEW_EVERY);
    /* A kernel that is still on its way is no reason to give up the ones that it has. */
    if (fresh ? recording_equals(fresh, known->current) : library_pending(self->hip->library) > 0) {
        recording_free(fresh);
        return CK_OK;
    }
    known->retired = known->current;
    known->retired_by = self->hip->launched + 1;
    known->current = fresh;
    known->plays = 0;
    known->is_ready = false;
    return CK_OK;
}

static ck_status run_routine(batch_stage *self, routine *steps, ck_error *err)
{
    if (!steps->prepared && !(steps->prepared = calloc(1, sizeof(rehearsed))))
        return fail_no_host_memory(err);
    steps->release = release;
    rehearsed *known = steps->prepared;
    if (!known->current && known->is_ready) {
        CK_TRY(queue_flush(self->stage.queue, err));
        known->current = record(self, steps, known, 1);
    }
    if (known->current) {
        self->stage.kernel = known->kernel ? known->kernel : self->stage.kernel;
        CK_TRY(recording_play(known->current, self->stage.queue, err));
        return review(self, steps, known, err);
    }
    self->makeshift = false;
    self->stage.most_bytes = 0;
    CK_TRY(stage_steps(&self->stage, steps->steps, steps->step_count, err));
    known->wanted_bytes = self->stage.most_bytes;
    known->is_ready = !self->makeshift;
    return CK_OK;
}

static bool copies(const step *work, residence from, residence to)
{
    return !work->routine && work->op->kind == IR_COPY &&
           work->operands[IR_COPY_FROM].parts->residence == from &&
           work->result.parts->residence == to;
}

/* On an idle GPU there is nothing to overlap, and a kernel's own copy starts sooner. */
static ck_status run_steps(batch_stage *self, bool *is_ferried, ck_error *err)
{
    hip_device *hip = self->hip;
    batch *work = self->work;
    const bool overlaps = work->is_independent && atomic_load(hip->finished) < hip->launched;
    uint32_t inputs_end = 0, outputs_begin = work->step_count;
    while (overlaps && inputs_end < work->step_count &&
           copies(&work->steps[inputs_end], RESIDES_HOST, RESIDES_DEVICE))
        inputs_end++;
    while (overlaps && outputs_begin > inputs_end &&
           copies(&work->steps[outputs_begin - 1], RESIDES_DEVICE, RESIDES_HOST))
        outputs_begin--;
    if (!work->is_independent)
        CK_TRY(ferry_await(&hip->ferry, &hip->queue, err));

    for (uint32_t i = 0; i < work->step_count; i++) {
        const step *each = &work->steps[i];
        const bool inward = i < inputs_end;
        if ((inward || i >= outputs_begin) && ferry_carries(each, inward)) {
            CK_TRY(ferry_copy(&hip->ferry, &self->stage, work, each, inward, err));
            *is_ferried |= !inward;
        } else {
            CK_TRY(each->routine ? run_routine(self, each->routine, err)
                                 : stage_steps(&self->stage, each, 1, err));
        }
    }
    return CK_OK;
}

ck_status steps_launch(hip_device *hip, batch *work, bool *is_ferried, ck_error *err)
{
    static const stage_source source = {general, specialised, borrow, choose, pick};
    batch_stage self = {{&hip->queue, hip->target, hip->gpu.properties.processors,
                         work->reproducible, hip->copy, &source},
                        hip,
                        work,
                        1};
    const uint64_t holds = hip->queue.holds;
    const ck_status status = run_steps(&self, is_ferried, err);
    work->has_written = !work->is_repeatable && hip->queue.holds != holds;
    work->kernel = self.stage.kernel ? self.stage.kernel : hip->copy->title;
    return status;
}

ck_status steps_prepare(hip_device *hip, const op_use *uses, size_t count, ck_error *err)
{
    bool is_admitted = false;
    /* The first round only asks, so that the kernels compile side by side. */
    for (int round = 0; round < 2; round++) {
        for (const op_use *use = uses; use < uses + count; use++) {
            const op_runner *runner = family_runner(use->op->kind);
            if (!runner || !runner->general)
                continue;
            kernel_spec specs[FAMILY_MAX_GENERAL];
            const kernel *loaded[FAMILY_MAX_GENERAL];
            const size_t needed = runner->general(hip->target, use->op, use->types, specs);
            CK_TRY(round ? library_require(hip->library, specs, needed, loaded, err)
                         : library_order(hip->library, specs, needed, &is_admitted, err));
        }
    }
    return CK_OK;
}
