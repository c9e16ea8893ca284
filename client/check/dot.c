/* Dot products, and their error bounds.
 *
 * The textbook bound, k last places of the sum of magnitudes, would let a whole product go missing
 * once k is in the thousands. These bounds let independent errors add as squares, and only errors
 * that lean one way add in full. */
#include "client/check/estimate.h"

/* Hopper adds up this many fp8 products before ckd moves them to fp32. */
enum { STRETCH = 128 };
#define FP8_SUM_EPSILON 0x1p-13

typedef struct tally {
    long double sum;
    double peak; /* of the partial sums */
    double squares, magnitudes;
    double factors; /* the sum of both operands' magnitudes */
    /* Of the size of each stretch's partial sums: its square once for each product, and itself with
     * each product's sign. */
    double level_squares, level_lean;
} tally;

static double larger(double x, double y)
{
    return x > y ? x : y;
}

static void add_stretch(tally *all, const double *a, const double *b, int count)
{
    double own_sum = 0, own_peak = 0, squares = 0, magnitudes = 0, factors = 0, peak = all->peak;
    const double before = (double)all->sum;
    long double sum = 0;
    int signs = 0;
    for (int i = 0; i < count; i++) {
        const double product = a[i] * b[i];
        sum += (long double)a[i] * b[i];
        own_sum += product;
        own_peak = larger(fabs(own_sum), own_peak);
        peak = larger(fabs(before + own_sum), peak);
        squares += product * product;
        magnitudes += fabs(product);
        factors += fabs(a[i]) + fabs(b[i]);
        signs += (product > 0) - (product < 0);
    }
    const double level = own_peak + sqrt(squares);
    all->sum += sum;
    all->peak = peak;
    all->squares += squares;
    all->magnitudes += magnitudes;
    all->factors += factors;
    all->level_squares += level * level * count;
    all->level_lean += level * signs;
}

static double scale_at(const check_scale *scale, position at)
{
    if (!scale->values.type)
        return 1;
    return estimate_load(&scale->values, (position){at.batch, at.row / scale->block_rows,
                                                    at.column / scale->block_columns});
}

/* `count` elements from `at`, down a column or along a row. */
static void load_stretch(double *to, const check_matrix *matrix, const check_scale *scale,
                         position at, bool down, int count)
{
    const check_matrix from = *matrix;
    for (int i = 0; i < count; i++)
        to[i] =
            estimate_load(&from, (position){at.batch, at.row + down * i, at.column + !down * i});
    for (int i = 0; scale && scale->values.type && i < count; i++)
        to[i] *= scale_at(scale, (position){at.batch, at.row + down * i, at.column + !down * i});
}

/* Whether some scale has blocks other than whole rows of a, or whole columns of the weight. */
static bool has_blocks(const check_gemm *gemm, const check_scale *b)
{
    const check_scale *a = &gemm->a_scale;
    return (a->values.type &&
            (a->block_columns < gemm->k || (a->block_rows > 1 && a->block_rows < gemm->m))) ||
           (b->values.type &&
            (b->block_rows < gemm->k || (b->block_columns > 1 && b->block_columns < gemm->n)));
}

/* The relative error that a product may have before it is added. */
static double product_error(const check_gemm *gemm, const check_scale *scale)
{
    const double scaled = (gemm->a_scale.values.type != 0) + (scale->values.type != 0);
    if (gemm->a.type == CK_F32 && gemm->precision == CK_PRECISION_TF32)
        return 2 * 0x1p-10;
    if (gemm->a.type == CK_F32 || !has_blocks(gemm, scale))
        return scaled * FLT_EPSILON / 2;
    return scaled * (gemm->a.type == CK_F16 ? 0x1p-11 : 0x1p-8);
}

static double slack_of(const check_gemm *gemm, const check_scale *scale, const tally *all)
{
    const double k = (double)gemm->k, norm = sqrt(all->squares);
    /* In whatever order they are added, partial sums of random data stay below this. */
    const double partial = fmin(all->peak + 2 * norm, all->magnitudes);
    double slack = estimate_epsilon(gemm) * partial * 2 * sqrt(k);
    if (gemm->a.type == CK_F64)
        return slack + k * DBL_TRUE_MIN;
    /* Matrix units truncate, once for each 4 products at worst. */
    slack += FLT_EPSILON * partial * k / 4 + k * FLT_TRUE_MIN;
    slack += product_error(gemm, scale) * fmin(all->peak + 3 * norm, all->magnitudes);
    if (gemm->a.type == CK_F16 && has_blocks(gemm, scale)) /* scaled elements may be subnormal */
        slack += 0x1p-25 * all->factors;
    if (number_is_fp8(gemm->a.type)) /* each product is cut at the last place of its sum */
        slack += FP8_SUM_EPSILON *
                 (2 * sqrt(all->level_squares) + fabs(all->level_lean) + 4 * all->peak);
    return slack;
}

estimate estimate_dot(const check_gemm *gemm, const check_matrix *weight, const check_scale *scale,
                      position at)
{
    if (gemm->k == 0)
        return (estimate){0, 0};
    const bool whole = gemm->a.type == CK_I8 && !has_blocks(gemm, scale);
    tally all = {0};
    for (int64_t done = 0; done < gemm->k; done += STRETCH) {
        const int count = (int)(gemm->k - done < STRETCH ? gemm->k - done : STRETCH);
        double a[STRETCH], b[STRETCH];
        load_stretch(a, &gemm->a, whole ? NULL : &gemm->a_scale, (position){at.batch, at.row, done},
                     false, count);
        load_stretch(b, weight, whole ? NULL : scale, (position){at.batch, done, at.column}, true,
                     count);
        add_stretch(&all, a, b, count);
    }
    if (!whole)
        return (estimate){all.sum, slack_of(gemm, scale, &all)};
    const double value = estimate_wrap((double)all.sum) *
                         scale_at(&gemm->a_scale, (position){at.batch, at.row, 0}) *
                         scale_at(scale, (position){at.batch, 0, at.column});
    return (estimate){value, 2 * FLT_EPSILON * fabs(value)};
}
