/* Attention. Most rows are compared with the cpu backend, which tests/python compares with NumPy.
 */
#include "proto/number.h"
#include "tests/conformance/op_case.h"

#include <float.h>

/* An attention in few words. What is 0 is as usual: one sequence, as many heads of k as of q, and
 * values as wide as the keys. */
typedef struct sketch {
    const char *name;
    ck_type type;
    int64_t heads, queries, keys, dim;
    int64_t batch, kv_heads, value_dim;
    ck_causal causal;
    int64_t window;
    double scale;
    op_tensor q, k, v, result; /* but for their types and shapes */
    op_tensor mask, q_extents, kv_extents;
    bool packed, shares_keys;
    bool fused; /* q, k and v lie as in rows of [3, heads, dim], and the result as [heads, dim] */
    scale from;
} sketch;

#define TOP_LEFT .causal = CK_CAUSAL_TOP_LEFT
#define BOTTOM_RIGHT .causal = CK_CAUSAL_BOTTOM_RIGHT
#define LIST(type, ...)                                                                            \
    {                                                                                              \
        (type), SHAPE(sizeof((double[]){__VA_ARGS__}) / sizeof(double)), VALUES(__VA_ARGS__)       \
    }

static op_tensor headed(const sketch *is, op_tensor made, int64_t batch, int64_t heads,
                        int64_t length, int64_t dim, int64_t fused)
{
    made.type = is->type;
    made.rank = 4;
    memcpy(made.shape, (int64_t[]){batch, heads, length, dim}, 4 * sizeof(int64_t));
    if (is->fused) {
        const int64_t row = fused * heads * dim;
        made.spacing = STRIDED;
        memcpy(made.strides, (int64_t[]){length * row, dim, row, 1}, 4 * sizeof(int64_t));
    }
    return made;
}

static op_case case_of(const sketch *is)
{
    const int64_t batch = is->batch ? is->batch : 1, kv_batch = is->shares_keys ? 1 : batch;
    const int64_t kv_heads = is->kv_heads ? is->kv_heads : is->heads;
    const int64_t value_dim = is->value_dim ? is->value_dim : is->dim;
    op_case made = {is->name,
                    ck_op_of(CK_OP_ATTENTION),
                    {headed(is, is->q, batch, is->heads, is->queries, is->dim, 3),
                     headed(is, is->k, kv_batch, kv_heads, is->keys, is->dim, 3),
                     headed(is, is->v, kv_batch, kv_heads, is->keys, value_dim, 3), is->mask},
                    {headed(is, is->result, batch, is->heads, is->queries, value_dim, 1)},
                    .from = is->from,
                    .ulps = 2,
                    /* Weights are rounded to the type, and values are at most 1. */
                    .absolute = is->type == CK_F32   ? 2e-5
                                : is->type == CK_F16 ? 5e-4
                                                     : 4e-3};
    op_tensor *q = &made.operands[CK_ATTENTION_Q];
    if (!q->values && q->high == 0) /* so that a few keys decide each row, and an error shows */
        q->low = -8, q->high = 8;
    made.op.with.attention.causal = is->causal;
    made.op.with.attention.window = is->window;
    if (is->scale != 0)
        made.op.with.attention.scale = is->scale;
    made.operands[is->packed ? CK_ATTENTION_Q_OFFSETS : CK_ATTENTION_Q_LENGTHS] = is->q_extents;
    made.operands[is->packed ? CK_ATTENTION_KV_OFFSETS : CK_ATTENTION_KV_LENGTHS] = is->kv_extents;
    return made;
}

static void run_all(const sketch *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const op_case made = case_of(&rows[i]);
        op_case_run(&made);
    }
}

FORMULA(zeros, 0)
FORMULA(counting, row + 1)
FORMULA(thirteen_then_nan, row < 13 ? (double)row + 1 : NAN)
FORMULA(nan_from_150, row < 150 ? formula_noise(row, column) : NAN)
FORMULA(nan_from_100, row < 100 ? formula_noise(row, column) : NAN)
FORMULA(nan_from_20_to_40, row >= 20 && row < 40 ? NAN : formula_noise(row, column))
FORMULA(first_four_rows, row < 4)
FORMULA(four_rows_then_minus_infinity, row < 4 ? 0 : -INFINITY)
FORMULA(four_rows_then_lowest, row < 4 ? 0 : -FLT_MAX)
FORMULA(four_means_then_zeros, row < 4 ? 4.5 : 0)
FORMULA(all_means, 4.5)
FORMULA(huge, 28672) /* whose products sum exactly, in any order */
FORMULA(minus_huge, -28672)
FORMULA(long_means, 65.5)
FORMULA(bottom_right_means, row ? 3 : 2.5)
FORMULA(top_left_means, row ? 1.5 : 1)
FORMULA(sevens, 7)
FORMULA(means_of_two, row ? (double)row + 0.5 : 1)
FORMULA(padding, column < 37 + 41 * (row % 3))
FORMULA(padding_bias, column < 37 + 41 * (row % 3) ? 0 : -10000)
/* By sequence: padded on the right, all through, and on both sides. */
FORMULA(lowest_padding, (row == 0 ? column < 37 : row == 2 && column / 50 == 3) ? 0 : -FLT_MAX)
FORMULA(late_keys, column >= 140 && column % 7)
FORMULA(ones, 1)
FORMULA(rising, (double)(row % 512) / 128)

