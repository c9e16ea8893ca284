/* Sort. The cpu backend, which most cases are compared with, is itself compared with NumPy. */
#include "tests/conformance/order_case.h"

#include <math.h>

#define SORT(...) ORDER_OP(SORT, sort, .axis = -1, __VA_ARGS__)
#define SORT_AXIS(along, ...) ORDER_OP(SORT, sort, .axis = along, __VA_ARGS__)
#define BOTH .results = CK_SORT_KEYS_AND_INDICES
#define INDICES .results = CK_SORT_INDICES
#define PLAIN .results = CK_SORT_KEYS

FORMULA(six_negative_nans, column % 22 == 3 ? -NAN : 200 - column)

static void judge_nans_last(const op_outcome *outcome)
{
    const float *sorted = outcome->got[0].data;
    for (int i = 0; i < 129; i++)
        if (i >= 123 ? !isnan(sorted[i]) : isnan(sorted[i]) || (i && sorted[i - 1] >= sorted[i]))
            suite_wrong("element %d is %g", i, sorted[i]);
}

/* Checks the order, and that the indices are a permutation that gives the keys. */
static void judge_high_halves(const op_outcome *outcome)
{
    const uint64_t *keys = outcome->operands[0].data, *sorted = outcome->got[0].data,
                   *indices = outcome->got[1].data;
    for (size_t i = 0, count = outcome->got[0].count; i < count; i++) {
        const bool follows =
            i == 0 || sorted[i - 1] >> 32 < sorted[i] >> 32 ||
            (sorted[i - 1] >> 32 == sorted[i] >> 32 && indices[i - 1] < indices[i]);
        if (!follows || indices[i] >= count || keys[indices[i]] != sorted[i]) {
            suite_wrong("element %zu is out of place", i);
            return;
        }
    }
}

void test_order_sort_known_answers(void)
{
    const op_tensor awkward = {CK_F32, SHAPE(8),
                               VALUES(0.0, NAN, -INFINITY, -0.0, 1, -NAN, INFINITY, 0.0)};
    const op_case cases[] = {
        {"zeros tie", SORT(INDICES), {awkward}, {{VALUES(2, 0, 3, 7, 4, 6, 1, 5)}}},
        {"descending", SORT(INDICES, .order = {1}), {awkward}, {{VALUES(6, 4, 0, 3, 7, 2, 1, 5)}}},
        {"NaN is largest",
         SORT(INDICES, .order = {1, 1}),
         {awkward},
         {{VALUES(1, 5, 6, 4, 0, 3, 7, 2)}}},
        {"negative NaNs",
         SORT(PLAIN),
         {{CK_F32, SHAPE(129), .values = six_negative_nans}},
         .judge = judge_nans_last},
        {"a sign among the bits",
         SORT(.begin_bit = 4),
         {{CK_I8, SHAPE(4), VALUES(31, 16, -1, 5)}},
         {{VALUES(-1, 5, 31, 16)}}},
        {"segments",
         SORT(BOTH),
         {{CK_I32, SHAPE(7), VALUES(9, 8, 7, 6, 5, 4, 3)},
          {0},
          {CK_I32, SHAPE(5), VALUES(-4, 2, 2, 5, 99)}},
         {{VALUES(8, 9, 5, 6, 7, 3, 4)}, {VALUES(1, 0, 4, 3, 2, 6, 5)}}},
        {"bits 32 to 63",
         SORT(BOTH, .begin_bit = 32),
         {KEYS(CK_U64, 1000000)},
         .from = SCALE_NORMAL,
         .judge = judge_high_halves},
    };
    order_cases_run(cases, CK_COUNTOF(cases));
}

void test_order_sort_types(void)
{
    static const int64_t lengths[] = {200, 600, 4200};
    for (const ck_type *type = order_key_types; *type; type++) {
        for (int i = 0; i < (suite.scale == SCALE_SMALL ? 1 : 9); i++) {
            const int turn = suite.scale == SCALE_SMALL ? (int)(type - order_key_types) % 9 : i;
            const ck_key_order order = {turn / 3 > 0, turn / 3 > 1};
            order_case_run((op_case){"every type",
                                     SORT(BOTH, .order = order),
                                     {KEYS(*type, lengths[turn % 3])},
                                     .from = order_scale_of(*type)});
        }
    }
}

/* Around the sizes of a lane's items, a wave's, a block's, and each tile of the sweeps. */
void test_order_sort_sizes(void)
{
    static const struct {
        int64_t edge, rows;
        scale from;
    } edges[] = {
        {1, 5},
        {8, 300},
        {256, 9},
        {512, 5},
        {4096, 1},
        {32, 65, SCALE_NORMAL},
        {128, 17, SCALE_NORMAL},
        {1024, 150, SCALE_NORMAL},
        {2048, 5, SCALE_NORMAL},
        {6144, 3, SCALE_NORMAL},
        {8192, 2, SCALE_NORMAL},
        {12288, 2, SCALE_NORMAL},
        {122880, 12, SCALE_LARGE}, /* a multiple of every tile */
        {122880 << 5, 1, SCALE_LARGE},
    };
    for (size_t i = 0; i < CK_COUNTOF(edges); i++) {
        for (int64_t length = edges[i].edge - 1; length <= edges[i].edge + 1; length++) {
            const int64_t rows = edges[i].rows;
            const scale rarely = edges[i].from ? edges[i].from : SCALE_NORMAL;
            const op_case cases[] = {
                {"indices", SORT(BOTH), {KEYS(CK_F32, rows, length)}, .from = edges[i].from},
                {"keys", SORT(PLAIN), {KEYS(CK_U32, rows, length)}, .from = rarely},
                {"wide pairs",
                 SORT(PLAIN),
                 {KEYS(CK_I64, rows, length), KEYS(CK_F64, rows, length)},
                 .from = rarely},
            };
            order_cases_run(cases, CK_COUNTOF(cases));
        }
    }
}

