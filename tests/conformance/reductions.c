/* Reductions over axes and segments, and histograms. */
#include "proto/number.h"
#include "tests/conformance/scan_cases.h"

static void reduce_list(int64_t length, const char *name)
{
    op_case_run(
        &(op_case){name, REDUCE(CK_FOLD_SUM, 1), {{CK_F32, SHAPE(length), .fill = fill_small}}});
    if (length > 0)
        op_case_run(&(op_case){name, REDUCE(CK_FOLD_ARG_MAX, 1), {{CK_F32, SHAPE(length)}}});
}

static void reduce_known(void)
{
    const op_case cases[] = {
        {"rows",
         REDUCE(CK_FOLD_SUM, 2, 1),
         {{CK_F32, SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6)}},
         {{VALUES(6, 15)}}},
        {"no axes", REDUCE(CK_FOLD_SUM, 0), {{CK_F32, SHAPE(2), VALUES(1, 2)}}, {{VALUES(1, 2)}}},
        {"a scalar", REDUCE(CK_FOLD_SUM, -1), {{CK_F32, VALUES(7)}}, {{VALUES(7)}}},
        {"empty columns", REDUCE(CK_FOLD_SUM, 1), {{CK_F32, SHAPE(0, 2)}}, {{VALUES(0, 0)}}},
        {"first of equals, and first NaN",
         REDUCE(CK_FOLD_ARG_MAX, 2),
         {{CK_F32, SHAPE(4, 3),
           VALUES(1, 5, 5, -0.0, 0, -1, INFINITY, -NAN, NAN, -INFINITY, -INFINITY, -INFINITY)}},
         {{VALUES(1, 0, 1, 0)}}},
        {"row-major index",
         REDUCE(CK_FOLD_ARG_MAX, 3),
         {{CK_F32, SHAPE(2, 3), .spacing = REVERSED, VALUES(0, 0, 9, 9, 0, 0)}},
         {{VALUES(2)}}},
        {"wide accumulator",
         REDUCE(CK_FOLD_SUM, 1),
         {{CK_U8, SHAPE(260), .values = ones}},
         {{VALUES(260)}},
         NORMAL},
        {"bf16 adds in f32",
         REDUCE(CK_FOLD_SUM, 1),
         {{CK_BF16, SHAPE(2048), .values = ones}},
         {{VALUES(2048)}},
         NORMAL},
        {"wraps",
         typed(CK_I8, REDUCE(CK_FOLD_SUM, 1)),
         {{CK_I8, SHAPE(2), VALUES(100, 100)}},
         {{VALUES(-56)}},
         NORMAL},
        {"NaN wins",
         REDUCE(CK_FOLD_MIN, 2),
         {{CK_F16, SHAPE(2, 3), VALUES(1, NAN, 0, 3, 2, 4)}},
         {{VALUES(NAN, 2)}},
         NORMAL},
        {"min of nothing", REDUCE(CK_FOLD_MIN, 1), {{CK_I16, SHAPE(0)}}, {{VALUES(32767)}}, NORMAL},
        {"mean of integers",
         typed(CK_I32, REDUCE(CK_FOLD_MEAN, 1)),
         {{CK_I32, SHAPE(2), VALUES(-3, -4)}},
         {{VALUES(-3)}},
         NORMAL},
        {"product",
         REDUCE(CK_FOLD_PRODUCT, 1),
         {{CK_I32, SHAPE(3), VALUES(65536, -65536, 3)}},
         {{VALUES(-0x3p32)}},
         NORMAL},
    };
    op_cases_run(cases, CK_COUNTOF(cases));
}

