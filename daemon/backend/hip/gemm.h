/* Launches of the GEMM kernels, on operands that are already where the kernel will read them. */
#pragma once

#include "daemon/backend/hip/choice.h"
#include "daemon/backend/hip/queue.h"

typedef struct gemm_call {
    const ir_gemm *attributes;
    const view *a, *b;
    const view *c, *bias; /* or NULL */
    operand d; /* one part, or at most ABI_MAX_PARTS rows in all, each of them contiguous */
} gemm_call;

/* How a matrix lies, as an operand whose k is axis `k_axis`: ABI_STRIDED and so on. */
int gemm_layout(const view *matrix, int k_axis);

/* Writes the call into the flushed queue's arguments, and says what a kernel has to handle. A d
 * whose columns are contiguous is computed as its transpose. */
gemm_problem gemm_describe(queue *launches, const gemm_call *call);

/* The scratch memory that a schedule needs. */
uint64_t gemm_partials_bytes(const kernel_spec *spec, const abi_schedule *schedule);

/* Holds a launch of `code` on the call that was last described. */
ck_status gemm_launch(queue *launches, const kernel *code, const abi_schedule *schedule,
                      uint64_t partials, ck_error *err);
