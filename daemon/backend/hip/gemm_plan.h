/* How a planned GEMM reaches a kernel: which operands are gathered, repacked or converted first,
 * and what the kernel then faces. No GPU is needed. */
#pragma once

#include "daemon/backend/hip/gemm_call.h"

typedef enum gemm_effort {
    GEMM_FASTEST,
    GEMM_GENERAL, /* METHOD_PLAIN only, which a general kernel can run */
    GEMM_FRUGAL   /* the same, with no more scratch memory than it must have */
} gemm_effort;

/* A copy between a run's memory and scratch memory. */
typedef struct gemm_move {
    matrix outer, packed;
    const operand *parts; /* if `outer` is several */
} gemm_move;

typedef struct gemm_conversion {
    matrix from, to;
    gemm_scales scales;
    int split; /* ABI_WHOLE and so on */
} gemm_conversion;

/* It points into the step, which must outlive it. */
typedef struct gemm_plan {
    gemm_problem problem; /* with an m of 0, and nothing else valid, if the result is empty */
    gemm_call call;
    uint64_t scratch_bytes; /* a multiple of 256 */
    int move_count, conversion_count;
    gemm_move moves[IR_MAX_OPERANDS];
    gemm_conversion conversions[2];
    bool scatters; /* whether `result` follows the kernel */
    gemm_move result;
} gemm_plan;

/* Only the alignment of the step's addresses matters to plan->problem. */
ck_status gemm_plan_make(const target *gpu, const step *gemm, gemm_effort effort, gemm_plan *plan,
                         ck_error *err);

/* The scratch memory that the plan needs under a choice for its problem. */
uint64_t gemm_scratch_bytes(const gemm_plan *plan, const kernel_spec *spec,
                            const abi_schedule *schedule);
