/* Maps: known answers at the edges, and every function, type and layout against the cpu. */
#include "proto/ir/expression.h"
#include "proto/number.h"
#include "tests/conformance/op_case.h"

#include <math.h>

#define OPERAND(position)                                                                          \
    {                                                                                              \
        CK_FN_OPERAND, .a = (position)                                                             \
    }
#define CAST(node, to)                                                                             \
    {                                                                                              \
        CK_FN_CAST, (to), .a = (node)                                                              \
    }
#define REAL(value)                                                                                \
    {                                                                                              \
        CK_FN_CONSTANT, CK_F32, .adapts = 1, .real = (value)                                       \
    }
#define INTEGER(value)                                                                             \
    {                                                                                              \
        CK_FN_CONSTANT, CK_I64, .adapts = 1, .integer = (value)                                    \
    }
#define FN(name, ...)                                                                              \
    {                                                                                              \
        CK_FN_##name, 0, __VA_ARGS__                                                               \
    }
#define NODES(...)                                                                                 \
    .with.map.count = sizeof((ck_map_node[]){__VA_ARGS__}) / sizeof(ck_map_node),                  \
    .with.map.nodes = {__VA_ARGS__}

static const ck_op gate = {CK_OP_MAP,
                           NODES(OPERAND(0), FN(SILU, 0), OPERAND(1), FN(MULTIPLY, 1, 2))};

void test_rows_map_answers(void)
{
    const op_case cases[] = {
        {"floats truncate and saturate",
         ck_op_cast(CK_I8),
         {{CK_F32, SHAPE(7), VALUES(1.9, -1.9, 127.5, 300, -300, NAN, INFINITY)}},
         {{VALUES(1, -1, 127, 127, -128, 0, 127)}}},
        {"integers wrap",
         ck_op_cast(CK_U8),
         {{CK_I32, SHAPE(3), VALUES(-1, 256, 300)}},
         {{VALUES(255, 0, 44)}}},
        {"an f64 rounds once",
         ck_op_cast(CK_F16),
         {{CK_F64, SHAPE(2), VALUES(1 + 0x1p-11 + 0x1p-40, 1e5)}},
         {{VALUES(1 + 0x1p-10, INFINITY)}}},
        {"NaN is true",
         ck_op_cast(CK_BOOL),
         {{CK_BF16, SHAPE(4), VALUES(0, -0.0, 0.5, NAN)}},
         {{VALUES(0, 0, 1, 1)}}},
        {"integer division",
         ck_op_map(CK_FN_DIVIDE),
         {{CK_I64, SHAPE(4), VALUES(-7, 7, 7, -0x1p63)}, {CK_I32, SHAPE(4), VALUES(2, -2, 0, -1)}},
         {{VALUES(-3, -3, 0, -0x1p63)}}},
        {"only a cast rounds on the way",
         {CK_OP_MAP, CK_F32,
          NODES(OPERAND(0), INTEGER(1), FN(ADD, 0, 1), CAST(2, CK_F16), FN(SUBTRACT, 2, 3))},
         {{CK_F16, SHAPE(2), VALUES(2048, 4)}},
         {{VALUES(1, 0)}}},
        {"a constant that does not fit stays wide",
         {CK_OP_MAP, NODES(OPERAND(0), INTEGER(300), FN(LESS, 0, 1))},
         {{CK_U8, SHAPE(2), VALUES(0, 255)}},
         {{VALUES(1, 1)}}},
        {"a causal mask from indices alone",
         {CK_OP_MAP, CK_F16, .with.map.rank = 2, .with.map.shape = {2, 3},
          NODES(FN(INDEX, 0), FN(INDEX, 1), FN(LESS_EQUAL, 0, 1), REAL(0), REAL(-INFINITY),
                FN(WHERE, 2, 3, 4))},
         .results = {{VALUES(0, -INFINITY, -INFINITY, 0, 0, -INFINITY)}}},
    };
    op_cases_run(cases, CK_COUNTOF(cases));
}

/* The first row of a broadcast pair has each of these, and the second has each for every one. */
static const double awkward[] = {0,    -0.0,  1,    -1,       2,         -2,   3,    0.5,  -0.5,
                                 1.5,  2.5,   -2.5, 1e-3,     0.3,       0.59, 0.61, -0.9, 5.25,
                                 -7.7, 19.1,  -30,  80,       -100,      1000, 1e6,  -3e9, 1e20,
                                 3e38, 1e-30, 127,  INFINITY, -INFINITY, NAN};

static void fill_awkward(const op_array *array)
{
    for (size_t i = 0; i < array->count; i++)
        number_store(array->data, array->type, i, awkward[i]);
}

