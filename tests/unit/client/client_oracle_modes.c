/* Each mode's bound must pass a model of the arithmetic that it allows, and fail a worse one. */
#include "client/check/check.h"
#include "proto/number.h"
#include "tests/unit/proto/expect.h"

enum { M = 16, N = 16, LONGEST_K = 4096, GROUP = 32 };

/* A dot product of k exact elements. */
typedef double (*model)(const double *a, const double *b, int k);

static double rounded(ck_type type, double value)
{
    return type == CK_F16 ? number_from_f16(number_to_f16((float)value))
                          : number_from_bf16(number_to_bf16((float)value));
}

/* Towards zero, at `bits` places below the leading one of `scale`. */
static double cut(double value, double scale, int bits)
{
    const double unit = scale == 0 ? 1 : ldexp(1, ilogb(scale) - bits);
    return trunc(value / unit) * unit;
}

#define MODEL(name, type, term)                                                                    \
    static double name(const double *a, const double *b, int k)                                    \
    {                                                                                              \
        type sum = 0;                                                                              \
        for (int i = 0; i < k; i++)                                                                \
            sum += (type)(term);                                                                   \
        return sum;                                                                                \
    }

static double two_bf16(double value)
{
    return rounded(CK_BF16, value) + rounded(CK_BF16, value - rounded(CK_BF16, value));
}

MODEL(in_f64, double, a[i] * b[i])
MODEL(in_f32, float, a[i] * b[i])
MODEL(in_40_bits, double, cut(a[i], a[i], 40) * b[i])
MODEL(as_tf32, float, cut(a[i], a[i], 10) * cut(b[i], b[i], 10))
MODEL(as_bf16, float, rounded(CK_BF16, a[i]) * rounded(CK_BF16, b[i]))
MODEL(as_two_bf16, float, two_bf16(a[i]) * two_bf16(b[i]))
MODEL(b_as_f16, float, a[i] * rounded(CK_F16, b[i]))
MODEL(b_as_bf16, float, a[i] * rounded(CK_BF16, b[i]))
MODEL(one_lost, double, i == k / 2 ? 0 : a[i] * b[i])

/* Hopper aligns 32 products and their sum with the largest, and keeps 13 bits of fraction. */
static double unpromoted(const double *a, const double *b, int k)
{
    double sum = 0;
    for (int first = 0; first < k; first += 32) {
        double largest = fabs(sum);
        for (int i = first; i < first + 32 && i < k; i++)
            largest = fmax(largest, fabs(a[i] * b[i]));
        sum = cut(sum, largest, 13);
        for (int i = first; i < first + 32 && i < k; i++)
            sum += cut(a[i] * b[i], largest, 13);
        sum = cut(sum, sum, 13);
    }
    return sum;
}

static double promoted(const double *a, const double *b, int k)
{
    float sum = 0;
    for (int first = 0; first < k; first += 128)
        sum += (float)unpromoted(a + first, b + first, k - first < 128 ? k - first : 128);
    return sum;
}

typedef struct mode {
    const char *name;
    model dot;
    bool passes;
    int k;
    ck_type a, b, d;
    ck_precision precision;
    int scale_rows; /* of a block of b; 0 for no scale */
    bool positive;
} mode;

static void *filled(ck_type type, size_t count, uint64_t seed, bool positive)
{
    void *data = test_malloc(count * sizeof(double));
    check_fill(data, type, count, seed);
    for (size_t i = 0; positive && i < count; i++)
        number_store(data, type, i, fabs(number_load(data, type, i)));
    return data;
}

static check_report judge(const mode *is)
{
    const int k = is->k, groups = is->scale_rows ? k / is->scale_rows : 1;
    void *a = filled(is->a, M * (size_t)k, 1, is->positive);
    void *b = filled(is->b, N * (size_t)k, 2, is->positive);
    void *d = filled(is->d, M * N, 3, false);
    float *scales = filled(CK_F32, N * (size_t)groups, 4, false);
    for (int at = 0; at < M * N; at++) {
        static double row[LONGEST_K], column[LONGEST_K];
        for (int i = 0; i < k; i++) {
            row[i] = number_load(a, is->a, (size_t)at / N * (size_t)k + (size_t)i);
            column[i] = number_load(b, is->b, (size_t)at % N * (size_t)k + (size_t)i) *
                        (is->scale_rows ? scales[i / is->scale_rows * N + at % N] : 1);
        }
        number_store(d, is->d, (size_t)at, is->dot(row, column, k));
    }
    check_gemm gemm = {M,
                       N,
                       k,
                       {a, is->a, k, 1},
                       {b, is->b, 1, k},
                       .d = {d, is->d, N, 1},
                       .alpha = 1,
                       .precision = is->precision};
    if (is->scale_rows)
        gemm.b_scale = (check_scale){{scales, CK_F32, N, 1}, is->scale_rows, 1};
    check_report report;
    check_gemm_result(&gemm, &report, NULL);
    void *const all[] = {a, b, d, scales};
    for (size_t i = 0; i < CK_COUNTOF(all); i++)
        test_free(all[i]);
    return report;
}

