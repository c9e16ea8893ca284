/* Kinds of fault that other libraries have had, on inputs whose results are exact. */
#include "proto/number.h"
#include "tests/conformance/gemm_case.h"

#include <inttypes.h>

enum { SLICES = 15, SLICE = 256, WIDE_M = 65537, WIDE_N = 32768, WIDE_K = 16 };

FORMULA(ones, 1)
FORMULA(threes, 3)
FORMULA(sixes, 6)
FORMULA(all_133, 133)
FORMULA(all_270, 270)
FORMULA(all_0, 0)
FORMULA(all_8, 8)
FORMULA(all_16, 16)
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
    if (!suite_ran(suite.client, ck_gemm_submit(suite.client, &desc, &ticket, &suite.err), &ticket))
        return;

    for (size_t i = 0; i < CK_COUNTOF(rows); i++) {
        suite_must(ck_buffer_read(suite.client, wide->d.buffer, (uint64_t)rows[i] * sizeof line,
                                  line, sizeof line, &suite.err));
        const double want = WIDE_K * row_mod_127(rows[i], 0);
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

static void on_every_schedule(gemm_case is)
{
    for (is.schedule = CK_SCHEDULE_AUTO; is.schedule <= CK_SCHEDULE_STREAM_K; is.schedule++) {
        is.splits = is.schedule == CK_SCHEDULE_SPLIT_K ? SLICES : 0;
        is.from = is.splits || is.k == 0 ? SCALE_SMALL : SCALE_NORMAL;
        is.reduction = CK_REDUCTION_ORDERED;
        gemm_run_cases(&is, 1);
        is.from = SCALE_NORMAL;
        is.reduction = CK_REDUCTION_ATOMIC;
        if (is.schedule >= CK_SCHEDULE_SPLIT_K)
            gemm_run_cases(&is, 1);
    }
}

static void empty_groups(void)
{
    static const int64_t depths[] = {0, 8, 8, 0, 16};
    static const formula answers[] = {all_0, all_8, all_8, all_0, all_16};
    gemm_case groups[CK_COUNTOF(depths)];
    for (size_t i = 0; i < CK_COUNTOF(depths); i++)
        groups[i] = (gemm_case){"",
                                72,
                                72,
                                depths[i],
                                .a = {.values = ones},
                                .b = {COLUMNS, .values = ones},
                                .answer = answers[i]};
    gemm_run_group("groups with empty k", groups, CK_COUNTOF(groups));
}

/* A column of the bytes 0x38 and 0x80, times one. */
static void attempt_dialect(void *context)
{
    static const uint8_t bytes[] = {0x38, 0x80};
    gemm_trial *trial = context;
    memcpy(trial->a.before + trial->a.tensor.offset, bytes, sizeof bytes);
    specimen_restore(&trial->a);
    gemm_trial_attempt(trial);

    float values[2];
    suite_must(ck_convert(values, CK_F32, bytes, trial->is.type, 2, &suite.err));
    if (values[0] != trial->is.answer(0, 0) ||
        (trial->is.expects_nan ? !isnan(values[1]) : values[1] != 0 || !signbit(values[1])))
        suite_wrong("ck_convert() gives %g and %g", values[0], values[1]);
}

FORMULA(as_ocp, row == 0 ? 1 : -0.0)
FORMULA(as_fnuz, row == 0 ? 0.5 : NAN)

static void fp8_dialects(void)
{
    static const gemm_case dialects[] = {
        {"0x38 and 0x80", 2, 1, 1, .type = CK_E4M3, .b = {COLUMNS, .values = ones},
         .answer = as_ocp},
        {"0x38 and 0x80", 2, 1, 1, .type = CK_E4M3_FNUZ, .b = {COLUMNS, .values = ones},
         .answer = as_fnuz, .expects_nan = true},
    };
    for (size_t i = 0; i < CK_COUNTOF(dialects); i++)
        gemm_start(&dialects[i], attempt_dialect);
}

void test_known_answers(void)
{
    static const gemm_case cases[] = {
        {"beta 0 never reads c", 72, 64, 64, .a = {.values = ramp},
         .b = {COLUMNS, .values = identity}, .c = {.values = formula_nan}, .has_c = true,
         .answer = ramp},
        {"empty k, few rows", 2, 264, 0, .b = {COLUMNS, IN_CONSTANT}, .c = {.values = threes},
         .beta = 2, .answer = sixes},
        {"ragged k", 128, 128, 133, .a = {COLUMNS, .values = ones}, .b = {COLUMNS, .values = ones},
         .answer = all_133},
        {"fp32 means fp32", 72, 64, 64, .type = CK_F32, .a = {.values = just_over_one},
         .b = {COLUMNS, .values = identity}, .answer = just_over_one},
    };
    gemm_run_cases(cases, CK_COUNTOF(cases));
    on_every_schedule((gemm_case){"empty k keeps the epilogue", 136, 136, 0, .b = {COLUMNS},
                                  .c = {.values = threes}, .beta = 2, .answer = sixes});
    on_every_schedule((gemm_case){"partial sums stay wide", 8, 16, (int64_t)SLICES * SLICE,
                                  .type = CK_BF16, .a = {.values = ones},
                                  .b = {COLUMNS, .values = uneven_slices}, .answer = all_270,
                                  .repeated = true});
    empty_groups();
    fp8_dialects();
    if (suite.scale == SCALE_LARGE)
        result_past_32_bit_indices();
}
