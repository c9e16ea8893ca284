#include "tests/bench/worker/judge.h"

#include "client/check/check.h"
#include "client/check/random.h"

#include <inttypes.h>
#include <sys/param.h>

/* Long sums get fewer samples, since each walks through a column of b. */
enum { MOST_SAMPLES = 48, FEWEST_SAMPLES = 3, PRODUCTS_PER_ROW = 1 << 16 };

/* The element as a product of its own, so that the report gives its exact value. */
static check_gemm element_of(const problem *job, const inputs *from, int64_t row, int64_t column,
                             const char *d_row)
{
    const ck_type b_type = b_type_of(job), d_type = d_type_of(job);
    const char *b = from->b + matrix_bytes(b_type, column, job->b_transposed ? job->k : 1);
    check_gemm gemm = {
        .m = 1,
        .n = 1,
        .k = job->k,
        .a = {from->a + matrix_bytes(job->type, row, job->k), job->type, 0, 1},
        .b = {b, b_type, job->b_transposed ? 1 : job->n, 0},
        .d = {d_row + matrix_bytes(d_type, 1, column), d_type},
        .alpha = 1,
        .precision = job->precision,
    };
    if (job->scaling == PER_TENSOR) {
        gemm.a_scale = (check_scale){{from->a_scale, CK_F32}, 1, job->k};
        gemm.b_scale = (check_scale){{from->b_scale, CK_F32}, job->k, 1};
    } else if (job->scaling == PER_GROUP) {
        const char *scales = from->b_scale + matrix_bytes(CK_F16, 1, column);
        gemm.b_scale = (check_scale){{scales, CK_F16, job->n}, GROUP_LENGTH, 1};
    }
    return gemm;
}

ck_status judge_row(const problem *job, const inputs *from, int64_t row, const void *d_row,
                    uint64_t seed, deviation *sums, ck_error *err)
{
    const int64_t count = MAX(MIN(PRODUCTS_PER_ROW / job->k, MOST_SAMPLES), FEWEST_SAMPLES);
    for (int64_t i = 0; i < count; i++) {
        const int64_t column =
            i < 2 ? i * (job->n - 1) : (int64_t)(random_at(seed, (uint64_t)i) % (uint64_t)job->n);
        const check_gemm gemm = element_of(job, from, row, column, d_row);
        check_report found;
        if (!check_gemm_result(&gemm, &found, NULL))
            return ck_fail(err, CK_ERR_DEVICE,
                           "wrong result: d[%" PRId64 ", %" PRId64
                           "] is %.9g, and should be %.9g within %.3g",
                           row, column, found.got, found.expected, found.bound);
        sums->errors += (found.got - found.expected) * (found.got - found.expected);
        sums->values += found.expected * found.expected;
    }
    return CK_OK;
}