void test_prim_reduce(void)
{
    reduce_known();
    around_boundaries(reduce_list);
    const op_case shared[] = {
        {"long rows", REDUCE(CK_FOLD_SUM, 2), {{CK_F32, SHAPE(2, 50001), .fill = fill_small}}},
        {"long columns", REDUCE(CK_FOLD_SUM, 1), {{CK_F32, SHAPE(3001, 35), .fill = fill_small}}},
        {"many ties", REDUCE(CK_FOLD_ARG_MAX, 2), {{CK_F32, SHAPE(2, 50001), .fill = fill_runs}}},
        {"repeated row",
         REDUCE(CK_FOLD_SUM, 3),
         {{CK_F32, SHAPE(9, 40), STRIDES(0, 1), .fill = fill_small}}},
    };
    op_cases_run(shared, CK_COUNTOF(shared));
    for (int i = 0; i < (suite.scale == SCALE_SMALL ? 12 : 200); i++) {
        const op_tensor x = drawn_tensor(CK_F32);
        const ck_op op =
            REDUCE(i % 2 ? CK_FOLD_SUM : CK_FOLD_ARG_MAX, drawn_below(1 << x.rank), i % 3 == 0);
        op_case_run(&(op_case){"drawn", op, {x}, {drawn_layout()}});
    }
    static const ck_fold folds[] = {CK_FOLD_SUM, CK_FOLD_MIN, CK_FOLD_MAX, CK_FOLD_MEAN,
                                    CK_FOLD_ARG_MIN};
    for (size_t i = 0; i < CK_COUNTOF(scan_types); i++) {
        const ck_fold fold = folds[(i + (size_t)drawn_below(2)) % CK_COUNTOF(folds)];
        op_case_run(&(op_case){"each type",
                               REDUCE(fold, 2),
                               {{scan_types[i], SHAPE(3, 777), .fill = fill_small}},
                               .ulps = 1,
                               NORMAL});
    }
}

void test_prim_reduce_batches(void)
{
    op_case pooling[5], vocabulary[3];
    for (size_t i = 0; i < CK_COUNTOF(pooling); i++)
        pooling[i] = (op_case){"mean pooling",
                               REDUCE(CK_FOLD_MEAN, 1),
                               {{CK_F16, SHAPE(drawn_below(300), 48), .fill = fill_small}},
                               .ulps = 1,
                               NORMAL};
    for (size_t i = 0; i < CK_COUNTOF(vocabulary); i++)
        vocabulary[i] = (op_case){"arg-max",
                                  REDUCE(CK_FOLD_ARG_MAX, 2),
                                  {{CK_F32, SHAPE((int64_t)i, 30000 + (int64_t)i)}}};
    op_cases_run_together(pooling, CK_COUNTOF(pooling));
    op_cases_run_together(vocabulary, CK_COUNTOF(vocabulary));
}

static void fill_rising(const op_array *array)
{
    for (size_t i = 1; i < array->count; i++)
        number_store(array->data, array->type, i,
                     number_load(array->data, array->type, i - 1) + (double)drawn_below(60));
}

void test_prim_segments(void)
{
    const op_tensor x = {CK_F32, SHAPE(5), VALUES(1, 2, 4, 16, 8)};
    const op_case cases[] = {
        {"sums",
         SEGMENTED(CK_FOLD_SUM),
         {x, {CK_I32, SHAPE(4), VALUES(0, 2, 2, 5)}},
         {{VALUES(3, 0, 28)}}},
        {"indices",
         SEGMENTED(CK_FOLD_ARG_MAX),
         {x, {CK_I32, SHAPE(4), VALUES(0, 2, 2, 5)}},
         {{VALUES(1, -1, 1)}}},
        {"wild offsets",
         SEGMENTED(CK_FOLD_SUM),
         {x, {CK_I32, SHAPE(6), VALUES(-9, 3, 1, 4, 2e9, 0)}},
         {{VALUES(7, 0, 16, 8, 0)}}},
        {"wild i64 offsets",
         SEGMENTED(CK_FOLD_MEAN),
         {x, {CK_I64, SHAPE(4), VALUES(-9e18, 2, 9e18, 1)}},
         {{VALUES(1.5, 28.0F / 3, NAN)}},
         .ulps = 1,
         NORMAL},
        {"no segments", SEGMENTED(CK_FOLD_SUM), {x, {CK_I32, SHAPE(1)}}},
        {"no rows",
         SEGMENTED(CK_FOLD_SUM),
         {{CK_F32, SHAPE(0, 3)}, {CK_I32, SHAPE(3), VALUES(0, 1, 2)}}},
        {"many",
         SEGMENTED(CK_FOLD_SUM),
         {{CK_F32, SHAPE(9000), .fill = fill_small}, {CK_I32, SHAPE(301), .fill = fill_rising}}},
        {"long",
         SEGMENTED(CK_FOLD_SUM),
         {{CK_F32, SHAPE(70000), .fill = fill_small}, {CK_I32, SHAPE(3), VALUES(1, 7, 69999)}}},
        {"bags",
         SEGMENTED(CK_FOLD_SUM),
         {{CK_F32, SHAPE(300, 40), .fill = fill_small},
          {CK_I32, SHAPE(9), .spacing = SPARSE, .fill = fill_rising}}},
        {"odd bags",
         SEGMENTED(CK_FOLD_SUM),
         {{CK_F32, SHAPE(90, 3, 5), .spacing = ODD, .fill = fill_small},
          {CK_I32, SHAPE(4), .fill = fill_rising}},
         {{.spacing = REVERSED}}},
    };
    op_cases_run(cases, CK_COUNTOF(cases));
}