/* Up to seven functions make one map, which picks among them by its slowest index. */
static void try_functions(ck_type type, const ck_function *functions, int count)
{
    enum { VALUE_COUNT = CK_COUNTOF(awkward) };
    const bool is_binary = functions[0] >= CK_FN_ADD;
    op_case each = {ir_function_name(functions[0]),
                    ck_op_of(CK_OP_MAP),
                    {{type, SHAPE(VALUE_COUNT), .fill = fill_awkward},
                     {type, SHAPE(is_binary ? VALUE_COUNT : 1, 1), .fill = fill_awkward}},
                    .ulps = functions[0] == CK_FN_POWER ? 500 /* half the largest exponent */
                            : is_binary                 ? 0
                                                        : 8,
                    .absolute = type == CK_F64 ? 1e-300 : 1e-37};
    if (functions[0] == CK_FN_ERF)
        each.absolute = type == CK_F64 ? 2e-15 : 3e-7;
    ck_map_attributes *map = &each.op.with.map;
    *map = (ck_map_attributes){3, {count, 1, 1}};
    const int a = ck_map_operand(map, 0), b = ck_map_operand(map, 1);
    const int index = ck_map_append(map, CK_FN_INDEX, 2, 0, 0);
    int picked = ck_map_append(map, functions[0], a, b, 0);
    for (int i = 1; i < count; i++) {
        const int is_it = ck_map_append(map, CK_FN_EQUAL, index, ck_map_integer(map, i), 0);
        picked = ck_map_append(map, CK_FN_WHERE, is_it, ck_map_append(map, functions[i], a, b, 0),
                               picked);
    }
    op_case_run(&each);
}

void test_rows_map_functions(void)
{
    enum { FLOATS = 1, INTEGERS = 2 };
    static const struct {
        unsigned domains;
        ck_function functions[6];
    } groups[] = {
        {FLOATS | INTEGERS,
         {CK_FN_NEGATE, CK_FN_ABS, CK_FN_SIGN, CK_FN_FLOOR, CK_FN_CEIL, CK_FN_ROUND}},
        {FLOATS, {CK_FN_RECIPROCAL, CK_FN_SQRT, CK_FN_RSQRT, CK_FN_EXP, CK_FN_LOG, CK_FN_SOFTPLUS}},
        {FLOATS, {CK_FN_SIN, CK_FN_COS, CK_FN_RELU, CK_FN_IS_NAN, CK_FN_IS_INFINITE}},
        {FLOATS, {CK_FN_ERF, CK_FN_GELU, CK_FN_GELU_TANH, CK_FN_SILU, CK_FN_SIGMOID, CK_FN_TANH}},
        {FLOATS | INTEGERS,
         {CK_FN_ADD, CK_FN_SUBTRACT, CK_FN_MULTIPLY, CK_FN_DIVIDE, CK_FN_REMAINDER, CK_FN_MODULO}},
        {FLOATS | INTEGERS,
         {CK_FN_MIN, CK_FN_MAX, CK_FN_EQUAL, CK_FN_NOT_EQUAL, CK_FN_LESS, CK_FN_LESS_EQUAL}},
        {FLOATS | INTEGERS, {CK_FN_POWER}},
        {INTEGERS, {CK_FN_AND, CK_FN_OR, CK_FN_XOR, CK_FN_NOT, CK_FN_RELU}},
    };
    static const ck_type types[] = {CK_F32, CK_I32, CK_F64, CK_U64, CK_I8, CK_I64, CK_U16};
    for (size_t t = 0; t < (suite.scale == SCALE_SMALL ? 2 : CK_COUNTOF(types)); t++) {
        for (size_t i = 0; i < CK_COUNTOF(groups); i++) {
            int count = 0;
            while (count < (int)CK_COUNTOF(groups->functions) && groups[i].functions[count])
                count++;
            if (groups[i].domains & (number_is_float(types[t]) ? FLOATS : INTEGERS))
                try_functions(types[t], groups[i].functions, count);
        }
    }
}

void test_rows_map_casts(void)
{
    /* Each type is cast to the next, so each is read once and written once. */
    static const ck_type chain[] = {CK_F32,       CK_E4M3, CK_I16,       CK_BF16, CK_U64, CK_F16,
                                    CK_E5M2_FNUZ, CK_F64,  CK_I64,       CK_E5M2, CK_U32, CK_I8,
                                    CK_U16,       CK_BOOL, CK_E4M3_FNUZ, CK_I32,  CK_U8,  CK_F32};
    for (size_t i = 0; i + 1 < (suite.scale == SCALE_SMALL ? 4 : CK_COUNTOF(chain)); i++)
        op_case_run(&(op_case){ck_type_name(chain[i + 1]),
                               ck_op_cast(chain[i + 1]),
                               {{chain[i], SHAPE(CK_COUNTOF(awkward)), .fill = fill_awkward}}});
}