void test_attention_answers(void)
{
#define MEANS(want) .q.values = zeros, .v.values = counting, .result.values = (want)
    const sketch rows[] = {
        {"fully masked rows", 0, 1, 8, 8, 64, MEANS(four_means_then_zeros),
         .mask = {CK_BOOL, SHAPE(8, 8), .values = first_four_rows}},
        {"rows of minus infinity", 0, 1, 8, 8, 64, MEANS(four_means_then_zeros),
         .mask = {CK_F16, SHAPE(8, 8), .values = four_rows_then_minus_infinity},
         .from = SCALE_NORMAL},
        {"rows of the lowest float", 0, 1, 8, 8, 64, MEANS(all_means),
         .mask = {CK_F32, SHAPE(8, 8), .values = four_rows_then_lowest}},
        {"huge scores", 0, 1, 8, 8, 64, .q.values = huge, .k.values = huge, .v.values = counting,
         .result.values = all_means},
        {"hugely negative scores, over several steps", 0, 1, 200, 130, 64, .q.values = huge,
         .k.values = minus_huge, .v.values = counting, .result.values = long_means},
        {"bottom right", 0, 1, 2, 5, 64, BOTTOM_RIGHT, MEANS(bottom_right_means)},
        {"top left", 0, 1, 2, 5, 64, TOP_LEFT, MEANS(top_left_means)},
        {"a window of two", 0, 1, 9, 9, 64, TOP_LEFT, .window = 2, MEANS(means_of_two)},
        {"NaN past the end", 0, 1, 3, 32, 64, .q.values = zeros, .k.values = thirteen_then_nan,
         .v.values = thirteen_then_nan, .result.values = sevens, .kv_extents = LIST(CK_I32, 13)},
        {"no keys", 0, 2, 3, 0, 64, .result.values = zeros},
        {"a length of 0", 0, 1, 3, 9, 64, .v.values = formula_nan, .result.values = zeros,
         .kv_extents = LIST(CK_I64, 0)},
    };
    const ck_type types[] = {CK_F16, CK_F32, CK_BF16};
    for (size_t type = 0; type < (suite.scale == SCALE_SMALL ? 2 : 3); type++)
        for (size_t i = 0; i < CK_COUNTOF(rows); i++) {
            sketch typed = rows[i];
            typed.type = types[type];
            run_all(&typed, 1);
        }
}

