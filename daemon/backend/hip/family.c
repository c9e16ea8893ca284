/* The tables of kernel families and of op runners. */
#include "daemon/backend/hip/family.h"

/* A line for each file of ops/. */

const kernel_family *family_of(int kind)
{
    static const kernel_family *const table[SPEC_KINDS] = {
        [SPEC_COPY] = NULL,
    };
    return table[kind];
}

const op_runner *family_runner(ir_kind kind)
{
    static const op_runner *const table[IR_KINDS] = {
        [IR_COPY] = &copy_runner,
        [IR_GEMM] = &gemm_runner,
    };
    return table[kind];
}
