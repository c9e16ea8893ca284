/* GEMM over the table of types, and at the limits of each. */
#include "tests/conformance/gemm_case.h"

#include <float.h>
#include <math.h>

static void run_layouts(const gemm_case *is)
{
    static const gemm_case layouts[] = {
        {"NT", .a = {PADDED_ROWS}, .b = {PADDED_COLUMNS}, .d = {PADDED_ROWS}},
        {"NN", .a = {PADDED_ROWS}, .b = {PADDED_ROWS}, .d = {ROWS}},
        {"TN", .a = {PADDED_COLUMNS}, .b = {PADDED_ROWS}, .d = {COLUMNS}},
        {"TT, odd strides", .a = {ODD_COLUMNS}, .b = {ODD_COLUMNS}, .d = {ODD_ROWS}},
    };
    for (size_t i = 0; i < CK_COUNTOF(layouts); i++) {
        gemm_case each = *is;
        each.name = layouts[i].name;
        each.a.layout = layouts[i].a.layout;
        each.b.layout = layouts[i].b.layout;
        each.d.layout = layouts[i].d.layout;
        gemm_run_cases(&each, 1);
    }
}

static void run_fp8_pairs(void)
{
    for (ck_type a = CK_E4M3; a <= CK_E5M2_FNUZ; a++)
        for (ck_type b = CK_E4M3; b <= CK_E5M2_FNUZ; b++)
            gemm_run_cases(&(gemm_case){"each pair", 136, 136, 272, SCALE_NORMAL, a,
                                        .b = {COLUMNS, .type = b}},
                           1);
}

static void run_f64_activations(void)
{
    static const char *const names[] = {"identity", "relu",    "gelu", "gelu by tanh",
                                        "silu",     "sigmoid", "tanh"};
    for (ck_activation each = CK_IDENTITY; each <= CK_TANH; each++) {
        /* The alphas reach where series stand in, and where exp() overflows. */
        static const double alphas[] = {1, 1e-3, 4, 1000};
        for (size_t i = 0; i < CK_COUNTOF(alphas); i++)
            gemm_run_cases(&(gemm_case){names[each], 40, 72, 24, SCALE_NORMAL, CK_F64,
                                        .b = {COLUMNS}, .alpha = alphas[i], .activation = each},
                           1);
    }
}

FORMULA(positive, fabs(formula_noise(row, column)))
FORMULA(identity, row == column)
FORMULA(needs_53_bits, 1 + (double)(row + column) * DBL_EPSILON)

void test_type_table(void)
{
    static const gemm_case cases[] = {
        {"everything", 67, 75, 43, .type = CK_F64, .b = {COLUMNS}, .has_bias = true, .alpha = 0.1,
         .beta = -1.0 / 3, .activation = CK_GELU},
        {"mixed fp8", 72, 136, 272, .type = CK_E4M3, .b = {COLUMNS, .type = CK_E5M2},
         .a_scale = {1, WHOLE}, .b_scale = {WHOLE, 1}},
        {"every bit", 72, 64, 64, SCALE_NORMAL, CK_F64, .a = {.values = needs_53_bits},
         .b = {COLUMNS, .values = identity}, .answer = needs_53_bits},
        {"few rows", 3, 520, 1032, SCALE_NORMAL, CK_F64, .b = {COLUMNS}},
        {"few rows", 3, 520, 1040, SCALE_NORMAL, CK_E4M3, .b = {COLUMNS}, .d = {.type = CK_BF16}},
        {"no depth", 72, 72, 0, SCALE_NORMAL, CK_F64, .beta = 0.1},
        {"no depth", 72, 72, 0, SCALE_NORMAL, CK_E4M3, .has_bias = true},
        {"long sums reach fp32", 72, 72, 8192, SCALE_NORMAL, CK_E4M3, .a = {.values = positive},
         .b = {COLUMNS, .values = positive}},
        {"the other 16-bit type", 136, 136, 72, SCALE_NORMAL, .b = {COLUMNS},
         .c = {.type = CK_BF16}, .bias = {.type = CK_F16}, .d = {.type = CK_BF16}, .has_bias = true,
         .beta = 1},
        {"16-bit epilogue", 136, 136, 72, SCALE_NORMAL, CK_F32, .b = {COLUMNS},
         .c = {.type = CK_BF16}, .bias = {.type = CK_F16}, .d = {.type = CK_F16}, .has_bias = true,
         .beta = 1},
        {"16-bit epilogue", 136, 264, 144, SCALE_NORMAL, CK_E5M2, .b = {COLUMNS},
         .c = {.type = CK_F16}, .bias = {.type = CK_BF16}, .d = {.type = CK_F16}, .has_bias = true,
         .beta = 1, .activation = CK_GELU},
        {"large", 2056, 1544, 1032, SCALE_LARGE, CK_F64, .b = {COLUMNS}},
        {"large NN", 1544, 2056, 520, SCALE_LARGE, CK_F64, .beta = 0.3},
        {"large", 2184, 3080, 4112, SCALE_LARGE, CK_E4M3, .b = {COLUMNS}, .d = {.type = CK_BF16}},
        {"large TN", 2064, 2064, 1040, SCALE_LARGE, CK_E5M2, .a = {COLUMNS}},
        {"large", 2184, 2184, 1040, SCALE_LARGE, CK_E4M3_FNUZ, .b = {COLUMNS}},
    };
    gemm_run_cases(cases, CK_COUNTOF(cases));

    static const gemm_case in_every_layout[] = {
        {"", 131, 133, 203, SCALE_NORMAL, CK_F64},
        {"", 131, 133, 203, SCALE_NORMAL, CK_E4M3},
        {"", 131, 133, 203, SCALE_NORMAL, CK_I8, .d = {.type = CK_I32}},
        {"", 131, 133, 203, SCALE_NORMAL, CK_BF16, .b = {.type = CK_I8}},
        {"", 131, 133, 259, SCALE_NORMAL, CK_F32, .precision = CK_PRECISION_TF32},
        {"", 131, 133, 259, SCALE_NORMAL, CK_F32, .precision = CK_PRECISION_SPLIT},
    };
    for (size_t i = 0; i < CK_COUNTOF(in_every_layout); i++)
        run_layouts(&in_every_layout[i]);
    run_fp8_pairs();
    run_f64_activations();
}

