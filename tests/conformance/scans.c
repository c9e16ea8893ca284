/* Scans, differences, and the ops whose results have a count. */
#include "tests/conformance/scan_cases.h"

#include <math.h>
#include <stdlib.h>

static double counting(int64_t row, int64_t column)
{
    (void)row;
    return (double)column + 1;
}

static void scan_list(int64_t length, const char *name)
{
    const op_tensor x = {CK_F32, SHAPE(length), .fill = fill_small};
    op_case_run(&(op_case){name, SCAN(0, CK_FOLD_SUM, length % 2), {x}});
    op_case_run(&(op_case){name,
                           SCAN(0, CK_FOLD_SUM, length % 3 == 0),
                           {x, {0}, {CK_I32, SHAPE(length), .fill = fill_runs}}});
}

void test_prim_scan(void)
{
    const op_tensor x = {CK_F32, SHAPE(5), VALUES(1, 2, 4, 16, 8)};
    const op_case cases[] = {
        {"inclusive", SCAN(0), {x}, {{VALUES(1, 3, 7, 23, 31)}}},
        {"exclusive", SCAN(0, CK_FOLD_SUM, 1), {x}, {{VALUES(0, 1, 3, 7, 23)}}},
        {"in place", SCAN(-1), {{CK_F32, SHAPE(9001), .fill = fill_small}}, .in_place = 1},
        {"narrow elements", SCAN(0), {{CK_U8, SHAPE(260), .values = ones}}, {{.values = counting}}},
        {"by key",
         SCAN(0),
         {x, {0}, {CK_I32, SHAPE(5), VALUES(7, 7, 0, 7, 7)}},
         {{VALUES(1, 3, 4, 16, 24)}}},
        {"by offsets",
         typed(CK_I32, SCAN(0, CK_FOLD_SUM, 1)),
         {{CK_I32, SHAPE(5), VALUES(1, 2, 4, 16, 8)},
          {CK_I64, SHAPE(5), VALUES(3, -1, 5, 9e18, 3)}},
         {{VALUES(0, 1, 3, 0, 16)}}},
        {"rows by offsets",
         typed(CK_I32, SCAN(1)),
         {{CK_I32, SHAPE(2, 5000), .fill = fill_small},
          {CK_I32, SHAPE(4), .low = 0, .high = 5000}}},
        {"NaN stays in its row",
         SCAN(1),
         {{CK_F32, SHAPE(2, 2), VALUES(NAN, 1, 2, 3)}},
         {{VALUES(NAN, NAN, 2, 5)}}},
        {"two levels of tiles", SCAN(0), {{CK_F32, SHAPE(33 * 8192 + 5), .fill = fill_small}}},
        {"three levels",
         SCAN(0),
         {{CK_F32, SHAPE(1057 * 2048), .fill = fill_small},
          {0},
          {CK_I32, SHAPE(1057 * 2048), .fill = fill_runs}},
         NORMAL},
        {"long rows", SCAN(1), {{CK_F32, SHAPE(3, 17001), .fill = fill_small}}},
        {"long columns", SCAN(0), {{CK_F32, SHAPE(9001, 2), .fill = fill_small}}},
        {"many columns", SCAN(0), {{CK_F32, SHAPE(70, 300), .fill = fill_small}}},
        {"exclusive min",
         SCAN(0, CK_FOLD_MIN, 1),
         {{CK_I8, SHAPE(3), VALUES(5, -3, 0)}},
         {{VALUES(127, 5, -3)}},
         NORMAL},
        {"product", SCAN(0, CK_FOLD_PRODUCT), {x}, {{VALUES(1, 2, 8, 128, 1024)}}, NORMAL},
        {"f16 adds in f32",
         SCAN(0),
         {{CK_F16, SHAPE(9000), .values = ones}},
         {{.values = counting}},
         NORMAL},
    };
    op_cases_run(cases, CK_COUNTOF(cases));
    around_boundaries(scan_list);
    for (int i = 0; i < (suite.scale == SCALE_SMALL ? 8 : 100); i++) {
        const op_tensor any = drawn_tensor(CK_F32);
        const int64_t axis = drawn_below(any.rank);
        op_case_run(&(op_case){"drawn", SCAN(axis, CK_FOLD_SUM, i % 2), {any}, {drawn_layout()}});
        op_case_run(&(op_case){"drawn difference", DIFFERENCE(axis), {any}, {drawn_layout()}});
    }
    for (size_t i = 0; i < CK_COUNTOF(scan_types); i++) {
        const op_tensor list = {scan_types[i], SHAPE(9001), .fill = fill_small};
        op_case_run(&(op_case){
            "each type", SCAN(0, drawn_below(2) ? CK_FOLD_SUM : CK_FOLD_MAX, 1), {list}, NORMAL});
        op_case_run(&(op_case){"difference of each type", DIFFERENCE(0), {list}, NORMAL});
    }
}

