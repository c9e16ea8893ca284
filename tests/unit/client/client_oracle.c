#include "client/check/check.h"
#include "proto/number.h"
#include "tests/unit/proto/expect.h"

#include <math.h>

enum { M = 6, N = 7, LONGEST_K = 8192 };

static float a[M * LONGEST_K], b[LONGEST_K * N], c[M * N], bias[N], d[M * N];

typedef enum flaw { NONE, TRUNCATED_SUMS, LOST_PRODUCT, NARROW_SUMS, TF32, TRUNCATED_RESULT } flaw;

static float keep_bits(float value, int bits)
{
    return number_from_bits(number_bits(value) & ~0u << (24 - bits));
}

static float add(float sum, float x, float y, flaw planted)
{
    if (planted == TF32)
        return sum + keep_bits(x, 11) * keep_bits(y, 11);
    const double exact = (double)sum + (double)x * y;
    const float rounded = (float)exact;
    if (planted == TRUNCATED_SUMS && fabsf(rounded) > fabs(exact))
        return nextafterf(rounded, 0);
    return planted == NARROW_SUMS ? number_from_f16(number_to_f16(rounded)) : rounded;
}

/* d = relu(a b / 2 + 2 c + bias) in fp32, with b stored by columns. */
static check_gemm compute(ck_type type, int64_t k, flaw planted)
{
    check_fill(a, type, (size_t)(M * k), 1);
    check_fill(b, type, (size_t)(k * N), 2);
    check_fill(c, CK_F32, M * N, 3);
    check_fill(bias, CK_F32, N, 4);
    for (int64_t at = 0; at < M * N; at++) {
        float sum = 0;
        for (int64_t i = planted == LOST_PRODUCT; i < k; i++)
            sum = add(sum, (float)number_load(a, type, (size_t)(at / N * k + i)),
                      (float)number_load(b, type, (size_t)(at % N * k + i)), planted);
        const float value = fmaxf(sum / 2 + 2 * c[at] + bias[at % N], 0);
        number_store(d, type, (size_t)at, keep_bits(value, planted == TRUNCATED_RESULT ? 8 : 24));
    }
    return (check_gemm){.m = M,
                        .n = N,
                        .k = k,
                        .a = {a, type, k, 1},
                        .b = {b, type, 1, k},
                        .c = {c, CK_F32, N, 1},
                        .bias = {bias, CK_F32, 0, 1},
                        .d = {d, type, N, 1},
                        .alpha = 0.5,
                        .beta = 2,
                        .activation = CK_RELU};
}

static void bound_passes_fp32_and_nothing_worse(void **state)
{
    (void)state;
    static const struct {
        ck_type type;
        int64_t k;
        flaw planted;
        bool passes;
    } cases[] = {
        {CK_F32, 0, NONE, true},
        {CK_F32, 1, NONE, true},
        {CK_F32, 8192, NONE, true},
        {CK_F16, 133, NONE, true},
        {CK_BF16, 8192, NONE, true},
        {CK_F32, 64, TRUNCATED_SUMS, true},
        {CK_F32, 8192, TRUNCATED_SUMS, true},
        {CK_F16, 8192, LOST_PRODUCT, false},
        {CK_BF16, 8192, LOST_PRODUCT, false},
        {CK_F16, 64, NARROW_SUMS, false},
        {CK_F32, 1024, TF32, false},
        {CK_BF16, 16, TRUNCATED_RESULT, false},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        const check_gemm gemm = compute(cases[i].type, cases[i].k, cases[i].planted);
        check_report report;
        if (check_gemm_result(&gemm, &report, NULL) != cases[i].passes)
            fail_msg("case %zu: the worst element is at %g of its bound", i, report.ratio);
        assert_int_equal(report.checked, M * N);
    }
}

static void worst_element_is_named_and_nan_never_passes(void **state)
{
    (void)state;
    check_gemm gemm = compute(CK_F32, 8, NONE);
    d[1] += 1;
    d[2 * N + 3] = NAN;
    check_report report;
    assert_false(check_gemm_result(&gemm, &report, &last_error));
    assert_non_null(
        strstr(last_error.message, "2 of 42 checked elements are wrong; the worst, d[2, 3]"));

    gemm = compute(CK_F32, 8, NONE);
    a[0] = d[0] = NAN;
    gemm.m = gemm.n = 1;
    assert_false(check_gemm_result(&gemm, NULL, NULL));

    gemm = compute(CK_F32, 8, NONE);
    d[M * N - 1] = INFINITY;
    gemm.samples = 1;
    assert_false(check_gemm_result(&gemm, &report, NULL));
    assert_int_equal(report.checked, 5);
}

static void activations_match_known_values(void **state)
{
    (void)state;
    static const float of_minus_one[] = {
        [CK_IDENTITY] = -1,       [CK_RELU] = 0,
        [CK_GELU] = -0.15865525f, [CK_GELU_TANH] = -0.15880801f,
        [CK_SILU] = -0.26894142f, [CK_SIGMOID] = 0.26894142f,
        [CK_TANH] = -0.76159416f,
    };
    const check_matrix one = {&(float){1}, CK_F32, 0, 0};
    for (unsigned asked = 0; asked <= CK_TANH; asked++) {
        for (unsigned given = 0; given <= CK_TANH; given++) {
            const check_gemm gemm = {1,           1,
                                     1,           one,
                                     one,         .d = {&of_minus_one[given], CK_F32, 0, 0},
                                     .alpha = -1, .activation = asked};
            assert_int_equal(check_gemm_result(&gemm, NULL, NULL), asked == given);
        }
    }
}

static void fill_depends_on_the_seed_alone(void **state)
{
    (void)state;
    check_fill(a, CK_F32, 1000, 7);
    check_fill(b, CK_F32, 2000, 7);
    assert_memory_equal(a, b, 1000 * sizeof *a);
    check_fill(b, CK_F32, 1000, 8);
    float least = 0, most = 0, correlation = 0;
    for (int i = 0; i < 1000; i++) {
        least = fminf(least, a[i]);
        most = fmaxf(most, a[i]);
        correlation += a[i] * b[i];
    }
    assert_true(least >= -1 && least < -0.9f && most <= 1 && most > 0.9f &&
                fabsf(correlation) < 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bound_passes_fp32_and_nothing_worse),
        cmocka_unit_test(worst_element_is_named_and_nan_never_passes),
        cmocka_unit_test(activations_match_known_values),
        cmocka_unit_test(fill_depends_on_the_seed_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
