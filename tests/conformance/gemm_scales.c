/* Scaled operands, and weights that are narrower than the activations. */
#include "tests/conformance/gemm_case.h"

#include <math.h>

FORMULA(identity, row == column)
FORMULA(every_i4, (row * 3 + column) % 16 - 8)
FORMULA(every_i8, (row * 64 + column) % 256 - 128)

static void run_weights(const gemm_case *weights, size_t count, const int64_t *rows,
                        size_t row_count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < row_count; j++) {
            gemm_case each = weights[i];
            each.m = rows[j];
            each.b.place = each.b_scale.form.place = IN_CONSTANT;
            gemm_run_cases(&each, 1);
        }
    }
}

static void run_row_counts(void)
{
    static const gemm_case usual = {"groups of 128",
                                    0,
                                    136,
                                    512,
                                    .b = {COLUMNS, .type = CK_I4},
                                    .b_scale = {128, 1, {.type = CK_F16}}};
    static const int64_t all_rows[] = {1,  72, 2,  3,  4,  5,  6,  7,  8, 9,
                                       10, 11, 12, 13, 14, 15, 16, 17, 33};
    run_weights(&usual, 1, all_rows, suite.scale == SCALE_SMALL ? 1 : CK_COUNTOF(all_rows));

    static const gemm_case others[] = {
        {"whole runs of groups of 32", 0, 264, 1408, SCALE_NORMAL, .b = {COLUMNS, .type = CK_I4},
         .b_scale = {32, 1}},
        {"whole runs of groups of 64", 0, 136, 2432, SCALE_NORMAL, CK_BF16,
         .b = {COLUMNS, .type = CK_I4}, .b_scale = {64, 1}},
        {"groups of 32", 0, 264, 1056, SCALE_NORMAL, CK_BF16, .b = {COLUMNS, .type = CK_I4},
         .b_scale = {32, 1, {COLUMNS, .type = CK_BF16}}},
        {"groups of 64, the last short", 0, 131, 1000, SCALE_NORMAL, .a = {PADDED_ROWS},
         .b = {PADDED_COLUMNS, .type = CK_I4}, .b_scale = {64, 1}},
        {"a scale for each column", 0, 264, 1024, SCALE_NORMAL, CK_BF16,
         .b = {COLUMNS, .type = CK_I4}, .b_scale = {WHOLE, 1}},
        {"groups of 128", 0, 264, 1024, SCALE_NORMAL, CK_BF16, .b = {COLUMNS, .type = CK_I8},
         .b_scale = {128, 1, {.type = CK_BF16}}},
        {"a scale for each column", 0, 264, 1040, SCALE_NORMAL, .b = {COLUMNS, .type = CK_I8},
         .b_scale = {WHOLE, 1, {.type = CK_F16}}},
        {"groups of 128", 0, 264, 1024, SCALE_NORMAL, .b = {COLUMNS, .type = CK_E4M3},
         .b_scale = {128, 1, {.type = CK_F16}}},
        {"square blocks", 0, 264, 1024, SCALE_NORMAL, CK_BF16, .b = {COLUMNS, .type = CK_E4M3},
         .b_scale = {128, 128}},
        {"a model's layer", 0, 14336, 4096, SCALE_LARGE, .b = {COLUMNS, .type = CK_I4},
         .b_scale = {128, 1, {.type = CK_F16}}},
    };
    static const int64_t rows[] = {1, 16, 136};
    run_weights(others, CK_COUNTOF(others), rows, CK_COUNTOF(rows));
}

static void run_unscaled_weights(void)
{
    static const ck_type weights[] = {CK_I4, CK_I8, CK_E4M3, CK_E5M2, CK_E4M3_FNUZ, CK_E5M2_FNUZ};
    for (ck_type type = CK_F16; type <= CK_BF16; type++)
        for (size_t i = 0; i < CK_COUNTOF(weights); i++)
            gemm_run_cases(&(gemm_case){"no scale", 7, 136, 288, SCALE_NORMAL, type,
                                        .b = {COLUMNS, .type = weights[i]}, .d = {.type = CK_F32}},
                           1);
}

