/* GEMM with extras and gates, in batches and in groups. */
#include "tests/conformance/gemm_case.h"

enum { AXIS_0 = 1, AXIS_1 = 2, AXIS_2 = 4 };

void test_extras(void)
{
    static const gemm_case cases[] = {
        {"four, in order", 131, 136, 40, .b = {COLUMNS}, .has_bias = true, .beta = 1,
         .activation = CK_RELU, .extras = "*+*+",
         .extra = {{ROWS},
                   {.type = CK_F32, .ones = AXIS_0},
                   {.type = CK_BF16, .ones = AXIS_1},
                   {COLUMNS}}},
        {"a residual", 264, 264, 72, SCALE_NORMAL, .b = {COLUMNS}, .activation = CK_GELU,
         .extras = "+"},
        {"a mask", 136, 264, 72, SCALE_NORMAL, CK_BF16, .extras = "*"},
        {"one number", 72, 72, 72, SCALE_NORMAL, .b = {COLUMNS}, .extras = "+*",
         .extra = {{.ones = AXIS_0 | AXIS_1}, {ONE_ROW}}},
        {"strided and shared", 67, 69, 72, SCALE_NORMAL, .b = {COLUMNS}, .extras = "++",
         .extra = {{SPREAD, IN_SHARED}, {ODD_ROWS, IN_CONSTANT, 1}}},
        {"column-major d", 136, 264, 72, SCALE_NORMAL, .b = {COLUMNS}, .d = {COLUMNS},
         .extras = "*+", .extra = {{.ones = AXIS_0}}},
        {"d is an extra", 136, 264, 72, SCALE_NORMAL, .b = {COLUMNS}, .aliasing = D_IS_EXTRA,
         .extras = "*"},
        {"few rows", 3, 520, 520, SCALE_NORMAL, .b = {COLUMNS, IN_CONSTANT}, .extras = "+*"},
        {"no depth", 72, 72, 0, SCALE_NORMAL, .extras = "+*"},
        {"c broadcasts", 72, 136, 40, SCALE_NORMAL, .b = {COLUMNS}, .c = {.ones = AXIS_1},
         .beta = 1},
        {"four", 67, 69, 40, SCALE_NORMAL, CK_F64, .extras = "+*+*"},
        {"large", 2184, 2184, 264, SCALE_LARGE, .b = {COLUMNS}, .has_bias = true, .extras = "*+"},
    };
    gemm_run_cases(cases, CK_COUNTOF(cases));
}

void test_gates(void)
{
    static const gemm_case cases[] = {
        {"swiglu", 72, 136, 40, SCALE_NORMAL, .b = {COLUMNS}, .activation = CK_SILU},
        {"everything", 131, 133, 72, SCALE_NORMAL, CK_BF16, .b = {COLUMNS}, .has_bias = true,
         .alpha = 0.5, .beta = 1, .activation = CK_GELU, .extras = "+*"},
        {"the gate stays wide", 72, 136, 72, SCALE_NORMAL, .d = {.type = CK_F32},
         .activation = CK_SIGMOID},
        {"i4 weights", 3, 264, 512, SCALE_NORMAL, .b = {COLUMNS, IN_CONSTANT, .type = CK_I4},
         .alpha = 0.125, .activation = CK_SILU, .b_scale = {128, 1, {.type = CK_F16}}},
        {"scaled", 136, 144, 272, SCALE_NORMAL, CK_E4M3, .b = {COLUMNS}, .d = {.type = CK_E4M3},
         .activation = CK_SILU, .a_scale = {1, WHOLE}, .b_scale = {WHOLE, 1}},
        {"d is a", 40, 136, 136, SCALE_NORMAL, .b = {COLUMNS}, .activation = CK_RELU,
         .aliasing = D_IS_A},
        {"batched", 40, 72, 40, SCALE_NORMAL, .b = {COLUMNS}, .activation = CK_SILU, .batch = {3}},
        {"geglu", 67, 69, 40, SCALE_NORMAL, CK_F64, .has_bias = true, .activation = CK_GELU},
        {"large", 1032, 4104, 1032, SCALE_LARGE, CK_BF16, .b = {COLUMNS}, .activation = CK_SILU},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        gemm_case each = cases[i];
        each.has_gate = true;
        gemm_run_cases(&each, 1);
    }
}

