/* The ways of sharing out a GEMM's tiles, and sizes at which repacking an operand pays. */
#include "tests/conformance/gemm_case.h"

void test_schedules(void)
{
    static const gemm_case ways[] = {
        {.schedule = CK_SCHEDULE_DATA_PARALLEL},
        {.schedule = CK_SCHEDULE_PERSISTENT},
        {.schedule = CK_SCHEDULE_SPLIT_K, .splits = 3},
        {.schedule = CK_SCHEDULE_STREAM_K},
        {.from = SCALE_NORMAL, .schedule = CK_SCHEDULE_SPLIT_K, .reduction = CK_REDUCTION_ATOMIC},
        {.schedule = CK_SCHEDULE_STREAM_K, .reduction = CK_REDUCTION_ATOMIC},
        /* The rest are for the first problem alone. */
        {.from = SCALE_NORMAL, .schedule = CK_SCHEDULE_AUTO},
        {.from = SCALE_NORMAL, .schedule = CK_SCHEDULE_AUTO, .reduction = CK_REDUCTION_ATOMIC},
        {.from = SCALE_NORMAL,
         .schedule = CK_SCHEDULE_DATA_PARALLEL,
         .reduction = CK_REDUCTION_ATOMIC},
        {.from = SCALE_NORMAL,
         .schedule = CK_SCHEDULE_PERSISTENT,
         .reduction = CK_REDUCTION_ATOMIC},
        {.from = SCALE_NORMAL, .schedule = CK_SCHEDULE_SPLIT_K},
        {.from = SCALE_NORMAL, .schedule = CK_SCHEDULE_SPLIT_K, .splits = 1},
        {.from = SCALE_NORMAL, .schedule = CK_SCHEDULE_SPLIT_K, .splits = 1000},
    };
    enum { USUAL_WAYS = 6 };
    /* A wide result shows any change in the order of the sums. */
    static const gemm_case problems[] = {
        {"wide result", 136, 72, 264, .d = {.type = CK_F32}},
        {"the epilogue applies once", 264, 392, 1032, SCALE_NORMAL, CK_BF16, .has_bias = true,
         .alpha = 0.125, .beta = 1, .activation = CK_SILU, .aliasing = D_IS_C, .extras = "*"},
        {"one step of k", 264, 392, 8, SCALE_NORMAL, .d = {.type = CK_F32}},
        {"few rows", 5, 520, 2056, SCALE_NORMAL, .d = {.type = CK_F32}},
        {"batched", 72, 136, 520, SCALE_NORMAL, .d = {.type = CK_F32}, .batch = {5}},
        {"ragged", 131, 133, 517, SCALE_NORMAL, CK_F32},
        {"ragged", 131, 133, 517, SCALE_NORMAL, CK_F64},
        {"exact", 136, 136, 2064, SCALE_NORMAL, CK_I8, .d = {.type = CK_I32}},
        {"scaled", 136, 136, 2064, SCALE_NORMAL, CK_E4M3, .a_scale = {1, WHOLE},
         .b_scale = {WHOLE, 1}},
        {"groups of 128", 5, 264, 2048, SCALE_NORMAL, .b = {.type = CK_I4}, .d = {.type = CK_F32},
         .b_scale = {128, 1}},
        {"a round and a part", 2184, 2312, 1032, SCALE_LARGE, .d = {.type = CK_F32}},
        {"few tiles, long k", 384, 392, 16392, SCALE_LARGE, CK_BF16},
    };
    for (size_t i = 0; i < CK_COUNTOF(problems); i++) {
        for (size_t j = 0; j < (i == 0 ? CK_COUNTOF(ways) : USUAL_WAYS); j++) {
            gemm_case each = problems[i];
            each.from = each.from > ways[j].from ? each.from : ways[j].from;
            each.b.layout = COLUMNS;
            each.schedule = ways[j].schedule;
            each.reduction = ways[j].reduction;
            each.splits = ways[j].splits;
            each.repeated =
                each.reduction == CK_REDUCTION_ORDERED && each.schedule >= CK_SCHEDULE_SPLIT_K;
            gemm_run_cases(&each, 1);
        }
    }
}

void test_repacking(void)
{
    static const gemm_case cases[] = {
        {"all odd", 163, 165, 167, .b = {COLUMNS}},
        {"all odd, NT", 515, 517, 519, SCALE_NORMAL, .b = {COLUMNS}},
        {"all odd, TN", 515, 517, 519, SCALE_NORMAL, CK_BF16, .a = {COLUMNS}, .has_bias = true,
         .beta = 1},
        {"only k is odd", 1032, 1032, 263, SCALE_NORMAL, .b = {COLUMNS}},
        {"only n is odd", 1032, 1031, 264, SCALE_NORMAL, .b = {COLUMNS}, .beta = 1,
         .aliasing = D_IS_C},
        {"no unit stride", 520, 520, 520, SCALE_NORMAL, .a = {SPREAD}, .b = {SPREAD}},
        {"few rows", 3, 2051, 2053, SCALE_NORMAL, .b = {COLUMNS, IN_CONSTANT}},
        {"all odd", 515, 517, 519, SCALE_NORMAL, CK_E4M3, .a_scale = {1, WHOLE}},
        {"all odd", 515, 517, 519, SCALE_NORMAL, CK_I8, .d = {.type = CK_I32}},
        {"all odd, TT", 2047, 3071, 2049, SCALE_LARGE, CK_BF16, .a = {COLUMNS}, .b = {COLUMNS},
         .d = {COLUMNS}},
        {"even, not aligned", 2050, 2052, 1026, SCALE_LARGE, .has_bias = true, .beta = 1,
         .extras = "*"},
        {"a vocabulary", 520, 50257, 264, SCALE_LARGE},
        {"all odd", 2047, 2049, 2051, SCALE_LARGE, CK_E4M3, .d = {.type = CK_F16}},
        {"all odd", 2047, 2049, 1027, SCALE_LARGE, CK_I8, .b = {COLUMNS}, .d = {.type = CK_I32}},
        {"all odd", 2047, 1025, 1027, SCALE_LARGE, CK_F32},
        {"all odd", 2047, 1025, 1027, SCALE_LARGE, CK_F32, .precision = CK_PRECISION_TF32},
        {"all odd", 2047, 1025, 1027, SCALE_LARGE, CK_F32, .precision = CK_PRECISION_SPLIT},
        {"all odd", 1023, 1025, 1027, SCALE_LARGE, CK_F64},
    };
    gemm_run_cases(cases, CK_COUNTOF(cases));
}
