/* Top-k and nth element. */
#include "tests/conformance/order_case.h"

#include <math.h>

#define TOP(count, ...) ORDER_OP(TOP_K, top_k, .k = count, .axis = -1, __VA_ARGS__)
#define NTH(place, ...) ORDER_OP(NTH, nth, .n = place, .axis = -1, __VA_ARGS__)
#define LARGEST .order = {1}
#define SMALLEST .order = {0}

FORMULA(rising, column)
FORMULA(constant, 7)
FORMULA(masked, column % 3001 == row ? column : -INFINITY)
/* All the largest keys belong to a few threads. */
FORMULA(in_few_threads, column % 512 < 20 ? 1000 + column % 97 : column % 89)

void test_order_top_k(void)
{
    const op_tensor awkward = {CK_F32, SHAPE(7), VALUES(3, NAN, -0.0, 5, 3, 0.0, -INFINITY)};
    const op_case cases[] = {
        {"largest", TOP(3, LARGEST), {awkward}, {{VALUES(5, 3, 3)}, {VALUES(3, 0, 4)}}},
        {"smallest", TOP(3, SMALLEST), {awkward}, {{0}, {VALUES(6, 2, 5)}}},
        {"NaN is largest", TOP(2, .order = {1, 1}), {awkward}, {{0}, {VALUES(1, 3)}}},
        {"all", TOP(7, LARGEST), {awkward}, {{0}, {VALUES(3, 0, 4, 2, 5, 6, 1)}}},
        {"none", TOP(0, LARGEST), {awkward}},
        {"no rows", TOP(2, LARGEST), {KEYS(CK_F32, 0, 5)}},
        {"routing", TOP(8, LARGEST, .index_type = CK_I32), {KEYS(CK_BF16, 100, 64)}},
        {"short rows", TOP(20, LARGEST), {KEYS(CK_F16, 7, 600)}},
        {"first axis",
         ORDER_OP(TOP_K, top_k, .k = 4),
         {KEYS(CK_I32, 1100, 2)},
         {{.spacing = ODD}, {.spacing = REVERSED}}},
        {"shared memory",
         TOP(5, LARGEST),
         {{CK_F32, SHAPE(2, 3000), ODD, .place = IN_SHARED}},
         {{.place = IN_SHARED}, {.place = IN_SHARED}}},
        {"rising", TOP(50, LARGEST), {{CK_F32, SHAPE(20000), .values = rising}}},
        {"all equal",
         TOP(50, LARGEST),
         {{CK_F32, SHAPE(20000), .values = constant}},
         {{.values = constant}, {.values = rising}}},
        {"masked", TOP(50, LARGEST), {{CK_F32, SHAPE(2, 17000), .values = masked}}},
        {"in few threads", TOP(50, LARGEST), {{CK_F32, SHAPE(17000), .values = in_few_threads}}},
        {"several tiles a block", TOP(9, SMALLEST), {KEYS(CK_F32, 5, 17000)}},
        {"the most for one kernel", TOP(512, LARGEST), {KEYS(CK_I32, 8200)}},
        {"by sorting", TOP(513, LARGEST), {KEYS(CK_I16, 2, 4200)}},
        {"sampling",
         TOP(50, LARGEST),
         {{CK_F32, SHAPE(16, 128256)}},
         .from = SCALE_NORMAL,
         .kernel = "top_k"},
        {"many candidates", TOP(400, LARGEST), {KEYS(CK_F32, 5000001)}, .from = SCALE_LARGE},
        {"many rows", TOP(40, LARGEST), {KEYS(CK_BF16, 700, 9000)}, .from = SCALE_LARGE},
    };
    order_cases_run(cases, CK_COUNTOF(cases));

    for (const ck_type *type = order_key_types; *type; type++)
        order_case_run((op_case){"every type",
                                 TOP(30, .order = {*type % 2}),
                                 {KEYS(*type, 3100)},
                                 .from = order_scale_of(*type)});

    /* Around a block's threads and its tiles. */
    static const int64_t edges[] = {512, 8192, 256, 1024, 1536, 3072, 4096},
                         counts[] = {1, 120, 249};
    for (size_t i = 0; i < CK_COUNTOF(edges); i++) {
        for (int j = 0; j < 3; j++) {
            const int64_t length = edges[i] + j - 1;
            order_case_run((op_case){"sizes",
                                     TOP(counts[j], LARGEST),
                                     {KEYS(CK_U32, length)},
                                     .from = i < 2 ? SCALE_SMALL : SCALE_NORMAL});
            order_case_run((op_case){"sizes",
                                     TOP(counts[j], SMALLEST),
                                     {KEYS(CK_F64, 5, length)},
                                     .from = SCALE_NORMAL});
        }
    }
}

void test_order_top_k_together(void)
{
    static const int64_t rows[] = {1, 2, 0, 1, 1, 9}, lengths[] = {9000, 1500, 70, 10, 17000, 40};
    op_case cases[CK_COUNTOF(rows)];
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        cases[i] = (op_case){
            "together", TOP(10 - (int64_t)i, LARGEST), {KEYS(CK_F32, rows[i], lengths[i])}};
        cases[i].operands[0].place = cases[i].results[1].place = i % 2 ? IN_SHARED : IN_DEVICE;
    }
    op_cases_run_together(cases, CK_COUNTOF(cases));
}

void test_order_nth(void)
{
    const op_tensor few = {CK_I32, SHAPE(5), VALUES(4, -2, 4, 9, 0)};
    const op_case cases[] = {
        {"a tie", NTH(3, SMALLEST), {few}, {{VALUES(4)}, {VALUES(2)}}},
        {"from the end", NTH(-1, LARGEST), {few}, {{VALUES(-2)}, {VALUES(1)}}},
        {"short rows", NTH(20, SMALLEST), {KEYS(CK_F16, 50, 41)}},
        {"rows in blocks", NTH(-3, SMALLEST), {KEYS(CK_F32, 6, 600)}},
        {"early", NTH(100, LARGEST, .index_type = CK_I32), {KEYS(CK_F32, 9000)}},
        {"median", NTH(4500, SMALLEST), {KEYS(CK_F32, 2, 9001)}},
        {"among ties", NTH(3000, LARGEST), {{CK_U8, SHAPE(9000), .fill = order_few_values}}},
        {"last", NTH(-1, SMALLEST), {KEYS(CK_I16, 8193)}},
        {"median", NTH(10000, LARGEST), {KEYS(CK_F64, 3, 20000)}, .from = SCALE_NORMAL},
        {"one block a row", NTH(-7, SMALLEST), {KEYS(CK_F16, 400, 4100)}, .from = SCALE_NORMAL},
        {"among ties",
         NTH(2000000, LARGEST),
         {{CK_I32, SHAPE(3000000), .fill = order_few_values}},
         .from = SCALE_LARGE},
        {"median", NTH(2500000, SMALLEST), {KEYS(CK_F32, 5000001)}, .from = SCALE_LARGE},
    };
    order_cases_run(cases, CK_COUNTOF(cases));
}
