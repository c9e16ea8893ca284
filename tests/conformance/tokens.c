/* Rope and append. */
#include "tests/conformance/op_case.h"

#define HALVES                                                                                     \
    {                                                                                              \
        CK_OP_ROPE                                                                                 \
    }
#define NEIGHBOURS                                                                                 \
    {                                                                                              \
        CK_OP_ROPE, .with.rope.interleaved = 1                                                     \
    }
#define TABLES(type, ...)                                                                          \
    {(type), SHAPE(__VA_ARGS__)},                                                                  \
    {                                                                                              \
        (type), SHAPE(__VA_ARGS__)                                                                 \
    }
#define ROUNDED .ulps = 1, .absolute = 2e-7

void test_rope(void)
{
    const char *const outside = "past the last position";
    const op_case cases[] = {
        {"a quarter turn of halves",
         HALVES,
         {{CK_F32, SHAPE(1, 1, 1, 5), VALUES(1, 2, 3, 4, 5)},
          {CK_F32, SHAPE(2, 2), VALUES(1, 1, 0, 0)},
          {CK_F32, SHAPE(2, 2), VALUES(0, 0, 1, 1)},
          {CK_I32, SHAPE(1), VALUES(1)}},
         {{VALUES(-3, -4, 1, 2, 5)}}},
        {"a quarter turn of neighbours",
         NEIGHBOURS,
         {{CK_F32, SHAPE(1, 1, 1, 4), VALUES(1, 2, 3, 4)},
          {CK_F32, SHAPE(1, 2), VALUES(0, 0)},
          {CK_F32, SHAPE(1, 2), VALUES(1, 1)}},
         {{VALUES(-2, 1, -4, 3)}}},
        {"halves", HALVES, {{CK_F16, SHAPE(2, 3, 9, 64)}, TABLES(CK_F32, 12, 32)}, ROUNDED},
        {"neighbours, from starts",
         NEIGHBOURS,
         {{CK_F16, SHAPE(2, 3, 4, 32)}, TABLES(CK_F16, 12, 16), {CK_I64, SHAPE(2), VALUES(8, 0)}},
         ROUNDED},
        {"part of each head, in place",
         HALVES,
         {{CK_F32, SHAPE(2, 2, 5, 24), .spacing = PADDED}, TABLES(CK_BF16, 2, 5, 8)},
         .in_place = 1 + CK_ROPE_X,
         ROUNDED},
        {"odd strides",
         NEIGHBOURS,
         {{CK_F16, SHAPE(2, 3, 4, 7), .spacing = SPARSE, .place = IN_SHARED},
          TABLES(CK_F32, 1, 6, 3)},
         {{.spacing = REVERSED}},
         ROUNDED},
        {"no pairs", HALVES, {{CK_F16, SHAPE(1, 2, 3, 8)}, TABLES(CK_F16, 3, 0)}},
        {"no rows", HALVES, {{CK_F16, SHAPE(1, 2, 0, 8)}, TABLES(CK_F16, 3, 4)}},
        {"one past the tables",
         HALVES,
         {{CK_F16, SHAPE(2, 1, 4, 16)}, TABLES(CK_F16, 12, 8), {CK_I32, SHAPE(2), VALUES(0, 9)}},
         .fault = outside},
        {"a negative start",
         HALVES,
         {{CK_F32, SHAPE(1, 1, 1, 2)}, TABLES(CK_F32, 4, 1), {CK_I64, SHAPE(1), VALUES(-0x1p62)}},
         .fault = outside},
        {"a prompt",
         HALVES,
         {{CK_BF16, SHAPE(2, 8, 300, 128)}, TABLES(CK_F32, 512, 64)},
         .from = SCALE_NORMAL,
         ROUNDED},
    };
    op_cases_run(cases, CK_COUNTOF(cases));
}

void test_append(void)
{
    const char *const outside = "past the end of the cache";
    const ck_op append = ck_op_of(CK_OP_APPEND);
    const op_case cases[] = {
        {"known rows",
         append,
         {{CK_F32, SHAPE(2, 1, 3, 1), VALUES(1, 2, 3, 4, 5, 6)},
          {CK_F32, SHAPE(2, 1, 2, 1), VALUES(7, 8, 9, 10)},
          {CK_I32, SHAPE(2), VALUES(1, 0)}},
         {{VALUES(1, 7, 8, 9, 10, 6)}}},
        {"one token",
         append,
         {{CK_F16, SHAPE(3, 2, 40, 64)},
          {CK_F16, SHAPE(3, 2, 1, 64), .place = IN_SHARED},
          {CK_I64, SHAPE(3), .place = IN_SHARED, VALUES(0, 39, 7)}}},
        {"odd strides, in shared memory",
         append,
         {{CK_BF16, SHAPE(2, 3, 9, 5), .spacing = ODD, .place = IN_SHARED},
          {CK_BF16, SHAPE(2, 3, 4, 5), .spacing = REVERSED},
          {CK_I32, SHAPE(2), .spacing = SPARSE, VALUES(5, 2)}}},
        {"no rows",
         append,
         {{CK_F16, SHAPE(1, 2, 4, 8)}, {CK_F16, SHAPE(1, 2, 0, 8)}, {CK_I32, SHAPE(1), VALUES(4)}}},
        {"one past the end",
         append,
         {{CK_F16, SHAPE(2, 2, 8, 8)},
          {CK_F16, SHAPE(2, 2, 3, 8)},
          {CK_I32, SHAPE(2), VALUES(5, 6)}},
         .fault = outside},
        {"a negative start",
         append,
         {{CK_F32, SHAPE(1, 1, 8, 3)}, {CK_F32, SHAPE(1, 1, 1, 3)}, {CK_I32, SHAPE(1), VALUES(-1)}},
         .fault = outside},
        {"a start past 32 bits",
         append,
         {{CK_F32, SHAPE(1, 1, 8, 4)},
          {CK_F32, SHAPE(1, 1, 1, 4)},
          {CK_I64, SHAPE(1), VALUES(0x1p32)}},
         .fault = outside},
    };
    op_cases_run(cases, CK_COUNTOF(cases));
}

/* The last run of each batch faults, and the others must not notice. */
void test_token_parts(void)
{
    enum { RUNS = 4 };
    static const double starts[RUNS] = {0, 5, 17, 1000};
    op_case turns[RUNS], appends[RUNS];
    for (int64_t i = 0; i < RUNS; i++) {
        const op_tensor start = {CK_I32, SHAPE(1), .list = &starts[i]};
        const op_tensor x = {CK_F16, SHAPE(1, 2, 1 + i, 16), .shift = i == 1};
        const char *fault = i + 1 == RUNS ? "a start" : NULL;
        turns[i] =
            (op_case){"rope", HALVES, {x, TABLES(CK_F32, 32, 8), start}, .fault = fault, ROUNDED};
        appends[i] = (op_case){"append",
                               {CK_OP_APPEND},
                               {{CK_F16, SHAPE(1, 2, 20 + i, 16)}, x, start},
                               .fault = fault};
    }
    op_cases_run_together(turns, RUNS);
    op_cases_run_together(appends, RUNS);
}
