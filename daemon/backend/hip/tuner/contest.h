/* Finds the fastest right way to run one step. */
#pragma once

#include "daemon/backend/hip/tuner/label.h"
#include "daemon/backend/hip/tuner/rehearsal.h"

#define CONTEST_ROUNDS 15

/* Callers with each kind of reduction get a winner of their own. */
#define CONTEST_DIVISIONS (CK_REDUCTION_ATOMIC + 1)

typedef struct entrant {
    gemm_choice choice;
    choice_label label;
    bool competes[CONTEST_DIVISIONS], incumbent[CONTEST_DIVISIONS];

    /* These are for others to read only once the contest is over. */
    const kernel *code;
    bool racing;
    uint32_t launches; /* in one timing */
    uint32_t timings;
    double nanoseconds[CONTEST_ROUNDS]; /* of a launch, in each round */
    char rejection[LABEL_SIZE];
} entrant;

/* It starts as all zeros. */
typedef struct contest {
    struct division {
        gemm_problem problem;
        const entrant *winner; /* once it is over; NULL if the division had no entrants */
    } divisions[CONTEST_DIVISIONS];
    entrant *entrants; /* the owner frees them */
    size_t count;
    _Atomic uint32_t tried, rounds;
} contest;

/* Adds a candidate to a division, which gets exactly one incumbent. Those that are entered first
 * are tried first. */
ck_status contest_enter(contest *self, ck_reduction division, const gemm_choice *choice,
                        bool incumbent, ck_error *err);

typedef struct contest_rules {
    uint64_t deadline_ns; /* it does not cut an incumbent's trial short */
    uint64_t burst_ns;    /* of one timing */
    uint64_t compiles;    /* how many may be under way */
} contest_rules;

/* Verifies, times and names the winners. It fails if a division has no right entrant. */
ck_status contest_run(contest *self, rehearsal *practice, const contest_rules *rules,
                      ck_error *err);

/* The last step of contest_run(). */
ck_status contest_judge(contest *self, ck_error *err);

/* 0 if it has no timings. */
double contest_median(const entrant *timed);

static inline bool contest_is_incumbent(const entrant *each)
{
    return each->incumbent[CK_REDUCTION_ORDERED] || each->incumbent[CK_REDUCTION_ATOMIC];
}