/* Rows of NaN and of both infinities, then ties, and sizes from far below to far above the range of
 * each narrow type. */
static double hard_to_narrow(int64_t row, int64_t column)
{
    static const double special[] = {NAN, INFINITY, -INFINITY};
    if (row < 3)
        return special[row];
    return ldexp((double)(column - 36) / 32, (int)row - 22);
}

FORMULA(zeros, 0)

void test_narrow_results(void)
{
    static const ck_type narrow[] = {CK_E4M3, CK_I8, CK_E5M2, CK_E4M3_FNUZ, CK_E5M2_FNUZ};
    for (size_t i = 0; i < CK_COUNTOF(narrow); i++) {
        const gemm_case cases[] = {
            {"rounding and saturation", 44, 80, 16, i == 0 ? SCALE_SMALL : SCALE_NORMAL,
             .a = {.values = zeros}, .b = {COLUMNS},
             .c = {.type = CK_F32, .values = hard_to_narrow}, .d = {.type = narrow[i]}, .beta = 1,
             .expects_nan = true},
            {"ragged", 131, 133, 72, SCALE_NORMAL, .b = {COLUMNS},
             .d = {ODD_ROWS, .shift = 1, .type = narrow[i]}, .alpha = 24},
        };
        gemm_run_cases(cases, CK_COUNTOF(cases));
    }
    static const gemm_case cases[] = {
        {"requantised", 136, 272, 272, SCALE_NORMAL, CK_I8, .b = {COLUMNS}, .d = {.type = CK_I8},
         .has_bias = true, .alpha = 1e-3, .activation = CK_RELU},
        {"column-major d", 144, 136, 272, SCALE_NORMAL, CK_E4M3, .b = {COLUMNS},
         .d = {COLUMNS, .type = CK_E4M3}},
        {"from f32", 72, 80, 40, SCALE_NORMAL, CK_F32, .d = {.type = CK_E5M2}},
        {"few rows", 3, 528, 512, SCALE_NORMAL, CK_BF16, .b = {COLUMNS}, .d = {.type = CK_I8},
         .alpha = 8},
        {"large", 2184, 2192, 528, SCALE_LARGE, CK_E4M3, .b = {COLUMNS}, .d = {.type = CK_E4M3}},
    };
    gemm_run_cases(cases, CK_COUNTOF(cases));
}

FORMULA(least_i8, -128)
FORMULA(near_the_top, 127 - (row + column) % 3)

