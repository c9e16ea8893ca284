#include "daemon/sched/slicer.h"

#include "daemon/sched/estimate.h"

#include <sys/param.h>

#define LONG_STEP 1.5 /* slices */
/* Beyond these the estimates are not for this device, and finer slices would be all overhead. */
#define MIN_SLOWNESS 0.25
#define MAX_SLOWNESS 8.0
#define LINE_BYTES 128

static void skip_empty_routines(slicer *self)
{
    const step *steps = self->plan.steps;
    while (self->outer < self->plan.step_count && steps[self->outer].routine &&
           self->inner == steps[self->outer].routine->step_count) {
        self->outer++;
        self->inner = 0;
    }
}

/* NULL after the last. */
static const step *peek(const slicer *self)
{
    if (self->outer == self->plan.step_count)
        return NULL;
    const step *outer = &self->plan.steps[self->outer];
    return outer->routine ? &outer->routine->steps[self->inner] : outer;
}

static void move_on(slicer *self)
{
    self->part = 0;
    if (self->plan.steps[self->outer].routine)
        self->inner++;
    else
        self->outer++;
    skip_empty_routines(self);
}

void slicer_start(slicer *self, batch *work, uint32_t processors)
{
    self->work = work;
    self->plan = *work;
    self->goal = (cut_goal){.processors = MAX(processors, 1), .keeps_bits = work->reproducible};
    self->outer = self->inner = self->part = self->waiting_count = 0;
    self->piece = self->cut.count = 0;
    skip_empty_routines(self);
}

static bool is_in_long_step(const slicer *self)
{
    return self->piece < self->cut.count || self->waiting_count > 0;
}

bool slicer_is_done(const slicer *self)
{
    return !is_in_long_step(self) && !peek(self);
}

/* Otherwise every piece would bring its rows of the operand across the bus again. */
static bool stage_operand(slicer *self, step *gemm, unsigned index)
{
    const view *from = gemm->operands[index].parts;
    const int64_t size = (int64_t)ck_type_size(from->type);
    if (from->residence != RESIDES_HOST || gemm->operands[index].count > 1 || gemm->repeats ||
        size == 0 || from->strides[0] == 0 || from->strides[1] == 0)
        return false;
    const bool by_rows = from->strides[1] <= from->strides[0];
    view *to = &self->staged[index];
    *to = *from;
    to->residence = RESIDES_DEVICE;
    to->strides[by_rows] = 1;
    to->strides[!by_rows] = roundup(from->shape[by_rows], LINE_BYTES / size);
    const int64_t bytes = to->strides[!by_rows] * to->shape[!by_rows] * size;
    if (self->work->borrow(self->work, (uint64_t)bytes, &to->address, NULL) != CK_OK)
        return false;
    self->copies[index] = (ir_op){.kind = IR_COPY, .type = from->type};
    self->waiting[self->waiting_count++] =
        (step){&self->copies[index], .operands[IR_COPY_FROM] = {from, 1}, .result = {to, 1}};
    gemm->operands[index].parts = to;
    return true;
}

static void begin_long_step(slicer *self, const step *whole)
{
    cut_plan(&self->cut, whole, &self->goal);
    self->piece = 0;
    if (whole->op->kind != IR_GEMM || self->cut.count == 1)
        return;
    self->waiting[0] = *whole;
    self->waiting_count = 1;
    const bool stages_a = stage_operand(self, self->waiting, IR_GEMM_A);
    if (stage_operand(self, self->waiting, IR_GEMM_B) || stages_a)
        self->cut.count = 0;
    else
        self->waiting_count = 0;
}

static step next_piece(slicer *self)
{
    if (self->piece == self->cut.count) {
        cut_plan(&self->cut, &self->waiting[--self->waiting_count], &self->goal);
        self->piece = 0;
    }
    return cut_piece(&self->cut, self->piece++);
}

/* Takes a few parts of a long step that has several, or else begins on all of it, or on one part.
 */
static step open_long_step(slicer *self, const step *whole, double whole_ns)
{
    const uint32_t parts = whole->op->kind == IR_GEMM ? 1 : whole->result.count;
    const uint32_t taken =
        (uint32_t)MAX(MIN(parts * self->goal.piece_ns / whole_ns, parts - self->part), 1);
    const step some = parts > 1 ? step_parts(whole, self->part, taken) : *whole;
    self->part += taken;
    if (self->part >= parts)
        move_on(self);
    if (taken > 1)
        return some;
    begin_long_step(self, &some);
    return next_piece(self);
}

static uint32_t fill(slicer *self, double *total_ns)
{
    uint32_t count = 0;
    for (const step *next; !is_in_long_step(self) && (next = peek(self)); move_on(self)) {
        const double ns = estimate_ns(next, self->goal.processors);
        if (count == SLICER_MAX_STEPS || (count > 0 && *total_ns + ns > self->goal.piece_ns))
            break;
        if (self->part > 0 || ns > LONG_STEP * self->goal.piece_ns) {
            self->steps[0] = open_long_step(self, next, ns);
            *total_ns = estimate_ns(self->steps, self->goal.processors);
            return 1;
        }
        self->steps[count++] = *next;
        *total_ns += ns;
    }
    if (count == 0 && is_in_long_step(self)) {
        self->steps[count++] = next_piece(self);
        *total_ns = estimate_ns(self->steps, self->goal.processors);
    }
    return count;
}

double slicer_next(slicer *self, double slowness)
{
    const bool is_first = self->work->steps == self->plan.steps;
    self->goal.piece_ns = SLICER_SLICE_NS / MIN(MAX(slowness, MIN_SLOWNESS), MAX_SLOWNESS);
    double total_ns = 1;
    const uint32_t count = fill(self, &total_ns);
    if (is_first && slicer_is_done(self))
        return total_ns; /* as it was planned, routines and all */
    self->work->steps = self->steps;
    self->work->step_count = count;
    self->work->is_repeatable &= is_first; /* a later one may work in place on intermediates */
    self->work->completion_count = slicer_is_done(self) ? self->plan.completion_count : 0;
    return total_ns;
}