void test_attention_shapes(void)
{
    const sketch rows[] = {
        {"one of everything", CK_F32, 1, 1, 1, 1},
        {"no queries", CK_F16, 2, 0, 5, 64},
        {"no dim", CK_F16, 1, 3, 5, 0, .value_dim = 8},
        {"few rows", CK_F16, 2, 19, 150, 64},
        {"many rows", CK_F16, 3, 70, 75, 64, .fused = true},
        {"a dim that is padded", CK_F16, 2, 70, 33, 40, .value_dim = 56},
        {"grouped heads", CK_BF16, 6, 23, 70, 128, .batch = 2, .kv_heads = 2, BOTTOM_RIGHT},
        {"keys that a batch shares", CK_F16, 2, 5, 20, 64, .batch = 3, .shares_keys = true},
        {"more queries than keys", CK_F16, 2, 90, 20, 64, BOTTOM_RIGHT},
        {"a window", CK_F16, 2, 90, 170, 64, BOTTOM_RIGHT, .window = 33},
        {"a window past the keys", CK_F32, 1, 90, 30, 16, TOP_LEFT, .window = 9},
        {"a negative scale", CK_F16, 1, 130, 130, 64, .scale = -0.1},
        {"wide heads", CK_F32, 1, 9, 70, 256, TOP_LEFT},
        {"decode", CK_BF16, 4, 1, 1100, 128, .kv_heads = 1},
        {"decode in f32", CK_F32, 3, 1, 700, 24, .kv_heads = 1},
        {"odd strides", CK_F16, 2, 33, 70, 21, .q.spacing = ODD, .k.spacing = SPARSE,
         .v.spacing = REVERSED, .result.spacing = SPARSE},
        {"misaligned", CK_BF16, 1, 9, 20, 128, .k.shift = 1, .result.shift = 3},
        {"in shared memory", CK_F16, 2, 20, 40, 64, .q.place = IN_SHARED, .k.place = IN_CONSTANT,
         .v.place = IN_SHARED, .result.place = IN_SHARED},
        {"long", CK_F16, 3, 200, 290, 64, .fused = true},
        {"long and causal", CK_BF16, 2, 260, 260, 128, .kv_heads = 1, TOP_LEFT},
        {"long with a window", CK_F16, 1, 300, 430, 48, BOTTOM_RIGHT, .window = 150},
        {"long with unseeing rows", CK_F16, 1, 400, 140, 64, BOTTOM_RIGHT},
        {"scores that keep rising", CK_F16, 2, 128, 500, 64, .q.values = ones, .k.values = rising},
        {"a small dim", CK_F16, 12, 50, 50, 32, .batch = 2, .fused = true, .from = SCALE_NORMAL},
        {"a dim of 256", CK_BF16, 4, 150, 200, 256, .batch = 9, TOP_LEFT, .from = SCALE_NORMAL},
        {"decode at a dim of 256", CK_F16, 8, 2, 900, 256, .kv_heads = 2, BOTTOM_RIGHT,
         .from = SCALE_NORMAL},
        {"narrower values", CK_F16, 4, 100, 99, 192, .value_dim = 128, .from = SCALE_NORMAL},
        {"a batch of encoders", CK_F16, 12, 128, 128, 64, .batch = 16, .fused = true,
         .from = SCALE_LARGE},
        {"fills the GPU", CK_F16, 20, 1100, 1200, 128, .batch = 2, .kv_heads = 5, .fused = true,
         .from = SCALE_LARGE},
        {"fills it causally", CK_BF16, 24, 1500, 1500, 80, TOP_LEFT, .from = SCALE_LARGE},
        {"fills it with a window", CK_F16, 24, 1000, 2000, 64, BOTTOM_RIGHT, .window = 700,
         .from = SCALE_LARGE},
        {"a long decode", CK_F16, 32, 1, 8192, 128, .kv_heads = 8, .from = SCALE_LARGE},
    };
    run_all(rows, CK_COUNTOF(rows));
}

void test_attention_masks(void)
{
    const sketch rows[] = {
        {"padding", CK_F16, 3, 70, 130, 64, .batch = 3,
         .mask = {CK_BOOL, SHAPE(3, 1, 1, 130), .values = padding}},
        {"padding as a bias", CK_F16, 1, 9, 300, 64, .batch = 2,
         .mask = {CK_F32, SHAPE(2, 1, 1, 300), .spacing = SPARSE, .values = padding_bias},
         .from = SCALE_NORMAL},
        {"padding as the lowest float", CK_F16, 2, 200, 300, 64, .batch = 3,
         .mask = {CK_F32, SHAPE(3, 1, 1, 300), .values = lowest_padding}},
        {"the same, for few queries", CK_F16, 1, 9, 300, 32, .batch = 3,
         .mask = {CK_F32, SHAPE(3, 1, 1, 300), .values = lowest_padding}},
        {"the same, and causal", CK_F16, 2, 300, 300, 64, .batch = 3, TOP_LEFT,
         .mask = {CK_F32, SHAPE(3, 1, 1, 300), .values = lowest_padding}},
        {"hidden first steps", CK_F16, 1, 20, 200, 64,
         .mask = {CK_BOOL, SHAPE(200), .values = late_keys}},
        {"a bias for each head of a group", CK_BF16, 4, 1, 600, 128, .kv_heads = 1,
         .mask = {CK_BF16, SHAPE(4, 1, 600), .low = -4, .high = 4}},
        {"a bias for each score", CK_F16, 2, 70, 81, 64, .batch = 2, TOP_LEFT,
         .mask = {CK_F16, SHAPE(2, 2, 70, 81), .spacing = REVERSED, .low = -4, .high = 4}},
        {"whole rows", CK_F32, 2, 9, 70, 8,
         .mask = {CK_BOOL, SHAPE(9, 1), .place = IN_SHARED, .values = first_four_rows}},
        {"a batch of padded encoders", CK_F16, 12, 128, 128, 64, .batch = 16, .fused = true,
         .mask = {CK_F16, SHAPE(16, 1, 1, 128), .values = padding_bias}, .from = SCALE_LARGE},
    };
    run_all(rows, CK_COUNTOF(rows));
}

