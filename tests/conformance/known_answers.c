/* Kinds of fault that other libraries have had, on inputs whose results are exact. */
#include "proto/number.h"
#include "tests/conformance/gemm_case.h"

#include <inttypes.h>

#define FORMULA(name, value)                                                                       \
    static float name(int64_t row, int64_t column)                                                 \
    {                                                                                              \
        (void)row, (void)column;                                                                   \
        return (float)(value);                                                                     \
    }

enum { SLICES = 15, SLICE = 256, WIDE_M = 65537, WIDE_N = 32768, WIDE_K = 16 };

FORMULA(ones, 1)
FORMULA(threes, 3)
FORMULA(sixes, 6)
FORMULA(all_133, 133)
FORMULA(all_270, 270)
FORMULA(identity, row == column)
FORMULA(ramp, (row * 7 + column) % 61 - 30)
FORMULA(row_mod_127, row % 127)
/* Slices of k sum to 256, 1, 1, ...; in bf16, 256 + 1 is 256. */
FORMULA(uneven_slices, row < SLICE || row % SLICE == 0)
/* TF32 would drop the last bit. */
FORMULA(just_over_one, 1 + 0x1p-20)

typedef struct wide_result {
    specimen a, b;
    ck_tensor d;
} wide_result;

static void attempt_wide_result(void *context)
{
    static const int64_t rows[] = {1, WIDE_M / 2, WIDE_M - 2, WIDE_M - 1};
    static uint16_t line[WIDE_N];
    const wide_result *wide = context;

    memset(line, 0xff, sizeof line);
    for (size_t i = 0; i < CK_COUNTOF(rows); i++)
        suite_must(ck_buffer_write(suite.client, wide->d.buffer, (uint64_t)rows[i] * sizeof line,
                                   line, sizeof line, &suite.err));
    const ck_gemm_desc desc = ck_gemm_of(&wide->a.tensor, &wide->b.tensor, &wide->d);
    ck_ticket ticket = 0;
    suite_must(ck_gemm_submit(suite.client, &desc, &ticket, &suite.err));
    suite_wait(suite.client, ticket);

    for (size_t i = 0; i < CK_COUNTOF(rows); i++) {
        suite_must(ck_buffer_read(suite.client, wide->d.buffer, (uint64_t)rows[i] * sizeof line,
                                  line, sizeof line, &suite.err));
        const float want = WIDE_K * row_mod_127(rows[i], 0);
        size_t column = 0;
        while (column < WIDE_N && number_from_f16(line[column]) == want)
            column++;
        if (column < WIDE_N)
            suite_wrong("d[%" PRId64 ", %zu] is %g, not %g", rows[i], column,
                        number_from_f16(line[column]), want);
    }
}

static void result_past_32_bit_indices(void)
{
    suite_begin("more than 2^31 elements");
    wide_result wide = {
        .a = specimen_matrix(suite.client, CK_F16, WIDE_M, WIDE_K, (form){.values = row_mod_127}),
        .b = specimen_matrix(suite.client, CK_F16, WIDE_K, WIDE_N, (form){.values = ones}),
    };
    suite_must(ck_tensor_create(suite.client, CK_DEVICE, CK_F16, 2, (int64_t[]){WIDE_M, WIDE_N},
                                &wide.d, &suite.err));
    suite_on_each_kernel(attempt_wide_result, &wide);
    suite_must(ck_buffer_free(suite.client, wide.d.buffer, &suite.err));
    specimen_free(&wide.a);
    specimen_free(&wide.b);
}

void test_known_answers(void)
{
    static const gemm_case cases[] = {
        {"beta 0 never reads c", 72, 64, 64, .a = {.values = ramp},
         .b = {COLUMNS, .values = identity}, .c = {.values = formula_nan}, .has_c = true,
         .answer = ramp},
        {"empty k keeps the epilogue", 136, 136, 0, .b = {COLUMNS}, .c = {.values = threes},
         .beta = 2, .answer = sixes},
        {"empty k, few rows", 2, 264, 0, .b = {COLUMNS, IN_CONSTANT}, .c = {.values = threes},
         .beta = 2, .answer = sixes},
        {"ragged k", 128, 128, 133, .a = {COLUMNS, .values = ones}, .b = {COLUMNS, .values = ones},
         .answer = all_133},
        {"partial sums stay wide", 8, 16, (int64_t)SLICES * SLICE, .type = CK_BF16,
         .a = {.values = ones}, .b = {COLUMNS, .values = uneven_slices}, .answer = all_270},
        {"fp32 means fp32", 72, 64, 64, .type = CK_F32, .a = {.values = just_over_one},
         .b = {COLUMNS, .values = identity}, .answer = just_over_one},
    };
    gemm_run_cases(cases, CK_COUNTOF(cases));
    if (suite.scale == SCALE_LARGE)
        result_past_32_bit_indices();
}
