/* GEMM over types, layouts, strides and sizes. Most cases keep to f16 with b stored as [n, k], so
 * that the small scale needs few kernel variants. */
#include "tests/conformance/gemm_case.h"

void test_types(void)
{
    static const gemm_case cases[] = {
        {"f16", 256, 256, 128, .b = {COLUMNS}},
        {"bf16", 136, 264, 72, .type = CK_BF16, .b = {COLUMNS}},
        {"f32", 72, 136, 40, .type = CK_F32, .b = {COLUMNS}},
        {"f32 result", 136, 136, 72, .b = {COLUMNS}, .d = {.type = CK_F32}},
        {"f32 result", 264, 520, 200, SCALE_NORMAL, CK_BF16, .d = {.type = CK_F32}},
        {"f32 result", 2048, 3072, 1024, SCALE_LARGE, .b = {COLUMNS}, .d = {.type = CK_F32}},
    };
    gemm_run_cases(cases, CK_COUNTOF(cases));
}

void test_layouts(void)
{
    static const gemm_case layouts[] = {
        {"NN", .a = {ROWS}, .b = {ROWS}},
        {"NT", .a = {ROWS}, .b = {COLUMNS}},
        {"TN", .a = {COLUMNS}, .b = {ROWS}},
        {"TT", .a = {COLUMNS}, .b = {COLUMNS}},
        {"NT, column-major d", .a = {ROWS}, .b = {COLUMNS}, .d = {COLUMNS}},
    };
    static const gemm_case sizes[] = {
        {"", 136, 144, 136, .type = CK_F16},
        {"", 37, 45, 51, .type = CK_F16},
        {"", 264, 392, 328, SCALE_NORMAL, .type = CK_BF16},
        {"", 131, 77, 203, SCALE_NORMAL, .type = CK_BF16},
        {"", 264, 136, 584, SCALE_NORMAL, .type = CK_F32},
        {"", 131, 77, 203, SCALE_NORMAL, .type = CK_F32},
        {"", 2184, 3080, 1096, SCALE_LARGE, .type = CK_F16},
        {"", 3080, 2184, 1096, SCALE_LARGE, .type = CK_BF16},
        {"", 2056, 1544, 1032, SCALE_LARGE, .type = CK_F32},
    };
    for (size_t i = 0; i < CK_COUNTOF(sizes); i++) {
        for (size_t j = 0; j < CK_COUNTOF(layouts); j++) {
            gemm_case each = sizes[i];
            each.name = layouts[j].name;
            each.a = layouts[j].a;
            each.b = layouts[j].b;
            each.d = layouts[j].d;
            gemm_run_cases(&each, 1);
        }
    }
}

void test_strides(void)
{
    static const gemm_case cases[] = {
        {"padded, ragged edges", 131, 133, 77, .a = {PADDED_ROWS}, .b = {PADDED_COLUMNS},
         .d = {PADDED_ROWS}},
        {"padded TN", 131, 133, 77, .a = {PADDED_COLUMNS}, .b = {PADDED_ROWS}, .d = {PADDED_ROWS}},
        {"odd strides", 72, 80, 88, .a = {ODD_ROWS}, .b = {ODD_COLUMNS}, .d = {ODD_ROWS}},
        {"no unit stride", 33, 47, 29, .a = {SPREAD}, .b = {SPREAD}, .d = {SPREAD}},
        {"a is one row", 72, 80, 64, .a = {ONE_ROW}, .b = {COLUMNS}},
        {"a is one column", 40, 48, 56, .a = {ONE_COLUMN}, .b = {COLUMNS}},
        {"b is one row", 40, 48, 56, .b = {ONE_ROW}},
        {"b is one column", 72, 80, 64, .b = {ONE_COLUMN}},
        {"a misaligned", 136, 128, 64, .a = {.shift = 1}, .b = {COLUMNS}},
        {"b misaligned", 136, 128, 64, .b = {COLUMNS, .shift = 4}},
        {"d misaligned", 136, 128, 64, .b = {COLUMNS}, .d = {.shift = 1}},
        {"aligned to 16 bytes only", 136, 128, 64, .a = {.shift = 8}, .b = {COLUMNS, .shift = 8},
         .d = {.shift = 8}},
        {"padded column-major d", 259, 261, 133, SCALE_NORMAL, .d = {PADDED_COLUMNS}},
        {"odd strides TN", 264, 272, 280, SCALE_NORMAL, CK_BF16, .a = {ODD_COLUMNS},
         .b = {ODD_ROWS}, .d = {ODD_COLUMNS}},
        {"odd and misaligned", 130, 140, 150, SCALE_NORMAL, CK_F32, .a = {ODD_ROWS, .shift = 1},
         .b = {ODD_COLUMNS, .shift = 3}, .d = {ODD_ROWS, .shift = 1}},
        {"no unit stride", 65, 67, 69, SCALE_NORMAL, CK_F32, .a = {SPREAD}, .b = {SPREAD},
         .d = {SPREAD}},
        {"zero strides", 65, 67, 69, SCALE_NORMAL, CK_F32, .a = {ONE_ROW}, .b = {ONE_COLUMN}},
        {"padded, ragged edges", 2051, 2053, 1027, SCALE_LARGE, .a = {PADDED_ROWS},
         .b = {PADDED_COLUMNS}, .d = {PADDED_ROWS}},
        {"misaligned", 2048, 2048, 1024, SCALE_LARGE, .a = {.shift = 1}, .b = {.shift = 1},
         .d = {.shift = 1}},
    };
    gemm_run_cases(cases, CK_COUNTOF(cases));
}