void test_strided_batches(void)
{
    static const gemm_case cases[] = {
        {"b broadcasts on one axis", 72, 72, 40, .b = {COLUMNS, .ones = AXIS_0}, .batch = {2, 2}},
        {"dense", 72, 136, 72, SCALE_NORMAL, .b = {COLUMNS}, .batch = {3}},
        {"each broadcasts on one axis", 24, 40, 32, SCALE_NORMAL, .a = {.ones = AXIS_0},
         .b = {COLUMNS, .ones = AXIS_1}, .batch = {2, 3}},
        {"of one", 72, 72, 40, SCALE_NORMAL, .b = {COLUMNS}, .batch = {1, 1}},
        {"one weight", 37, 136, 72, SCALE_NORMAL,
         .b = {COLUMNS, IN_CONSTANT, .stacking = UNBATCHED}, .has_bias = true, .batch = {2, 5}},
        {"one a", 72, 136, 72, SCALE_NORMAL, .a = {.stacking = UNBATCHED}, .b = {COLUMNS},
         .batch = {4}},
        {"axes that cannot merge", 24, 40, 32, SCALE_NORMAL, .a = {.stacking = SCATTERED},
         .b = {COLUMNS}, .d = {PADDED_ROWS, .stacking = SCATTERED}, .batch = {2, 3, 4}},
        {"heads", 136, 136, 64, SCALE_NORMAL, CK_BF16, .a = {.stacking = INTERLEAVED},
         .b = {COLUMNS, .stacking = INTERLEAVED}, .batch = {2, 3}},
        {"heads, interleaved in d", 136, 64, 136, SCALE_NORMAL, CK_BF16,
         .b = {.stacking = INTERLEAVED}, .d = {.stacking = INTERLEAVED}, .batch = {5}},
        {"ragged edges meet the next matrix", 131, 136, 77, SCALE_NORMAL, .a = {PADDED_COLUMNS},
         .b = {ROWS}, .batch = {3}},
        {"all odd", 37, 45, 51, SCALE_NORMAL, .a = {.shift = 1}, .d = {COLUMNS}, .batch = {7}},
        {"c and extras broadcast", 40, 72, 40, SCALE_NORMAL, .b = {COLUMNS},
         .c = {.ones = AXIS_1 | AXIS_2}, .beta = 1, .batch = {2, 3}, .extras = "*+",
         .extra = {{.stacking = UNBATCHED}, {.stacking = SCATTERED}}},
        {"in place", 72, 72, 40, SCALE_NORMAL, .b = {COLUMNS}, .beta = 1, .aliasing = D_IS_C,
         .batch = {3}},
        {"d is a", 40, 72, 72, SCALE_NORMAL, .b = {COLUMNS}, .aliasing = D_IS_A, .batch = {3}},
        {"shared", 40, 48, 56, SCALE_NORMAL, .a = {ROWS, IN_SHARED}, .b = {ROWS, IN_SHARED},
         .d = {PADDED_ROWS, IN_SHARED}, .batch = {3}},
        {"a row each", 1, 264, 128, SCALE_NORMAL, .b = {COLUMNS}, .batch = {12}},
        {"no depth", 24, 40, 0, SCALE_NORMAL, .beta = 2, .batch = {3}},
        {"no rows", 0, 40, 8, SCALE_NORMAL, .batch = {3}},
        {"hundreds", 4, 4, 4, SCALE_NORMAL, CK_F32, .batch = {300}},
        {"f64", 37, 45, 51, SCALE_NORMAL, CK_F64, .batch = {3}},
        {"split precision", 136, 136, 72, SCALE_NORMAL, CK_F32, .b = {.ones = AXIS_0},
         .batch = {2, 2}, .precision = CK_PRECISION_SPLIT},
        {"i8", 72, 80, 144, SCALE_NORMAL, CK_I8, .d = {.type = CK_I32}, .batch = {3}},
        {"a scale for each matrix", 72, 136, 144, SCALE_NORMAL, CK_E4M3, .b = {COLUMNS},
         .batch = {3}, .a_scale = {WHOLE, WHOLE}, .b_scale = {WHOLE, 1, {.stacking = UNBATCHED}}},
        {"one a, with blocks for each matrix", 72, 136, 256, SCALE_NORMAL, CK_E4M3,
         .a = {.stacking = UNBATCHED}, .b = {COLUMNS}, .batch = {3}, .a_scale = {1, 128},
         .b_scale = {128, 128}},
        {"i4 experts", 4, 136, 256, SCALE_NORMAL, .b = {COLUMNS, IN_CONSTANT, .type = CK_I4},
         .batch = {3}, .b_scale = {128, 1}},
        {"more than 2^16", 4, 8, 8, SCALE_LARGE, .b = {COLUMNS}, .batch = {70001}},
        {"heads", 520, 520, 128, SCALE_LARGE, CK_BF16, .a = {.stacking = INTERLEAVED},
         .b = {COLUMNS, .stacking = INTERLEAVED}, .batch = {4, 8}},
        {"odd, repacked", 1023, 1025, 1021, SCALE_LARGE, .batch = {3}},
    };
    gemm_run_cases(cases, CK_COUNTOF(cases));
}

