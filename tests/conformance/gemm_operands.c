/* GEMM's epilogue, and where its operands may lie. */
#include "tests/conformance/gemm_case.h"

void test_epilogues(void)
{
    static const gemm_case cases[] = {
        {"alpha", 72, 136, 40, .b = {COLUMNS}, .alpha = -0.3},
        {"alpha and beta", 136, 136, 40, .b = {COLUMNS}, .alpha = 1.5, .beta = -0.75},
        {"c is one row", 72, 72, 40, .b = {COLUMNS}, .c = {ONE_ROW}, .beta = 1},
        {"everything, ragged", 131, 133, 45, .a = {PADDED_ROWS}, .b = {PADDED_COLUMNS},
         .c = {ODD_ROWS}, .d = {PADDED_ROWS}, .has_bias = true, .alpha = 0.5, .beta = 2,
         .activation = CK_GELU},
        {"bias", 264, 264, 72, SCALE_NORMAL, .b = {COLUMNS}, .has_bias = true},
        {"strided, misaligned bias", 136, 264, 72, SCALE_NORMAL, .b = {COLUMNS},
         .bias = {SPREAD, .shift = 1}, .has_bias = true},
        {"bias is one number", 72, 72, 72, SCALE_NORMAL, .b = {COLUMNS}, .bias = {ONE_COLUMN},
         .has_bias = true},
        {"f32 c and bias", 136, 264, 72, SCALE_NORMAL, CK_BF16, .c = {.type = CK_F32},
         .bias = {.type = CK_F32}, .has_bias = true, .beta = 0.5},
        {"narrow c, f32 result", 136, 264, 72, SCALE_NORMAL, .d = {.type = CK_F32}, .beta = 1},
        {"column-major c", 136, 264, 72, SCALE_NORMAL, .b = {COLUMNS}, .c = {COLUMNS}, .beta = 1},
        {"bias, column-major d", 136, 264, 72, SCALE_NORMAL, .b = {COLUMNS}, .d = {COLUMNS},
         .has_bias = true, .beta = 1},
        {"everything", 130, 70, 50, SCALE_NORMAL, CK_F32, .has_bias = true, .alpha = 0.25,
         .beta = -1, .activation = CK_SILU},
        {"everything, few rows", 5, 1032, 264, SCALE_NORMAL, CK_BF16, .b = {COLUMNS, IN_CONSTANT},
         .has_bias = true, .alpha = 0.25, .beta = 1, .activation = CK_SILU},
        {"bias alone, no depth", 72, 72, 0, SCALE_NORMAL, .has_bias = true, .activation = CK_RELU},
        {"everything", 3080, 4104, 520, SCALE_LARGE, .b = {COLUMNS}, .has_bias = true,
         .alpha = 0.125, .beta = 1, .activation = CK_GELU},
    };
    gemm_run_cases(cases, CK_COUNTOF(cases));

    /* An f32 result tells the two GELUs apart. The large alpha reaches where exp() overflows. */
    static const gemm_case activations[] = {
        {"relu", .activation = CK_RELU},
        {"gelu", .from = SCALE_NORMAL, .activation = CK_GELU},
        {"gelu by tanh", .from = SCALE_NORMAL, .activation = CK_GELU_TANH},
        {"silu", .from = SCALE_NORMAL, .activation = CK_SILU},
        {"sigmoid", .from = SCALE_NORMAL, .activation = CK_SIGMOID},
        {"tanh", .from = SCALE_NORMAL, .activation = CK_TANH},
    };
    for (size_t i = 0; i < CK_COUNTOF(activations); i++) {
        gemm_case each = activations[i];
        each.m = each.n = 136;
        each.k = 24;
        each.b.layout = COLUMNS;
        each.d.type = CK_F32;
        each.has_bias = true;
        gemm_run_cases(&each, 1);
        each.alpha = 100;
        gemm_run_cases(&each, 1);
    }
}

void test_aliasing(void)
{
    static const gemm_case cases[] = {
        {"d is c", 136, 136, 40, .b = {COLUMNS}, .beta = 0.5, .aliasing = D_IS_C},
        {"d is c transposed", 72, 72, 40, .b = {COLUMNS}, .beta = 1, .aliasing = D_IS_C_TRANSPOSED},
        {"d is a", 40, 264, 264, .b = {COLUMNS}, .aliasing = D_IS_A},
        {"d overlaps a", 72, 136, 160, .b = {COLUMNS}, .aliasing = D_OVERLAPS_A},
        {"d is b", 520, 264, 520, SCALE_NORMAL, .aliasing = D_IS_B},
        {"d is c, shared", 136, 136, 40, SCALE_NORMAL, .c = {PADDED_ROWS, IN_SHARED}, .beta = 1,
         .aliasing = D_IS_C},
        {"d is a, shared", 72, 1032, 1032, SCALE_NORMAL, .a = {ROWS, IN_SHARED},
         .aliasing = D_IS_A},
        {"d is c, long k", 32, 32, 8200, SCALE_NORMAL, .b = {COLUMNS}, .alpha = 0.03125, .beta = 1,
         .aliasing = D_IS_C},
        {"d is a", 4096, 2048, 2048, SCALE_LARGE, .b = {COLUMNS}, .aliasing = D_IS_A},
        {"d is c", 3080, 3080, 264, SCALE_LARGE, .b = {COLUMNS}, .beta = 1, .aliasing = D_IS_C},
    };
    gemm_run_cases(cases, CK_COUNTOF(cases));
}

void test_memories(void)
{
    static const gemm_case cases[] = {
        {"all shared", 64, 64, 64, .a = {ROWS, IN_SHARED}, .b = {COLUMNS, IN_SHARED},
         .d = {ROWS, IN_SHARED}},
        {"shared with gaps", 37, 45, 51, .a = {ODD_ROWS, IN_SHARED, 1},
         .b = {PADDED_COLUMNS, IN_SHARED}, .d = {ODD_ROWS, IN_SHARED, 1}},
        {"constant inputs", 72, 136, 40, .a = {ROWS, IN_CONSTANT}, .b = {COLUMNS, IN_CONSTANT},
         .c = {ROWS, IN_CONSTANT}, .beta = 1},
        {"all shared, NN", 64, 64, 64, SCALE_NORMAL, .a = {ROWS, IN_SHARED}, .b = {ROWS, IN_SHARED},
         .d = {ROWS, IN_SHARED}},
        {"one of each", 136, 264, 72, SCALE_NORMAL, .a = {ROWS, IN_SHARED},
         .b = {COLUMNS, IN_CONSTANT}, .c = {ROWS, IN_SHARED}, .bias = {ROWS, IN_SHARED},
         .has_bias = true, .beta = 1},
        {"megabytes shared, with gaps", 1031, 1033, 520, SCALE_NORMAL,
         .a = {PADDED_ROWS, IN_SHARED}, .b = {PADDED_COLUMNS, IN_SHARED}, .c = {COLUMNS, IN_SHARED},
         .d = {PADDED_ROWS, IN_SHARED}, .beta = 1},
        {"all shared", 4096, 3072, 1024, SCALE_LARGE, .a = {ROWS, IN_SHARED},
         .b = {COLUMNS, IN_SHARED}, .d = {ROWS, IN_SHARED}},
    };
    gemm_run_cases(cases, CK_COUNTOF(cases));
}
