/* The tables of kernel families and of op runners. */
#include "daemon/backend/hip/family.h"

/* A line for each file of ops/. */
extern const kernel_family sort_rows_family, sort_count_family, sort_sweep_family, top_k_family,
    merge_family, search_family;
extern const op_runner sort_runner, merge_runner, top_k_runner, search_runner;

const kernel_family *family_of(int kind)
{
    static const kernel_family *const table[SPEC_KINDS] = {
        [SPEC_COPY] = NULL,
        [SPEC_SORT_ROWS] = &sort_rows_family,
        [SPEC_SORT_COUNT] = &sort_count_family,
        [SPEC_SORT_SWEEP] = &sort_sweep_family,
        [SPEC_TOP_K] = &top_k_family,
        [SPEC_MERGE] = &merge_family,
        [SPEC_SEARCH] = &search_family,
    };
    return table[kind];
}

const op_runner *family_runner(ir_kind kind)
{
    static const op_runner *const table[IR_KINDS] = {
        [IR_COPY] = &copy_runner,        [IR_GEMM] = &gemm_runner,      [CK_OP_SORT] = &sort_runner,
        [CK_OP_MERGE] = &merge_runner,   [CK_OP_TOP_K] = &top_k_runner, [CK_OP_NTH] = &top_k_runner,
        [CK_OP_SEARCH] = &search_runner,
    };
    return table[kind];
}
