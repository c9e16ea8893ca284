/* The tuning of one step, from its geometry to the ledger. */
#pragma once

#include "daemon/backend/hip/tuner/contest.h"
#include "daemon/backend/hip/tuner/ledger.h"

#define JOB_LONGEST_NS 5e6 /* of one run in the background, which cannot be cut into bursts */

typedef struct job {
    sketch *sketch;
    problem_label label;
    gemm_problem problem; /* a GEMM's, as it was asked */
    bool background;      /* nobody asked: it has no order, and only the problem's own reduction */
    tuning_order order;
    contest contest;
    uint64_t scratch_bytes; /* the most that an entrant needs */

    /* The tuner's, under its lock. */
    uint64_t id, asked_ns;
    enum { JOB_QUEUED, JOB_RUNNING, JOB_OVER } state;
    ck_error outcome;
    struct job *prev, *next;
} job;

/* A background job if `order` is NULL. NULL if memory ran out. */
job *job_create(const step *gemm, const gemm_problem *problem, const tuning_order *order);
/* A background job for another op, which has its entrants already. The first is the incumbent. */
job *job_create_variants(const step *work, const problem_label *label,
                         const kernel_spec *candidates, size_t count);
void job_free(job *self);

/* Lists a GEMM's entrants. A background job gets only promising ones, or none if it is not worth
 * it. */
ck_status job_enter_candidates(job *self, const hip_device *hip, ledger *book, ck_error *err);

/* `practice` lacks only its sketch. */
ck_status job_run(job *self, rehearsal practice, ledger *book, ck_error *err);

/* Timings and verdicts are there once it is over. */
ck_status job_describe(const job *self, bundle *room, Wire__Tuning *out, ck_error *err);