void test_integers(void)
{
    static const gemm_case exact[] = {
        {"everything", 136, 136, 144, .has_bias = true, .alpha = 3, .beta = -2},
        {"the epilogue wraps", 72, 136, 144, SCALE_NORMAL, .has_bias = true, .alpha = 100003,
         .beta = -70001, .activation = CK_RELU},
        {"extras wrap", 72, 136, 144, SCALE_NORMAL, .extras = "*+*"},
        {"gated", 72, 136, 144, SCALE_NORMAL, .has_bias = true, .activation = CK_RELU,
         .has_gate = true},
        {"in place", 131, 133, 144, SCALE_NORMAL, .beta = 1, .aliasing = D_IS_C},
        {"no depth", 72, 72, 0, SCALE_NORMAL, .beta = 2047},
        {"few rows", 1, 1032, 1040, SCALE_NORMAL},
        {"sums past 2^24", 24, 40, 4112, SCALE_NORMAL, .a = {.values = near_the_top},
         .b = {.values = near_the_top}},
        {"sums past 2^31", 3, 5, 140000, SCALE_NORMAL, .a = {.values = least_i8},
         .b = {.values = near_the_top}},
        {"large", 2184, 3080, 2064, SCALE_LARGE},
    };
    for (size_t i = 0; i < CK_COUNTOF(exact); i++) {
        gemm_case each = exact[i];
        each.type = CK_I8;
        each.b.layout = COLUMNS;
        each.d.type = CK_I32;
        gemm_run_cases(&each, 1);
    }
    static const gemm_case rounded[] = {
        {"f32 result", 136, 136, 1040, SCALE_NORMAL, CK_I8, .b = {COLUMNS}, .alpha = 0.3,
         .beta = 100},
        {"f16 result", 136, 264, 144, SCALE_NORMAL, CK_I8, .b = {COLUMNS}, .d = {.type = CK_F16},
         .has_bias = true, .alpha = 2e-5, .activation = CK_GELU},
    };
    gemm_run_cases(rounded, CK_COUNTOF(rounded));
}

FORMULA(huge, column % 7 == 0 ? FLT_MAX : FLT_MAX * formula_noise(row, column))
FORMULA(large, 0x1p90 * formula_noise(column, row + 1000))
FORMULA(tiny, 0x1p-100 * formula_noise(row, column + 1000))
/* Needs all 24 bits. */
FORMULA(just_under_two, 2 - (double)(2 * (row + column) + 1) * FLT_EPSILON)

/* Rows with an infinity, with its negative, with both, and with a NaN. */
static double with_specials(int64_t row, int64_t column)
{
    if (column == 5 && row < 4)
        return row == 3 ? NAN : row == 1 ? -INFINITY : INFINITY;
    return row == 2 && column == 37 ? -INFINITY : formula_noise(row, column);
}

FORMULA(with_specials_transposed, with_specials(column, row))
/* An infinity meets zeros, numbers that one bf16 holds whole, and ones that need three. */
FORMULA(with_zeros,
        (row + column) % 3 == 0 ? (double)((row + column) % 2) : formula_noise(row + 1000, column))

/* A GPU may keep to plain fp32 for small products, so most of these have 4 million multiply-adds.
 */
void test_precisions(void)
{
    static const gemm_case cases[] = {
        {"infinities and NaN in a", 168, 168, 152, .a = {.values = with_specials},
         .b = {.values = with_zeros}, .expects_nan = true},
        {"infinities and NaN in b", 168, 168, 152, SCALE_NORMAL, .a = {.values = with_zeros},
         .b = {.values = with_specials_transposed}, .expects_nan = true},
        {"infinities in both", 168, 168, 152, SCALE_NORMAL, .a = {.values = with_specials},
         .b = {.values = with_specials_transposed}, .expects_nan = true},
        {"huge a", 168, 168, 152, SCALE_NORMAL, .a = {.values = huge}, .b = {.values = tiny}},
        {"huge b", 168, 168, 152, SCALE_NORMAL, .a = {.values = tiny}, .b = {.values = huge}},
        {"tiny a", 168, 168, 152, SCALE_NORMAL, .a = {.values = tiny}, .b = {.values = large}},
        {"short k", 1032, 1032, 5, SCALE_NORMAL},
        {"few rows", 3, 520, 1032, SCALE_NORMAL},
        {"long sums of one sign", 72, 72, 4104, SCALE_NORMAL, .a = {.values = positive},
         .b = {.values = positive}},
        {"everything", 264, 264, 264, SCALE_NORMAL, .has_bias = true, .alpha = 0.25, .beta = 1,
         .activation = CK_TANH, .extras = "*", .a_scale = {1, WHOLE}},
        {"large", 2056, 2184, 1032, SCALE_LARGE},
    };
    for (ck_precision precision = CK_PRECISION_FULL; precision <= CK_PRECISION_SPLIT; precision++) {
        for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
            gemm_case each = cases[i];
            each.type = CK_F32;
            each.b.layout = COLUMNS;
            each.precision = precision;
            if (each.from == SCALE_SMALL && precision != CK_PRECISION_SPLIT)
                each.from = SCALE_NORMAL;
            gemm_run_cases(&each, 1);
        }
    }
    static const gemm_case every_bit = {"every bit",
                                        264,
                                        128,
                                        128,
                                        SCALE_NORMAL,
                                        CK_F32,
                                        .a = {.values = just_under_two},
                                        .b = {COLUMNS, .values = identity},
                                        .precision = CK_PRECISION_SPLIT,
                                        .answer = just_under_two};
    gemm_run_cases(&every_bit, 1);
}
