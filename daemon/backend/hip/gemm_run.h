/* Launches what a GEMM's plan says. */
#pragma once

#include "daemon/backend/hip/gemm_plan.h"
#include "daemon/backend/hip/queue.h"

typedef struct gemm_tools {
    queue *queue;
    const kernel *copy, *convert;
} gemm_tools;

/* `scratch` has gemm_scratch_bytes(), and is aligned to 256. The last launch is left held. */
ck_status gemm_run(const gemm_tools *tools, const gemm_plan *plan, uint64_t scratch,
                   const kernel *code, const abi_schedule *schedule, ck_error *err);

/* One conversion of `layers` matrices, by itself. */
ck_status gemm_convert(const gemm_tools *tools, const gemm_conversion *job, int64_t layers,
                       uint64_t scratch, ck_error *err);