void test_rows_map_layouts(void)
{
#define NEAR .ulps = 4, .absolute = 1e-6
    const op_case cases[] = {
        {"dense, with a tail",
         gate,
         {{CK_F16, SHAPE(4099)}, {CK_F16, SHAPE(4099)}},
         NEAR,
         .kernel = "dense8"},
        {"a scalar", gate, {{CK_F16}, {CK_F16, SHAPE(1)}}, NEAR, .from = SCALE_NORMAL},
        {"empty", gate, {{CK_F16, SHAPE(0, 3)}, {CK_F16, SHAPE(3)}}},
        {"in place", gate, {{CK_F16, SHAPE(77, 8)}, {CK_F16, SHAPE(77, 8)}}, .in_place = 2, NEAR},
        {"a large transposed operand",
         gate,
         {{CK_F32, SHAPE(515, 517), .spacing = REVERSED}, {CK_F32, SHAPE(517)}},
         NEAR,
         .from = SCALE_NORMAL},
        {"a transposed operand, in squares",
         gate,
         {{CK_F16, SHAPE(520, 528), .spacing = REVERSED}, {CK_F16, SHAPE(520, 528)}},
         NEAR,
         .kernel = "square8",
         .from = SCALE_NORMAL},
        {"channels last and first, of two widths",
         gate,
         {{CK_F32, SHAPE(3, 100, 30, 30)},
          {CK_F16, SHAPE(3, 100, 30, 30), .spacing = CHANNELS_LAST}},
         NEAR,
         .kernel = "square4",
         .from = SCALE_NORMAL},
        {"a column, and a transposed operand that is misaligned",
         gate,
         {{CK_F16, SHAPE(520, 1)}, {CK_F16, SHAPE(520, 528), .spacing = REVERSED, .shift = 1}},
         NEAR,
         .from = SCALE_NORMAL},
        {"in host memory",
         gate,
         {{CK_F16, SHAPE(300), .place = IN_SHARED}, {CK_F16, SHAPE(300), .place = IN_SHARED}},
         {{.place = IN_SHARED}},
         NEAR},
        {"rows that end inside an item",
         gate,
         {{CK_BF16, SHAPE(9, 37), .spacing = PADDED}, {CK_F32, SHAPE(9, 1)}},
         {{.spacing = PADDED}},
         NEAR,
         .kernel = "rank2_dense4"},
        {"misaligned rows",
         gate,
         {{CK_F16, SHAPE(9, 37)}, {CK_F16, SHAPE(37), .shift = 1}},
         NEAR,
         .kernel = "spread"},
        {"a transposed operand",
         gate,
         {{CK_F32, SHAPE(3, 20, 16), .spacing = REVERSED}, {CK_F32, SHAPE(20, 16)}},
         NEAR,
         .from = SCALE_NORMAL},
        {"eight axes",
         gate,
         {{CK_F32, SHAPE(2, 1, 3, 1, 2, 1, 3, 1)},
          {CK_F32, SHAPE(3, 1, 2, 1, 3, 1, 2), .spacing = SPARSE}},
         {{.spacing = ODD}},
         NEAR},
        {"a small host operand over a large result",
         gate,
         {{CK_F16, SHAPE(600, 512)}, {CK_F16, SHAPE(512), .place = IN_SHARED}},
         NEAR,
         .from = SCALE_NORMAL},
        {"many blocks",
         gate,
         {{CK_BF16, SHAPE(2048, 4096)}, {CK_BF16, SHAPE(4096)}},
         NEAR,
         .from = SCALE_LARGE},
    };
    op_cases_run(cases, CK_COUNTOF(cases));

    op_case ragged[20];
    for (int64_t i = 0; i < (int64_t)CK_COUNTOF(ragged); i++)
        ragged[i] = (op_case){"masks of many lengths",
                              {CK_OP_MAP, CK_F16,
                               NODES(OPERAND(0), FN(INDEX, 0), FN(INDEX, 1), FN(LESS, 1, 2),
                                     FN(AND, 0, 3), OPERAND(1), FN(ADD, 4, 5))},
                              {{CK_I64, SHAPE(1, 1 + i * 3), .place = IN_SHARED, .high = 2},
                               {CK_F16, SHAPE(1 + i * 3, 1)}}};
    op_cases_run_together(ragged, CK_COUNTOF(ragged));
}
