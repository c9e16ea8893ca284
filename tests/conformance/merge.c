/* Merge and binary search, whose operands are in order already. */
#include "proto/number.h"
#include "tests/conformance/order_case.h"

#include <math.h>

#define MERGE(along, ...) ORDER_OP(MERGE, merge, .axis = along, .order = {__VA_ARGS__})
#define SEARCH(is_right, ...) ORDER_OP(SEARCH, search, .right = is_right, .order = {__VA_ARGS__})
#define RISING(type, ...)                                                                          \
    {                                                                                              \
        type, SHAPE(__VA_ARGS__), .values = by_thirds                                              \
    }

FORMULA(by_thirds, floor((double)(column + row) / 3) - 60)
FORMULA(by_sevenths, floor((double)column * 5 / 7) - 90)
FORMULA(falling, 50 - (column >> 1))
FORMULA(far_above, 100000 + column)
FORMULA(down_columns, row >> 1)

/* The guard bytes and the results' poison are -1, and the keys are not negative. */
static void judge_from_operands(const op_outcome *outcome)
{
    for (size_t i = 0; i < outcome->got[0].count; i++) {
        const double got = number_load(outcome->got[0].data, outcome->got[0].type, i);
        if (!(got >= 0 && got <= outcome->is->operands[1].high)) {
            suite_wrong("element %zu is %g", i, got);
            return;
        }
    }
}

void test_order_merge(void)
{
    const op_case cases[] = {
        {"ties and NaNs",
         MERGE(0, 0),
         {{CK_F32, SHAPE(3), VALUES(0.0, 2, -NAN)},
          {CK_F32, SHAPE(4), VALUES(-1, -0.0, 2, NAN)},
          {CK_I32, SHAPE(3), VALUES(0, 1, 2)},
          {CK_I32, SHAPE(4), VALUES(3, 4, 5, 6)}},
         {{0}, {VALUES(3, 0, 4, 1, 5, 2, 6)}}},
        {"a is empty", MERGE(0, 0), {RISING(CK_I32, 0), RISING(CK_I32, 3000)}},
        {"b is empty",
         MERGE(1, 0),
         {RISING(CK_I32, 2, 9), RISING(CK_I32, 2, 0), KEYS(CK_U8, 2, 9), KEYS(CK_U8, 2, 0)}},
        {"apart", MERGE(0, 0), {{CK_I32, SHAPE(3000), .values = far_above}, RISING(CK_I32, 4000)}},
        {"descending",
         MERGE(-1, 1),
         {{CK_F16, SHAPE(3, 200), .values = falling},
          {CK_F16, SHAPE(3, 77), ODD, .values = falling},
          KEYS(CK_F64, 3, 200),
          KEYS(CK_F64, 3, 77)},
         {{.spacing = SPARSE}, {.place = IN_SHARED}}},
        {"first axis",
         MERGE(0, 0),
         {{CK_U8, SHAPE(30, 4), .values = down_columns},
          {CK_U8, SHAPE(11, 4), .place = IN_SHARED, .values = down_columns}}},
        {"out of order",
         MERGE(0, 0),
         {{CK_I32, SHAPE(9000), .high = 999}, {CK_I32, SHAPE(7001), .high = 999}},
         .judge = judge_from_operands},
        {"millions",
         MERGE(0, 0),
         {RISING(CK_I64, 3000000), {CK_I64, SHAPE(2000001), .values = by_sevenths}},
         .from = SCALE_LARGE},
    };
    order_cases_run(cases, CK_COUNTOF(cases));

    enum { TILE = 2816 };
    for (int64_t i = 0; i < 6; i++) {
        const ck_type type = i < 3 ? CK_F32 : CK_I64;
        const int64_t length = (1 + i / 3) * TILE + i % 3 - 1 - 1000;
        order_case_run((op_case){"around a tile",
                                 MERGE(1, 0),
                                 {RISING(type, 2, length),
                                  {type, SHAPE(2, 1000), .values = by_sevenths},
                                  KEYS(CK_U16, 2, length),
                                  KEYS(CK_U16, 2, 1000)},
                                 .from = order_scale_of(type)});
    }
}

void test_order_search(void)
{
    const op_tensor sorted = {CK_F32, SHAPE(6), VALUES(-INFINITY, -0.0, 0.0, 2, NAN, -NAN)},
                    sought = {CK_F32, SHAPE(5), VALUES(0.0, -NAN, INFINITY, -INFINITY, 1)};
    const op_case cases[] = {
        {"left", SEARCH(0, 0), {sorted, sought}, {{VALUES(1, 4, 4, 0, 3)}}},
        {"right", SEARCH(1, 0), {sorted, sought}, {{VALUES(3, 6, 4, 1, 3)}}},
        {"a scalar", SEARCH(0, 0), {sorted, {CK_F32, VALUES(2)}}, {{VALUES(3)}}},
        {"no keys", SEARCH(1, 0), {{CK_F32, SHAPE(0)}, sought}, {{VALUES(0, 0, 0, 0, 0)}}},
        {"nothing sought", SEARCH(0, 0), {sorted, {CK_F32, SHAPE(3, 0)}}},
        {"a row each",
         {CK_OP_SEARCH, CK_I32},
         {RISING(CK_I16, 2, 3, 500), {CK_I16, SHAPE(2, 3, 257), ODD, .low = -70, .high = 120}},
         {{.spacing = REVERSED}}},
        {"descending",
         SEARCH(1, 1),
         {{CK_BF16, SHAPE(255), SPARSE, .place = IN_SHARED, .values = falling},
          {CK_BF16, SHAPE(4, 64), .place = IN_SHARED, .low = -90, .high = 60}}},
        {"out of order", SEARCH(0, 0), {KEYS(CK_F32, 1000), KEYS(CK_F32, 255)}},
    };
    order_cases_run(cases, CK_COUNTOF(cases));
    for (const ck_type *type = order_key_types; *type; type++)
        order_case_run((op_case){"every type",
                                 SEARCH(*type % 2, 0),
                                 {RISING(*type, 400), KEYS(*type, 513)},
                                 .from = order_scale_of(*type)});
}
