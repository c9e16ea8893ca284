#include "client/check/check.h"
#include "client/check/random.h"
#include "proto/number.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* An exact value, and how far fp32 arithmetic may stray from it. */
typedef struct estimate {
    double value, slack;
} estimate;

check_matrix check_matrix_of(const ck_tensor *tensor, const void *data)
{
    if (!tensor)
        return (check_matrix){0};
    if (tensor->rank == 1)
        return (check_matrix){data, tensor->type, 0, tensor->strides[0]};
    return (check_matrix){data, tensor->type, tensor->strides[0], tensor->strides[1]};
}

static inline double element(const check_matrix *matrix, int64_t row, int64_t column)
{
    return number_load(matrix->data, matrix->type,
                       (size_t)(row * matrix->row_stride + column * matrix->column_stride));
}

/* Each of k additions errs by at most a last place of a partial sum, since matrix units truncate.
 * In whatever order they are added, partial sums of random data stay near |sum| + norm, with norm
 * the root of the products' squares; and none passes the sum of their magnitudes. The usual bound,
 * k times that last sum, would let a whole product go missing once k is in the thousands. */
static estimate dot_product(const check_gemm *gemm, int64_t row, int64_t column)
{
    double sum = 0, squares = 0, magnitudes = 0, peak = 0;
    for (int64_t i = 0; i < gemm->k; i++) {
        const double product = element(&gemm->a, row, i) * element(&gemm->b, i, column);
        sum += product;
        squares += product * product;
        magnitudes += fabs(product);
        peak = fabs(sum) > peak ? fabs(sum) : peak;
    }
    const double partial = fmin(peak + 2 * sqrt(squares), magnitudes), k = (double)gemm->k;
    /* Rounding errors mostly cancel; truncation's, one for each 4 products at worst, add up. */
    return (estimate){sum, FLT_EPSILON * partial * (2 * sqrt(k) + k / 4)};
}

static double activate(ck_activation activation, double x)
{
    switch (activation) {
    case CK_IDENTITY:
        return x;
    case CK_RELU:
        return x < 0 ? 0 : x;
    case CK_GELU:
        return x / 2 * erfc(-x / sqrt(2));
    case CK_GELU_TANH:
        return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    case CK_SILU:
        return x / (1 + exp(-x));
    case CK_SIGMOID:
        return 1 / (1 + exp(-x));
    case CK_TANH:
        return tanh(x);
    }
    return NAN;
}

static estimate expected_element(const check_gemm *gemm, int64_t row, int64_t column)
{
    const estimate dot = dot_product(gemm, row, column);
    const double product = gemm->alpha * dot.value;
    const double c = gemm->beta != 0 ? gemm->beta * element(&gemm->c, row, column) : 0;
    const double bias = gemm->bias.type ? element(&gemm->bias, 0, column) : 0;
    const double x = product + c + bias;
    double slack =
        fabs(gemm->alpha) * dot.slack + 2 * FLT_EPSILON * (fabs(product) + fabs(c) + fabs(bias));

    const double y = activate(gemm->activation, x);
    if (gemm->activation == CK_IDENTITY || gemm->activation == CK_RELU)
        return (estimate){y, slack};
    /* No slope passes 1.13. The function itself, in fp32, cancels against 1 or against x. */
    return (estimate){y, 1.13 * slack + 8 * FLT_EPSILON * fmax(1, fabs(x))};
}

/* Half a last place of `type` at this magnitude. */
static double rounding_error(ck_type type, double magnitude)
{
    const int digits = type == CK_F16 ? 11 : type == CK_BF16 ? 8 : FLT_MANT_DIG;
    return ldexp(1, ilogb(fmax(magnitude, type == CK_F16 ? 0x1p-14 : FLT_MIN)) - digits);
}

/* The least magnitude that rounds to infinity. */
static double overflow_threshold(ck_type type)
{
    const double top = type == CK_F16 ? 0x1p15 : 0x1p127;
    return 2 * top - rounding_error(type, top);
}

static void check_element(const check_gemm *gemm, int64_t row, int64_t column, check_report *report)
{
    const estimate want = expected_element(gemm, row, column);
    const double got = element(&gemm->d, row, column), largest = fabs(want.value) + want.slack;
    const double bound = want.slack + rounding_error(gemm->d.type, fmin(largest, DBL_MAX));
    double ratio = fabs(got - want.value) / bound;
    if (isinf(got) && got * want.value > 0 && largest >= overflow_threshold(gemm->d.type))
        ratio = 0;
    else if (isnan(ratio) || isinf(want.value))
        ratio = INFINITY;

    report->wrong += ratio > 1;
    if (report->checked++ == 0 || ratio > report->ratio)
        *report = (check_report){report->checked, report->wrong, ratio,      row,
                                 column,          got,           want.value, bound};
}

static void check_elements(const check_gemm *gemm, check_report *report)
{
    const uint64_t n = (uint64_t)gemm->n, count = (uint64_t)gemm->m * n;
    if (gemm->samples == 0 || gemm->samples >= count) {
        for (int64_t row = 0; row < gemm->m; row++)
            for (int64_t column = 0; column < gemm->n; column++)
                check_element(gemm, row, column, report);
        return;
    }
    for (int corner = 0; corner < 4; corner++)
        check_element(gemm, corner & 1 ? gemm->m - 1 : 0, corner & 2 ? gemm->n - 1 : 0, report);
    for (uint64_t i = 0; i < gemm->samples; i++) {
        const uint64_t index = random_at(gemm->seed, i) % count;
        check_element(gemm, (int64_t)(index / n), (int64_t)(index % n), report);
    }
}

bool check_gemm_result(const check_gemm *gemm, check_report *report, ck_error *err)
{
    check_report found = {0};
    check_elements(gemm, &found);
    if (report)
        *report = found;
    if (found.wrong && err) {
        err->status = CK_ERR_DEVICE;
        snprintf(err->message, sizeof err->message,
                 "%" PRIu64 " of %" PRIu64 " checked elements are wrong; the worst, d[%" PRId64
                 ", %" PRId64 "], is %.9g, and should be %.9g within %.3g",
                 found.wrong, found.checked, found.row, found.column, found.got, found.expected,
                 found.bound);
    }
    return found.wrong == 0;
}