/* Padding keeps odd sizes on the kernels that need aligned rows. */
static void sweep_sizes(void)
{
    static const int64_t edges[] = {8, 16, 64, 128, 256};
    for (size_t i = 0; i < CK_COUNTOF(edges); i++) {
        for (int64_t size = edges[i] - 1; size <= edges[i] + 1; size++) {
            const scale from = size == edges[i] + 1 ? SCALE_SMALL : SCALE_NORMAL;
            gemm_case cases[] = {
                {"m at an edge", size, 72, 40, .from = from},
                {"n at an edge", 72, size, 40, .from = from},
                {"k at an edge", 72, 40, size, .from = from},
                {"all at an edge", size, size, size, .from = SCALE_NORMAL},
            };
            for (size_t j = 0; j < CK_COUNTOF(cases); j++) {
                cases[j].a.layout = cases[j].d.layout = PADDED_ROWS;
                cases[j].b.layout = PADDED_COLUMNS;
            }
            gemm_run_cases(cases, CK_COUNTOF(cases));
        }
    }
}

void test_sizes(void)
{
    static const gemm_case cases[] = {
        {"one element", 1, 1, 1, .b = {COLUMNS}},
        {"one row", 1, 130, 70, .b = {COLUMNS}},
        {"one column", 130, 1, 70, .b = {COLUMNS}},
        {"outer product", 70, 130, 1, .b = {COLUMNS}},
        {"no rows", 0, 16, 16, .b = {COLUMNS}},
        {"no columns", 16, 0, 16, .b = {COLUMNS}},
        {"no depth", 72, 136, 0, .b = {COLUMNS}},
        {"nothing at all", 0, 0, 0, .b = {COLUMNS}},
        {"several tiles each way", 1032, 1032, 520, SCALE_NORMAL, .b = {COLUMNS}},
        {"tall", 70001, 8, 16, SCALE_NORMAL, .b = {COLUMNS}},
        {"wide", 8, 70001, 16, SCALE_NORMAL, .b = {COLUMNS}},
        {"whole tiles", 3840, 4096, 4096, SCALE_LARGE, .b = {COLUMNS}},
        {"an odd count of tiles", 4224, 4352, 192, SCALE_LARGE, .b = {COLUMNS}},
        {"all odd", 4095, 4097, 1021, SCALE_LARGE, .b = {ROWS}},
    };
    gemm_run_cases(cases, CK_COUNTOF(cases));
    sweep_sizes();
}

void test_few_rows(void)
{
    static const gemm_case weights[] = {
        {"weight as [n, k]", 0, 296, 264, .type = CK_BF16, .b = {COLUMNS, IN_CONSTANT}},
        {"weight as [n, k]", 0, 2056, 1096, SCALE_NORMAL, .b = {COLUMNS, IN_CONSTANT}},
        {"weight as [k, n]", 0, 2056, 520, SCALE_NORMAL, CK_BF16, .b = {ROWS, IN_CONSTANT}},
        {"rows in shared memory", 0, 14336, 1024, SCALE_LARGE, CK_BF16, .a = {ROWS, IN_SHARED},
         .b = {COLUMNS, IN_CONSTANT}, .d = {ROWS, IN_SHARED}},
    };
    static const int64_t rows[] = {1, 7, 17, 8, 16, 33, 64};
    for (size_t i = 0; i < CK_COUNTOF(weights); i++) {
        for (size_t j = 0; j < (suite.scale == SCALE_SMALL ? 3 : CK_COUNTOF(rows)); j++) {
            gemm_case each = weights[i];
            each.m = rows[j];
            gemm_run_cases(&each, 1);
        }
    }
}

void test_long_k(void)
{
    static const gemm_case cases[] = {
        {"small result", 8, 16, 2056, .b = {COLUMNS}},
        {"dot product", 1, 1, 100003, SCALE_NORMAL, .b = {COLUMNS}},
        {"small result", 24, 40, 16392, SCALE_NORMAL, CK_BF16, .b = {COLUMNS}},
        {"epilogue applies once", 64, 64, 8200, SCALE_NORMAL, .b = {COLUMNS}, .has_bias = true,
         .alpha = 0.03125, .beta = 1, .activation = CK_RELU},
        {"small result", 16, 16, 20001, SCALE_NORMAL, CK_F32, .a = {COLUMNS}},
        {"one tile", 128, 128, 131080, SCALE_LARGE, .b = {COLUMNS}},
    };
    gemm_run_cases(cases, CK_COUNTOF(cases));
}