static void each_mode_passes_its_own_arithmetic_and_nothing_worse(void **state)
{
    (void)state;
    static const mode modes[] = {
        {"f64", in_f64, true, 4096, CK_F64, CK_F64, CK_F64},
        {"f64 of one sign", in_f64, true, 4096, CK_F64, CK_F64, CK_F64, .positive = true},
        {"f64, cut short", in_40_bits, false, 256, CK_F64, CK_F64, CK_F64},
        {"i32", in_f64, true, 4096, CK_I8, CK_I8, CK_I32},
        {"i32 summed in fp32", in_f32, false, 4096, CK_I8, CK_I8, CK_I32, .positive = true},
        {"tf32", as_tf32, true, 4096, CK_F32, CK_F32, CK_F32, CK_PRECISION_TF32},
        {"tf32, one product", as_tf32, true, 1, CK_F32, CK_F32, CK_F32, CK_PRECISION_TF32},
        {"tf32 of one sign", as_tf32, true, 256, CK_F32, CK_F32, CK_F32, CK_PRECISION_TF32, 0,
         true},
        {"bf16 for tf32", as_bf16, false, 16, CK_F32, CK_F32, CK_F32, CK_PRECISION_TF32},
        {"tf32, one lost", one_lost, false, 4096, CK_F32, CK_F32, CK_F32, CK_PRECISION_TF32},
        {"split in two", as_two_bf16, false, 8, CK_F32, CK_F32, CK_F32, CK_PRECISION_SPLIT},
        {"tf32 for split", as_tf32, false, 256, CK_F32, CK_F32, CK_F32, CK_PRECISION_SPLIT},
        {"groups in f16", b_as_f16, true, 4096, CK_F16, CK_I4, CK_F32, .scale_rows = GROUP},
        {"groups in bf16", b_as_bf16, true, 4096, CK_BF16, CK_I8, CK_F32, .scale_rows = GROUP},
        {"bf16 for f16", b_as_bf16, false, 256, CK_F16, CK_I4, CK_F32, .scale_rows = GROUP},
        {"columns, rounded", b_as_f16, false, 256, CK_F16, CK_I8, CK_F32, .scale_rows = 256},
        {"fp8", promoted, true, 4096, CK_E4M3, CK_E4M3, CK_F32},
        {"fp8, one instruction", promoted, true, 32, CK_E4M3, CK_E5M2, CK_F32},
        {"fp8, three products", promoted, true, 3, CK_E4M3, CK_E4M3, CK_F32},
        {"fp8 of one sign", promoted, true, 4096, CK_E4M3, CK_E4M3, CK_F32, .positive = true},
        {"fp8, unpromoted", unpromoted, false, 4096, CK_E4M3, CK_E4M3, CK_F32, .positive = true},
        {"fp8, one lost", one_lost, false, 4096, CK_E4M3, CK_E4M3, CK_F32},
        {"fp8 sums for weights", promoted, false, 256, CK_F16, CK_E4M3, CK_F32},
        {"an fp8 result", in_f32, true, 64, CK_F16, CK_F16, CK_E5M2_FNUZ},
        {"a saturated result", in_f32, true, 64, CK_F16, CK_I8, CK_I8},
        {"a saturated result, one lost", one_lost, false, 64, CK_F16, CK_I8, CK_I8},
    };
    for (const mode *is = modes; is < modes + CK_COUNTOF(modes); is++) {
        const check_report report = judge(is);
        if ((report.wrong == 0) != is->passes)
            fail_msg("%s: the worst element is at %g of its bound", is->name, report.ratio);
    }
}

static check_matrix number(const float *value)
{
    return (check_matrix){value, CK_F32};
}

static void gate_and_extras_apply_in_order(void **state)
{
    (void)state;
    static const float v[] = {0, 1, 2, 3, 4, 5, 6, 7};
    float d[2] = {0};
    const check_gemm gemm = {1,
                             1,
                             1,
                             number(&v[2]),
                             number(&v[3]),
                             number(&v[4]),
                             number(&v[5]),
                             {d, CK_F32, 0, 0, 1},
                             .alpha = 0.5,
                             .beta = 2,
                             .activation = CK_RELU,
                             .batches = 2,
                             .a_scale = {number(&v[2]), 1, 1},
                             .gate_scale = {number(&v[3]), 1, 1},
                             .extras = {number(&v[6]), number(&v[7])},
                             .combine = {CK_ADD, CK_MULTIPLY},
                             .gate = number(&v[3]),
                             .gate_bias = number(&v[1])};
    d[0] = d[1] = ((0.5f * 4 * 9 + 1) * (0.5f * 4 * 3 + 2 * 4 + 5) + 6) * 7;
    assert_true(check_gemm_result(&gemm, NULL, NULL));
    d[1] += 0.01f;
    assert_false(check_gemm_result(&gemm, NULL, &last_error));
    assert_non_null(
        strstr(last_error.message, "1 of 2 checked elements are wrong; the worst, d[1, 0, 0]"));
}

static void special_values_must_match(void **state)
{
    (void)state;
    static const float values[] = {NAN, INFINITY, -INFINITY, 1e38f, 0};
    for (size_t want = 0; want < CK_COUNTOF(values); want++) {
        for (size_t got = 0; got < CK_COUNTOF(values); got++) {
            const check_gemm gemm = {1,
                                     1,
                                     1,
                                     number(&values[want]),
                                     number(&(float){0.5f}),
                                     .d = number(&values[got]),
                                     .alpha = 2,
                                     .expects_nan = true};
            assert_int_equal(check_gemm_result(&gemm, NULL, NULL), want == got);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_mode_passes_its_own_arithmetic_and_nothing_worse),
        cmocka_unit_test(gate_and_extras_apply_in_order),
        cmocka_unit_test(special_values_must_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