void test_quantised_weights(void)
{
    static const gemm_case cases[] = {
        {"every value", 16, 72, 64, SCALE_NORMAL, .a = {.values = identity},
         .b = {COLUMNS, .type = CK_I4, .values = every_i4}, .answer = every_i4},
        {"every value", 16, 72, 64, SCALE_NORMAL, CK_BF16, .a = {.values = identity},
         .b = {COLUMNS, .type = CK_I8, .values = every_i8}, .answer = every_i8},
        {"odd k", 5, 37, 133, SCALE_NORMAL, .b = {PADDED_COLUMNS, .type = CK_I4},
         .b_scale = {32, 1}},
        {"misaligned", 5, 72, 130, SCALE_NORMAL, .b = {COLUMNS, .shift = 1, .type = CK_I4},
         .b_scale = {26, 1}},
        {"shared weight", 2, 72, 256, SCALE_NORMAL, .b = {COLUMNS, IN_SHARED, .type = CK_I4},
         .b_scale = {128, 1, {ROWS, IN_SHARED}}},
        {"weight as [k, n]", 4, 272, 256, SCALE_NORMAL, .b = {ROWS, .type = CK_I8},
         .b_scale = {64, 1}},
        {"no depth", 4, 72, 0, SCALE_NORMAL, .b = {COLUMNS, .type = CK_I4}, .has_bias = true},
        {"everything", 9, 264, 512, SCALE_NORMAL, .b = {COLUMNS, .type = CK_I4}, .has_bias = true,
         .alpha = 0.125, .beta = 1, .activation = CK_SILU, .a_scale = {1, WHOLE},
         .b_scale = {128, 1}, .extras = "*"},
        {"many rows", 2056, 2056, 1024, SCALE_LARGE, CK_BF16, .b = {COLUMNS, .type = CK_I4},
         .b_scale = {128, 1}},
    };
    gemm_run_cases(cases, CK_COUNTOF(cases));
    run_unscaled_weights();
    run_row_counts();
}

/* Beyond f16's range, and each the inverse of the other. */
FORMULA(vast, 0x1p40 * (1.5 + formula_noise(row, column)))
FORMULA(minute, 0x1p-40 * (1.5 + formula_noise(row, column)))

