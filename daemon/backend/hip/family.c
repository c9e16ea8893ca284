/* The tables of kernel families and of op runners. */
#include "daemon/backend/hip/family.h"

/* A line for each file of ops/. */
extern const kernel_family conv_family, depthwise_family, stem_family, pool_family, resize_family;
extern const op_runner conv_runner, pool_runner, resize_runner;
extern const kernel_family map_family, rows_family, statistics_family, gather_family, pad_family;
extern const kernel_family slab_family, transpose_family;
extern const op_runner map_runner, rows_runner, gather_runner, pad_runner;
extern const kernel_family sort_rows_family, sort_count_family, sort_sweep_family, top_k_family,
    nth_family, merge_family, search_family;
extern const op_runner sort_runner, merge_runner, top_k_runner, search_runner;
extern const kernel_family reduce_family, scan_family, mark_family, select_family, histogram_family,
    difference_family;
extern const op_runner reduce_runner, segmented_reduce_runner, reduce_by_key_runner, scan_runner,
    select_runner, unique_runner, histogram_runner, difference_runner;
extern const kernel_family attention_family, long_attention_family, rope_family, append_family;
extern const op_runner attention_runner, tokens_runner;

const kernel_family *family_of(int kind)
{
    static const kernel_family *const table[SPEC_KINDS] = {
        [SPEC_COPY] = NULL,
        [SPEC_CONV] = &conv_family,
        [SPEC_DEPTHWISE] = &depthwise_family,
        [SPEC_STEM] = &stem_family,
        [SPEC_POOL] = &pool_family,
        [SPEC_RESIZE] = &resize_family,
        [SPEC_MAP] = &map_family,
        [SPEC_ROWS] = &rows_family,
        [SPEC_STATISTICS] = &statistics_family,
        [SPEC_GATHER] = &gather_family,
        [SPEC_PAD] = &pad_family,
        [SPEC_SLAB] = &slab_family,
        [SPEC_TRANSPOSE] = &transpose_family,
        [SPEC_REDUCE] = &reduce_family,
        [SPEC_SCAN] = &scan_family,
        [SPEC_MARK] = &mark_family,
        [SPEC_SELECT] = &select_family,
        [SPEC_HISTOGRAM] = &histogram_family,
        [SPEC_DIFFERENCE] = &difference_family,
        [SPEC_SORT_ROWS] = &sort_rows_family,
        [SPEC_SORT_COUNT] = &sort_count_family,
        [SPEC_SORT_SWEEP] = &sort_sweep_family,
        [SPEC_TOP_K] = &top_k_family,
        [SPEC_NTH] = &nth_family,
        [SPEC_MERGE] = &merge_family,
        [SPEC_SEARCH] = &search_family,
        [SPEC_ATTENTION] = &attention_family,
        [SPEC_LONG_ATTENTION] = &long_attention_family,
        [SPEC_ROPE] = &rope_family,
        [SPEC_APPEND] = &append_family,
    };
    return table[kind];
}

const op_runner *family_runner(ir_kind kind)
{
    static const op_runner *const table[IR_KINDS] = {
        [IR_COPY] = &copy_runner,
        [IR_GEMM] = &gemm_runner,
        [CK_OP_CONV] = &conv_runner,
        [CK_OP_POOL] = &pool_runner,
        [CK_OP_RESIZE] = &resize_runner,
        [CK_OP_MAP] = &map_runner,
        [CK_OP_SOFTMAX] = &rows_runner,
        [CK_OP_NORM] = &rows_runner,
        [CK_OP_GATHER] = &gather_runner,
        [CK_OP_PAD] = &pad_runner,
        [CK_OP_REDUCE] = &reduce_runner,
        [CK_OP_SEGMENTED_REDUCE] = &segmented_reduce_runner,
        [CK_OP_REDUCE_BY_KEY] = &reduce_by_key_runner,
        [CK_OP_SCAN] = &scan_runner,
        [CK_OP_SELECT] = &select_runner,
        [CK_OP_UNIQUE] = &unique_runner,
        [CK_OP_HISTOGRAM] = &histogram_runner,
        [CK_OP_DIFFERENCE] = &difference_runner,
        [CK_OP_SORT] = &sort_runner,
        [CK_OP_MERGE] = &merge_runner,
        [CK_OP_TOP_K] = &top_k_runner,
        [CK_OP_NTH] = &top_k_runner,
        [CK_OP_SEARCH] = &search_runner,
        [CK_OP_ATTENTION] = &attention_runner,
        [CK_OP_ROPE] = &tokens_runner,
        [CK_OP_APPEND] = &tokens_runner,
    };
    return table[kind];
}
