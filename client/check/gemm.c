/* Compares a result's elements with their estimates. */
#include "client/check/estimate.h"
#include "client/check/random.h"
#include "proto/spread.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct format {
    int digits; /* 0 for an integer */
    double least_normal, least, most;
    bool saturates;
} format;

static const format formats[] = {
    [CK_F16] = {11, 0x1p-14, -65504, 65504},
    [CK_BF16] = {8, FLT_MIN, -0x1.fep127, 0x1.fep127},
    [CK_F32] = {FLT_MANT_DIG, FLT_MIN, -FLT_MAX, FLT_MAX},
    [CK_F64] = {DBL_MANT_DIG, DBL_MIN, -DBL_MAX, DBL_MAX},
    [CK_E4M3] = {4, 0x1p-6, -448, 448, true},
    [CK_E5M2] = {3, 0x1p-14, -57344, 57344, true},
    [CK_E4M3_FNUZ] = {4, 0x1p-7, -240, 240, true},
    [CK_E5M2_FNUZ] = {3, 0x1p-15, -57344, 57344, true},
    [CK_I8] = {0, 0, INT8_MIN, INT8_MAX, true},
    [CK_I32] = {0, 0, INT32_MIN, INT32_MAX},
};

/* Half a last place at this magnitude. */
static double rounding_error(const format *of, double magnitude)
{
    if (!of->digits)
        return 0.5;
    return ldexp(1, ilogb(fmin(fmax(magnitude, of->least_normal), of->most)) - of->digits);
}

/* Moves an estimate to what the format would store for it, but for rounding. */
static estimate confined(estimate want, const format *to)
{
    if (!isfinite(want.value))
        want.slack = 0;
    if (!to->digits && isnan(want.value))
        want.value = 0;
    if (to->saturates && (want.value < to->least || want.value > to->most)) {
        const double limit = want.value < 0 ? to->least : to->most;
        want = (estimate){limit, fmax(0, want.slack - (double)fabsl(want.value - limit))};
    }
    return want;
}

static check_report check_element(const check_gemm *gemm, position at)
{
    const format *to = &formats[gemm->d.type];
    const estimate want = confined(estimate_element(gemm, at), to);
    const double got = estimate_load(&gemm->d, at);
    const long double largest = fabsl(want.value) + want.slack;
    const double bound = want.slack + rounding_error(to, (double)largest);
    const bool may_overflow =
        !to->saturates && largest >= (long double)to->most + rounding_error(to, to->most);

    double ratio = (double)(fabsl(got - want.value) / bound);
    if (got == want.value || (isinf(got) && got * want.value > 0 && may_overflow) ||
        (isnan(got) && isnan(want.value) && gemm->expects_nan))
        ratio = 0;
    else if (isnan(ratio))
        ratio = INFINITY;

    return (check_report){1,   ratio > 1,          ratio, at.row,  at.column,
                          got, (double)want.value, bound, at.batch};
}

static void merge(check_report *into, check_report more)
{
    const uint64_t checked = into->checked + more.checked, wrong = into->wrong + more.wrong;
    if (into->checked == 0 || more.ratio > into->ratio)
        *into = more;
    into->checked = checked;
    into->wrong = wrong;
}

enum { CORNERS = 4 };

typedef struct survey {
    const check_gemm *gemm;
    int64_t batches;
    uint64_t elements;
    bool sampled;
    check_report reports[SPREAD_MAX_SHARES];
} survey;

static position position_of(const survey *it, uint64_t turn)
{
    const int64_t m = it->gemm->m, n = it->gemm->n;
    if (it->sampled && turn < CORNERS)
        return (position){turn & 1 ? it->batches - 1 : 0, turn & 1 ? m - 1 : 0,
                          turn & 2 ? n - 1 : 0};
    const int64_t index =
        (int64_t)(it->sampled ? random_at(it->gemm->seed, turn) % it->elements : turn);
    return (position){index / n / m, index / n % m, index % n};
}

static void check_share(void *context, share part)
{
    survey *it = context;
    check_report found = {0};
    for (uint64_t turn = part.first; turn < part.end; turn++)
        merge(&found, check_element(it->gemm, position_of(it, turn)));
    it->reports[part.number] = found;
}

bool check_gemm_result(const check_gemm *gemm, check_report *report, ck_error *err)
{
    survey it = {gemm, gemm->batches ? gemm->batches : 1};
    it.elements = (uint64_t)(it.batches * gemm->m * gemm->n);
    it.sampled = gemm->samples > 0 && gemm->samples < it.elements;
    spread_loop(check_share, &it, it.sampled ? CORNERS + gemm->samples : it.elements,
                (uint64_t)gemm->k + 16);

    check_report found = {0};
    for (unsigned i = 0; i < SPREAD_MAX_SHARES; i++)
        merge(&found, it.reports[i]);
    if (report)
        *report = found;
    if (found.wrong && err) {
        char batch[32] = "";
        if (gemm->batches > 1)
            snprintf(batch, sizeof batch, "%" PRId64 ", ", found.batch);
        const int digits = gemm->d.type == CK_F64 ? 17 : 10;
        err->status = CK_ERR_DEVICE;
        snprintf(err->message, sizeof err->message,
                 "%" PRIu64 " of %" PRIu64 " checked elements are wrong; the worst, d[%s%" PRId64
                 ", %" PRId64 "], is %.*g, and should be %.*g within %.3g",
                 found.wrong, found.checked, batch, found.row, found.column, digits, found.got,
                 digits, found.expected, found.bound);
    }
    return found.wrong == 0;
}