void test_scales(void)
{
    static const gemm_case kinds[] = {
        {"one for each tensor", 136, 136, 272, .a_scale = {WHOLE, WHOLE},
         .b_scale = {WHOLE, WHOLE}},
        {"rows and columns", 136, 136, 272, .a_scale = {1, WHOLE}, .b_scale = {WHOLE, 1}},
        {"blocks of 128", 136, 256, 384, .a_scale = {1, 128}, .b_scale = {128, 128}},
        {"ragged blocks", 131, 133, 208, .a_scale = {50, 48, {.type = CK_F16}},
         .b_scale = {80, 7, {COLUMNS, .type = CK_BF16}}},
    };
    static const ck_type types[] = {CK_E4M3, CK_I8, CK_F16, CK_BF16, CK_F32};
    for (size_t i = 0; i < CK_COUNTOF(types); i++) {
        for (size_t j = 0; j < CK_COUNTOF(kinds); j++) {
            gemm_case each = kinds[j];
            each.from = i == 0 && j == 3 ? SCALE_SMALL : SCALE_NORMAL;
            each.type = types[i];
            each.b.layout = COLUMNS;
            gemm_run_cases(&each, 1);
        }
    }

    static const gemm_case cases[] = {
        {"a's alone", 72, 136, 144, SCALE_NORMAL, CK_E4M3, .b = {COLUMNS},
         .a_scale = {1, WHOLE, {SPREAD, .type = CK_BF16}}},
        {"b's alone", 72, 136, 144, SCALE_NORMAL, CK_E4M3, .b = {COLUMNS},
         .b_scale = {WHOLE, 1, {SPREAD, IN_SHARED, .type = CK_F16}}},
        {"column-major d", 72, 136, 144, SCALE_NORMAL, CK_E4M3, .b = {COLUMNS}, .d = {COLUMNS},
         .a_scale = {1, WHOLE}, .b_scale = {WHOLE, 1}},
        {"few rows", 5, 520, 528, SCALE_NORMAL, CK_I8, .b = {COLUMNS}, .d = {.type = CK_BF16},
         .a_scale = {1, WHOLE}, .b_scale = {WHOLE, 1}},
        {"rows by blocks", 72, 136, 256, SCALE_NORMAL, CK_E5M2, .b = {COLUMNS},
         .a_scale = {1, WHOLE}, .b_scale = {32, 1}},
        {"blocks by columns, TN", 80, 144, 256, SCALE_NORMAL, CK_E4M3_FNUZ, .a = {COLUMNS},
         .a_scale = {1, 32}, .b_scale = {WHOLE, 1}},
        {"bands of rows and columns", 72, 136, 144, SCALE_NORMAL, CK_E4M3, .b = {COLUMNS},
         .a_scale = {24, WHOLE}, .b_scale = {WHOLE, 32}},
        {"one for each step of k", 72, 136, 72, SCALE_NORMAL, .b = {COLUMNS},
         .a_scale = {WHOLE, 1}},
        {"one for each element", 40, 48, 56, SCALE_NORMAL, CK_BF16, .a_scale = {1, 1},
         .b_scale = {1, 1}},
        {"a block longer than k", 72, 136, 80, SCALE_NORMAL, CK_E4M3, .b = {COLUMNS},
         .a_scale = {1, 128}, .b_scale = {128, 256}},
        {"ragged blocks of 128", 131, 133, 1000, SCALE_NORMAL, CK_E4M3, .a = {PADDED_ROWS},
         .b = {PADDED_COLUMNS}, .d = {.type = CK_BF16}, .a_scale = {1, 128, {COLUMNS}},
         .b_scale = {128, 128}},
        {"rows and columns are not rounded", 72, 136, 72, SCALE_NORMAL, .b = {COLUMNS},
         .d = {.type = CK_F32}, .a_scale = {1, WHOLE, {.values = vast}},
         .b_scale = {WHOLE, 1, {.values = minute}}},
        {"no depth", 72, 72, 0, SCALE_NORMAL, CK_E4M3, .beta = 1, .a_scale = {1, WHOLE},
         .b_scale = {WHOLE, WHOLE}},
        {"everything", 136, 264, 272, SCALE_NORMAL, CK_E4M3, .b = {COLUMNS}, .d = {.type = CK_BF16},
         .has_bias = true, .alpha = 0.5, .beta = 1, .activation = CK_GELU, .a_scale = {1, WHOLE},
         .b_scale = {WHOLE, 1}, .extras = "+"},
        {"rows and columns", 2184, 3080, 1040, SCALE_LARGE, CK_E4M3, .b = {COLUMNS},
         .d = {.type = CK_BF16}, .a_scale = {1, WHOLE}, .b_scale = {WHOLE, 1}},
        {"rows and columns", 2184, 2184, 1040, SCALE_LARGE, CK_I8, .b = {COLUMNS},
         .d = {.type = CK_BF16}, .a_scale = {1, WHOLE}, .b_scale = {WHOLE, 1}},
        {"blocks of 128", 2184, 2048, 2048, SCALE_LARGE, CK_E4M3, .b = {COLUMNS},
         .d = {.type = CK_BF16}, .a_scale = {1, 128}, .b_scale = {128, 128}},
    };
    gemm_run_cases(cases, CK_COUNTOF(cases));
}