/* Uneven shares of rows, every fifth empty. */
static void run_experts(const char *name, gemm_case common, size_t count)
{
    static gemm_case groups[200];
    for (size_t i = 0; i < count; i++) {
        groups[i] = common;
        groups[i].m = i % 5 == 1 ? 0 : 1 + (int64_t)(i * i * 37) % common.m;
    }
    if (common.from <= suite.scale)
        gemm_run_group(name, groups, count);
}

void test_grouped(void)
{
    static const gemm_case mixed[] = {
        {"", 0, 72, 40},
        {"", 72, 136, 40, .b = {COLUMNS}, .has_bias = true, .activation = CK_RELU},
        {"", 37, 45, 51, .type = CK_F32, .a = {COLUMNS, IN_SHARED}, .beta = 1},
        {"", 72, 0, 40},
        {"", 24, 40, 0, .beta = 2},
        {"", 24, 40, 32, .type = CK_F64, .batch = {2}},
        {"", 3, 136, 256, .b = {COLUMNS, IN_CONSTANT, .type = CK_I4}, .b_scale = {128, 1}},
        {"", 72, 72, 144, .type = CK_I8, .b = {COLUMNS}, .d = {.type = CK_I32}},
        {"", 40, 72, 72, .b = {COLUMNS}, .aliasing = D_IS_A, .has_gate = true, .extras = "+"},
        {"", 0, 0, 0},
    };
    gemm_run_group("no groups", NULL, 0);
    gemm_run_group("one empty group", mixed, 1);
    if (suite.scale > SCALE_SMALL)
        gemm_run_group("groups of every kind", mixed, CK_COUNTOF(mixed));
    run_experts("a few experts", (gemm_case){"", 90, 136, 72, .b = {COLUMNS, IN_CONSTANT}}, 4);
    run_experts("hundreds of groups", (gemm_case){"", 20, 24, 16, SCALE_NORMAL, .b = {COLUMNS}},
                200);
    run_experts("large experts",
                (gemm_case){"", 500, 2056, 1032, SCALE_LARGE, CK_BF16, .b = {COLUMNS}}, 8);
}