static void count_list(int64_t length, const char *name)
{
    op_case_run(&(op_case){name, HISTOGRAM(37, -0.9, 0.8), {{CK_F32, SHAPE(length)}}});
}

/* Each edge of bins that are a tenth wide, and its neighbours in f32. */
static double near_tenths(int64_t row, int64_t column)
{
    const float edge = (float)((double)column * 0.1);
    return row == 1 ? edge : nextafterf(edge, row ? INFINITY : -INFINITY);
}

void test_prim_histogram(void)
{
    const op_tensor x = {CK_F32, SHAPE(9), VALUES(-0.0, 0.5, 1, 3, 3.5, -1, NAN, INFINITY, 2.5)};
    const op_case cases[] = {
        {"edges and strays", HISTOGRAM(3, 0, 3), {x}, {{VALUES(2, 1, 2)}}},
        {"given edges",
         HISTOGRAM(0),
         {x, {CK_F64, SHAPE(4), VALUES(-1, 0.5, 0.5, 3)}},
         {{VALUES(2, 0, 4)}}},
        {"edges in disorder", HISTOGRAM(0), {x, {CK_F16, SHAPE(5), VALUES(-1, 9, NAN, -5, 4)}}},
        {"beside each edge",
         HISTOGRAM(100, 0, 10),
         {{CK_F32, SHAPE(3, 102), .values = near_tenths}}},
        {"far from zero",
         HISTOGRAM(10, 1e7, 1e7 + 7),
         {{CK_F32, SHAPE(99), .low = 1e7 - 2, .high = 1e7 + 9}}},
        {"several blocks",
         typed(CK_U32, HISTOGRAM(16, -1, 1)),
         {{CK_F32, SHAPE(70, 1001), .spacing = REVERSED}},
         {{.spacing = SPARSE}}},
        {"gaps", HISTOGRAM(16, -1, 1), {{CK_F32, SHAPE(7, 11), .spacing = ODD}}},
        {"too many bins for LDS", HISTOGRAM(8193, -1, 1), {{CK_F32, SHAPE(9000)}}},
        {"bytes", HISTOGRAM(256, 0, 256), {{CK_U8, SHAPE(140001), .low = 0, .high = 256}}, NORMAL},
        {"bytes in many bins",
         HISTOGRAM(9000, -128, 127),
         {{CK_I8, SHAPE(999), .low = -128, .high = 128}},
         NORMAL},
        {"whole bins",
         HISTOGRAM(8, -16, 16),
         {{CK_I32, SHAPE(999), .low = -20, .high = 20}},
         NORMAL},
        {"bins of 49",
         HISTOGRAM(7, 0, 343),
         {{CK_I32, SHAPE(9999), .low = -2, .high = 346}},
         NORMAL},
        {"huge u64",
         HISTOGRAM(8, -4, 4),
         {{CK_U64, SHAPE(2), VALUES(0x1p64, 3)}},
         {{VALUES(0, 0, 0, 0, 0, 0, 0, 1)}},
         NORMAL},
    };
    op_cases_run(cases, CK_COUNTOF(cases));
    around_boundaries(count_list);
    for (size_t i = 0; i < CK_COUNTOF(scan_types); i++)
        op_case_run(&(op_case){"each type",
                               HISTOGRAM(6, -1.5, 3),
                               {{scan_types[i], SHAPE(777), .fill = fill_small}},
                               NORMAL});
}
