/* One GEMM, described by a table's row. Fields left out mean d = a b, dense and on the device. */
#pragma once

#include "tests/conformance/specimen.h"

typedef enum aliasing {
    APART,
    D_IS_C,
    D_IS_A,
    D_IS_B,
    D_OVERLAPS_A,
    D_IS_C_TRANSPOSED,
    D_IS_EXTRA
} aliasing;

#define WHOLE INT64_MAX

/* A scale, f32 unless its form says otherwise. Absent if `rows` is 0. */
typedef struct scaling {
    int64_t rows, columns; /* of a block; either may be WHOLE */
    form form;
} scaling;

typedef struct gemm_case {
    const char *name;
    int64_t m, n, k;
    scale from; /* the smallest scale that runs it */
    /* a's and b's; 0 for f16. The others have it too, unless it has 8 bits: then they are f32, or
     * i32 if d is. */
    ck_type type;
    form a, b, c, bias, d;
    bool has_c, has_bias; /* a beta implies c */
    double alpha;         /* 0 for 1 */
    double beta;
    ck_activation activation;
    aliasing aliasing;

    int64_t batch[MAX_BATCH_RANK];
    scaling a_scale, b_scale;
    const char *extras; /* a + or * for each */
    form extra[CK_MAX_EXTRAS];
    bool has_gate; /* which has a scale and a bias if b has */
    ck_precision precision;
    ck_schedule schedule;
    ck_reduction reduction;
    uint32_t splits;

    formula answer; /* if set, d must also be exactly this */
    bool expects_nan;
    bool repeated; /* runs several times; an ordered reduction must then give the same bits */
} gemm_case;

/* The operands of a case, for one client. It must not move once it is open. */
typedef struct gemm_trial {
    gemm_case is;
    ck_client *client;
    specimen a, b, c, bias, own_d, a_scale, b_scale, gate, gate_scale, gate_bias;
    specimen extras[CK_MAX_EXTRAS];
    specimen *holder; /* of d */
    ck_tensor d;
    ck_gemm_desc desc;
} gemm_trial;

/* Returns the bytes that it holds. */
size_t gemm_trial_open(gemm_trial *trial, ck_client *client, const gemm_case *given);
ck_status gemm_trial_submit(gemm_trial *trial, ck_ticket *out);
/* Reports what is wrong with the d in the holder's `after`. */
void gemm_trial_judge(const gemm_trial *trial);
/* Checks a finished run, and restores its output for the next one. Returns whether the result
 * differs from the previous run's. */
bool gemm_trial_check(gemm_trial *trial);
void gemm_trial_close(gemm_trial *trial);

/* Runs and checks it. */
void gemm_trial_attempt(gemm_trial *trial);

/* Starts a job over a trial of the case, if the suite's scale includes it. */
void gemm_start(const gemm_case *is, void (*attempt)(void *trial));

/* The same for each case, with the usual attempt. */
void gemm_run_cases(const gemm_case *cases, size_t count);

/* Starts one job, in which the cases are the groups of a grouped GEMM. */
void gemm_run_group(const char *name, const gemm_case *groups, size_t count);
