/* A plan's steps, described for its client. */
#pragma once

#include "daemon/bundle.h"
#include "daemon/plan/run.h"

#define EXPLANATION_MAX_STEPS 8192

typedef struct explanation {
    ck_ticket ticket;
    Wire__Plan plan;
    bundle room;
    tunable *tunables;
} explanation;

/* Describes the plan of one run, with each routine's steps in its place. It leaves out kernels and
 * times. *steps lists the same steps, and lasts as long as *out and the plan. */
ck_status explanation_create(const run *job, const batch *plan, explanation **out,
                             const step ***steps, ck_error *err);

/* NULL is allowed. */
void explanation_free(explanation *self);