void test_attention_lengths(void)
{
#define GARBAGE .q.values = nan_from_100, .k.values = nan_from_150, .v.values = nan_from_150
    const sketch rows[] = {
        {"ragged", CK_F16, 1, 40, 90, 64, .batch = 4, BOTTOM_RIGHT,
         .q_extents = LIST(CK_I32, 40, 1, 0, 17), .kv_extents = LIST(CK_I64, 90, 65, 9, 3)},
        {"lengths out of range", CK_F16, 2, 3, 20, 64, .batch = 4,
         .q_extents = LIST(CK_I64, 4, -1, 0x1p40, 2),
         .kv_extents = LIST(CK_I32, INT32_MAX, 5, 21, INT32_MIN)},
        {"a ragged decode", CK_BF16, 4, 1, 600, 128, .batch = 2, .kv_heads = 1,
         .kv_extents = {CK_I32, SHAPE(2), .spacing = SPARSE, .place = IN_SHARED, VALUES(577, 3)}},
        {"garbage in a split cache", CK_F16, 1, 1, 800, 64, GARBAGE,
         .kv_extents = LIST(CK_I32, 150)},
        {"garbage past long sequences", CK_F16, 1, 260, 300, 64, GARBAGE,
         .q_extents = LIST(CK_I32, 100), .kv_extents = LIST(CK_I32, 150)},
        {"long and ragged", CK_F16, 1, 140, 200, 64, .batch = 3, BOTTOM_RIGHT,
         .q_extents = LIST(CK_I32, 140, 9, 130), .kv_extents = LIST(CK_I32, 177, 200, 0)},
        {"packed", CK_F16, 4, 120, 150, 64, .kv_heads = 2, .packed = true, BOTTOM_RIGHT,
         .q_extents = LIST(CK_I32, 2, 3, 3, 75, 107, 118),
         .kv_extents = LIST(CK_I64, 0, 30, 35, 110, 110, 150)},
        {"packed beside NaN", CK_F16, 1, 30, 60, 64, .packed = true, .v.values = nan_from_20_to_40,
         .q_extents = LIST(CK_I32, 0, 9, 9, 30), .kv_extents = LIST(CK_I32, 0, 20, 40, 60)},
        {"packed in f32", CK_F32, 2, 70, 70, 8, .packed = true,
         .q_extents = LIST(CK_I32, 0, 65, 99), .kv_extents = LIST(CK_I32, -5, 6, 70)},
        {"no packed sequence", CK_F16, 1, 5, 5, 64, .packed = true, .q_extents = LIST(CK_I32, 0),
         .kv_extents = LIST(CK_I32, 0), .result.values = zeros},
        {"ragged and fills the GPU", CK_F16, 8, 700, 900, 128, .batch = 4, BOTTOM_RIGHT,
         .q_extents = LIST(CK_I32, 700, 1, 300, 513), .kv_extents = LIST(CK_I32, 900, 777, 129, 0),
         .from = SCALE_LARGE},
    };
    run_all(rows, CK_COUNTOF(rows));
}

static void expect_averages(const op_outcome *outcome)
{
    for (size_t i = 0; i < outcome->got->count; i++)
        if (!(fabs(number_load(outcome->got->data, outcome->got->type, i)) <= 1)) {
            suite_wrong("element %zu is no average of values", i);
            return;
        }
}

/* What such offsets mean is not defined, but every row is written, from the operands alone. */
void test_attention_disorder(void)
{
    op_case made =
        case_of(&(sketch){"offsets out of order", CK_F16, 2, 100, 100, 64, .packed = true,
                          .q_extents = LIST(CK_I64, 90, 0, 1e12, -7, 50, 20),
                          .kv_extents = LIST(CK_I32, 0, 100, 0, 2e9, -2e9, 30)});
    made.judge = expect_averages;
    op_case_run(&made);
}

void test_attention_parts(void)
{
    enum { RUNS = 18 }; /* more than one launch takes */
    const size_t count = suite.scale == SCALE_SMALL ? 4 : RUNS;
    op_case encoders[RUNS], decoders[RUNS];
    double lengths[RUNS];
    for (size_t i = 0; i < count; i++) {
        const int64_t tokens = 1 + (int64_t)i * 37 % 101, room = 300 + (int64_t)i % 3 * 250;
        encoders[i] = case_of(&(sketch){"encoders", CK_F16, 2, tokens, tokens, 64, .fused = true,
                                        .mask = {CK_F16, SHAPE(1, 1, 1, tokens)}});
        lengths[i] = (double)(room - 1 - (int64_t)i * 53 % room);
        decoders[i] = case_of(&(sketch){"decoders", CK_F16, 4, 1, room, 64, .kv_heads = 1,
                                        .kv_extents = {CK_I32, SHAPE(1), .list = &lengths[i]}});
    }
    op_cases_run_together(encoders, count);
    op_cases_run_together(decoders, count);
}
