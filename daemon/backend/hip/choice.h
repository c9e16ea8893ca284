/* Which kernel and schedule suit a GEMM, by a cost model. No GPU is needed. */
#pragma once

#include "daemon/backend/hip/target.h"

/* Without padding, so that equal problems have equal bytes. */
typedef struct gemm_problem {
    int64_t m, n, k;
    int type;
    int a_layout, b_layout;
    abi_fusion fusion;
    int boxable_result; /* the copy engine could write d */
    int on_host;        /* a or b is read over the bus */
} gemm_problem;

typedef struct gemm_choice {
    kernel_spec spec;
    abi_schedule schedule; /* but for its addresses */
    double nanoseconds;    /* as the model predicts */
} gemm_choice;

#define CHOICE_MAX_CANDIDATES 256

/* Lists the ways to run a problem whose m and n are not zero; there is at least one. */
size_t choice_candidates(const target *gpu, uint32_t processors, const gemm_problem *problem,
                         gemm_choice out[CHOICE_MAX_CANDIDATES]);

gemm_choice choice_best(const target *gpu, uint32_t processors, const gemm_problem *problem);

/* The best schedule for the general kernel. */
gemm_choice choice_general(const target *gpu, uint32_t processors, const gemm_problem *problem);

/* A schedule of whole tiles on at most `workers`. */
abi_schedule choice_whole_tiles(const kernel_spec *spec, const gemm_problem *problem,
                                uint32_t workers);

/* The most counters that a schedule uses for each processor. */
#define CHOICE_COUNTERS_PER_PROCESSOR 2
