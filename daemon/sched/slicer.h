/* Deals out a planned batch in short slices, between which more urgent work can be launched. A
 * slice is a few steps, or a piece of a long one. */
#pragma once

#include "daemon/sched/cut.h"

#define SLICER_SLICE_NS 100000
#define SLICER_MAX_STEPS 64

typedef struct slicer {
    batch *work; /* which holds the current slice */
    batch plan;
    cut_goal goal;

    /* What comes next: a step of the plan, one of its routine, and one of that step's parts. */
    uint32_t outer, inner, part;
    /* Before that, the rest of a long step: copies of its host operands, and then itself. */
    step waiting[3];
    uint32_t waiting_count; /* the last goes first */
    ir_op copies[2];
    view staged[2];
    cut cut;
    int64_t piece;

    step steps[SLICER_MAX_STEPS];
} slicer;

/* The plan must stay valid until the last slice has been launched. */
void slicer_start(slicer *self, batch *work, uint32_t processors);

/* Makes the batch the next slice, and returns its estimate_ns(). The last has the completions.
 * What it borrows from the batch is needed until then. `slowness` is as pace_slowness(). */
double slicer_next(slicer *self, double slowness);

bool slicer_is_done(const slicer *self);