void test_order_sort_forms(void)
{
    const op_case cases[] = {
        {"no rows", SORT(BOTH), {KEYS(CK_F32, 0, 9)}},
        {"first axis", SORT_AXIS(0, BOTH), {KEYS(CK_I16, 40, 3, 5)}},
        {"middle axis", SORT_AXIS(1, PLAIN), {KEYS(CK_F16, 3, 300, 2), KEYS(CK_U8, 3, 300, 2)}},
        {"odd strides",
         SORT(BOTH, .index_type = CK_I32),
         {{CK_F32, SHAPE(3, 2, 70), ODD, .shift = 1, .fill = order_any_bits}},
         {{.spacing = SPARSE}, {.spacing = REVERSED}}},
        {"one row, repeated", SORT(INDICES), {{CK_F32, SHAPE(3, 50), STRIDES(0, 1)}}},
        {"one key, repeated", SORT(INDICES), {{CK_F32, SHAPE(2, 300), STRIDES(1, 0)}}},
        {"in place", SORT(PLAIN), {KEYS(CK_I16, 4500)}, .in_place = 1},
        {"shared memory",
         SORT(BOTH),
         {{CK_BF16, SHAPE(4100), .place = IN_SHARED, .fill = order_any_bits}},
         {{.place = IN_SHARED}, {.place = IN_SHARED}}},
        {"padded rows",
         SORT(BOTH, .end_bit = 20),
         {{CK_U32, SHAPE(2, 4101), PADDED, .fill = order_any_bits}},
         {{.spacing = PADDED}, {.spacing = PADDED}}},
        {"large tiles", SORT(INDICES, .begin_bit = 3, .end_bit = 13), {KEYS(CK_I32, 25000)}},
        {"three passes", SORT(INDICES, .begin_bit = 5, .end_bit = 26), {KEYS(CK_I32, 5000)}},
        {"a few bits",
         SORT(BOTH, .order = {1}, .begin_bit = 2, .end_bit = 5),
         {KEYS(CK_U16, 6, 700)}},
        {"three values",
         SORT(BOTH),
         {{CK_F32, SHAPE(30000), .fill = order_few_values}},
         .from = SCALE_NORMAL},
        {"narrow values",
         SORT(PLAIN),
         {KEYS(CK_F32, 30000), KEYS(CK_U8, 30000)},
         .from = SCALE_NORMAL},
        {"wide values",
         SORT(PLAIN),
         {KEYS(CK_U8, 30000), KEYS(CK_I64, 30000)},
         .from = SCALE_NORMAL},
        {"wide keys", SORT(PLAIN), {KEYS(CK_F64, 30000)}, .from = SCALE_NORMAL},
        {"wide keys", SORT(INDICES), {KEYS(CK_F64, 30000)}, .from = SCALE_NORMAL},
        {"wide keys", SORT(PLAIN), {KEYS(CK_F64, 3000001)}, .from = SCALE_LARGE},
        {"wide keys", SORT(INDICES), {KEYS(CK_F64, 3000001)}, .from = SCALE_LARGE},
        {"wide values",
         SORT(PLAIN),
         {KEYS(CK_F16, 3000001), KEYS(CK_I64, 3000001)},
         .from = SCALE_LARGE},
        {"three values",
         SORT(BOTH),
         {{CK_F32, SHAPE(5000001), .fill = order_few_values}},
         .from = SCALE_LARGE},
    };
    order_cases_run(cases, CK_COUNTOF(cases));
}

FORMULA(growing_gaps, (column * column) >> 3)

void test_order_sort_segments(void)
{
    const op_tensor many = {CK_I32, SHAPE(300), .values = growing_gaps},
                    wild = {CK_I32, SHAPE(37), .low = -100, .high = 900};
    const op_case cases[] = {
        {"no offsets", SORT(BOTH), {KEYS(CK_F32, 50), {0}, {CK_I32, SHAPE(0)}}},
        {"short rows", SORT(BOTH), {KEYS(CK_F32, 3, 200), {0}, many}},
        {"values", SORT(.order = {1}), {KEYS(CK_I8, 2, 700), KEYS(CK_F64, 2, 700), many}},
        {"out of order", SORT(BOTH, .index_type = CK_I32), {KEYS(CK_F16, 800), {0}, wild}},
        {"any bits", SORT(INDICES), {KEYS(CK_U8, 300), {0}, KEYS(CK_I32, 99)}},
        {"a long row", SORT(PLAIN), {KEYS(CK_U16, 9000), {0}, many}, .from = SCALE_NORMAL},
        {"wide offsets",
         SORT(BOTH),
         {KEYS(CK_F64, 12000),
          {0},
          {CK_I64, SHAPE(400), SPARSE, .place = IN_SHARED, .values = growing_gaps}},
         .from = SCALE_NORMAL},
        {"many",
         SORT(BOTH),
         {KEYS(CK_F32, 3000000), {0}, {CK_I64, SHAPE(5000), .values = growing_gaps}},
         .from = SCALE_LARGE},
    };
    order_cases_run(cases, CK_COUNTOF(cases));
}
