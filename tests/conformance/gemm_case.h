/* One GEMM, described by a table's row. Fields left out mean d = a b, dense and on the device. */
#pragma once

#include "tests/conformance/specimen.h"

typedef enum aliasing { APART, D_IS_C, D_IS_A, D_IS_B, D_OVERLAPS_A, D_IS_C_TRANSPOSED } aliasing;

typedef struct gemm_case {
    const char *name;
    int64_t m, n, k;
    scale from;   /* the smallest scale that runs it */
    ck_type type; /* 0 for f16 */
    form a, b, c, bias, d;
    bool has_c, has_bias; /* a beta implies c */
    double alpha;         /* 0 for 1 */
    double beta;
    ck_activation activation;
    aliasing aliasing;
    formula answer; /* if set, d must also be exactly this */
} gemm_case;

/* The operands of a case, for one client. */
typedef struct gemm_trial {
    gemm_case is;
    ck_client *client;
    specimen a, b, c, bias, own_d;
    specimen *holder; /* of d */
    ck_tensor d;
} gemm_trial;

void gemm_trial_open(gemm_trial *trial, ck_client *client, const gemm_case *given);
ck_ticket gemm_trial_submit(gemm_trial *trial);
/* Checks a finished run, and restores its output for the next one. */
void gemm_trial_check(gemm_trial *trial);
void gemm_trial_close(gemm_trial *trial);

/* Runs the cases that the suite's scale includes, each on every kernel that the backend offers. */
void gemm_run_cases(const gemm_case *cases, size_t count);