/* The first outcome's bits are kept for the others, whose operands lie at other addresses. */
static void same_bits(const op_outcome *outcome)
{
    static uint64_t first[CK_OP_SCAN + 1];
    uint64_t hash = 1, *kept = &first[outcome->is->op.kind];
    for (size_t i = 0; i < outcome->got->count; i++)
        hash = hash * 1000003 + ((const uint32_t *)outcome->got->data)[i];
    if (*kept && hash != *kept)
        suite_wrong("its bits differ from those of an earlier run");
    *kept = hash;
    op_compare(outcome, 0, 0, outcome->got->count);
}

static double ragged(int64_t row, int64_t column)
{
    return sin((double)(row + column));
}

void test_prim_repeatable_sums(void)
{
    const int64_t length = suite.scale == SCALE_LARGE ? 9000001 : 40001;
    for (int i = 0; i < (suite.scale == SCALE_SMALL ? 2 : 5); i++) {
        const op_tensor x = {CK_F32, SHAPE(length), .shift = i, .values = ragged};
        op_case_run(
            &(op_case){"sum", REDUCE(CK_FOLD_SUM, 1), {x}, .absolute = 0.01, .judge = same_bits});
        op_case_run(&(op_case){"scan", SCAN(0), {x}, .absolute = 0.01, .judge = same_bits});
    }
}

static void select_list(int64_t length, const char *name)
{
    const op_tensor x = {CK_F32, SHAPE(length), .fill = fill_small},
                    keys = {CK_I32, SHAPE(length), .fill = fill_runs};
    const op_tensor flags = {CK_BOOL, SHAPE(length), .fill = fill_runs};
    op_case_run(&(op_case){name, SELECT(0), {x, flags}});
    op_case_run(&(op_case){name, SELECT(1), {x, flags}, NORMAL});
    op_case_run(&(op_case){name, UNIQUE(0), {keys}, NORMAL});
    op_case_run(&(op_case){name, UNIQUE(1), {keys}, NORMAL});
    op_case_run(&(op_case){name, BY_KEY(CK_FOLD_SUM), {x, keys}});
}

void test_prim_select(void)
{
    const op_tensor x = {CK_F32, SHAPE(5), VALUES(1, 2, 4, 16, 8)},
                    flags = {CK_BOOL, SHAPE(5), VALUES(0, 1, 0, 0, 1)};
    const op_tensor runs = {CK_F32, SHAPE(7), VALUES(-0.0, 0, NAN, -NAN, 3, 3, 3)};
    const op_case cases[] = {
        {"select", SELECT(0), {x, flags}, {{VALUES(2, 8, 0, 0, 0)}, {VALUES(2)}}},
        {"partition", SELECT(1), {x, flags}, {{VALUES(2, 8, 16, 4, 1)}, {VALUES(2)}}, NORMAL},
        {"unique", UNIQUE(0), {runs}, {{VALUES(0, NAN, 3, 0, 0, 0, 0)}, {VALUES(3)}}},
        {"run lengths",
         UNIQUE(1),
         {runs},
         {{VALUES(0, NAN, 3, 0, 0, 0, 0)}, {VALUES(2, 2, 3, 0, 0, 0, 0)}, {VALUES(3)}},
         NORMAL},
        {"by key",
         BY_KEY(CK_FOLD_SUM),
         {x, {CK_I32, SHAPE(5), VALUES(7, 7, 0, 7, 7)}},
         {{VALUES(3, 4, 24, 0, 0)}, {VALUES(7, 0, 7, 0, 0)}, {VALUES(3)}}},
        {"all",
         SELECT(0),
         {{CK_F32, SHAPE(9000)}, {CK_BOOL, SHAPE(9000), STRIDES(0), .values = ones}}},
        {"strided",
         SELECT(0),
         {{CK_F32, SHAPE(900), .spacing = SPARSE},
          {CK_BOOL, SHAPE(900), .shift = 1, .fill = fill_small}},
         {{.spacing = SPARSE, .place = IN_SHARED}, {.place = IN_SHARED}}},
        {"strided runs",
         BY_KEY(CK_FOLD_SUM),
         {{CK_F32, SHAPE(900), .shift = 1, .fill = fill_small},
          {CK_I32, SHAPE(900), .spacing = SPARSE, .fill = fill_runs}},
         {{.spacing = SPARSE}, {.spacing = SPARSE, .place = IN_SHARED}}},
    };
    op_cases_run(cases, CK_COUNTOF(cases));
    around_boundaries(select_list);
    for (size_t i = 0; i < CK_COUNTOF(scan_types); i++) {
        const op_tensor list = {scan_types[i], SHAPE(9001), .fill = fill_runs};
        const ck_op ops[] = {UNIQUE(0), UNIQUE(1), BY_KEY(CK_FOLD_MIN), SELECT(1)};
        const size_t pick = (size_t)drawn_below(CK_COUNTOF(ops));
        const op_tensor second[] = {{0}, {0}, list, {CK_BOOL, SHAPE(9001), .fill = fill_small}};
        op_case_run(&(op_case){"each type", ops[pick], {list, second[pick]}, NORMAL});
    }
}
