/* Softmax, the norms, gather and pad. */
#include "tests/conformance/op_case.h"

#include <math.h>

#define SOFTMAX(...)                                                                               \
    {                                                                                              \
        CK_OP_SOFTMAX, .with.softmax = { __VA_ARGS__ }                                             \
    }
#define NORM(...)                                                                                  \
    {                                                                                              \
        CK_OP_NORM, .with.norm = {.epsilon = 1e-5, __VA_ARGS__ }                                   \
    }
#define GATHER(...)                                                                                \
    {                                                                                              \
        CK_OP_GATHER, .with.gather = { __VA_ARGS__ }                                               \
    }
#define PAD(...)                                                                                   \
    {                                                                                              \
        CK_OP_PAD, .with.pad = { __VA_ARGS__ }                                                     \
    }

#define LOGITS .low = -8, .high = 8
#define HALF_NEAR .ulps = 1, .absolute = 1e-6
#define SOFTMAX_NEAR .ulps = 32
#define NORM_NEAR .ulps = 8, .absolute = 4e-6

FORMULA(mostly_masked, column % 700 == 699 ? row : -INFINITY)
FORMULA(far_from_zero, 4096 + (row + column) % 3)

void test_rows_softmax(void)
{
    const op_case cases[] = {
        {"known answers",
         SOFTMAX(.axis = -1),
         {{CK_F32, SHAPE(5, 2),
           VALUES(1e30, 1e30, -INFINITY, 7, -3e38, -3e38, -INFINITY, -INFINITY, NAN, 1)}},
         {{VALUES(0.5, 0.5, 0, 1, 0.5, 0.5, NAN, NAN, NAN, NAN)}}},
        {"empty", SOFTMAX(.axis = 1), {{CK_F16, SHAPE(3, 0)}}},
        {"rows that start anywhere",
         SOFTMAX(.axis = 1),
         {{CK_F16, SHAPE(37, 197), LOGITS}},
         HALF_NEAR,
         .kernel = "softmax"},
        {"in place",
         SOFTMAX(.axis = 1),
         {{CK_F16, SHAPE(37, 197), LOGITS}},
         .in_place = 1,
         HALF_NEAR},
        {"out of phase",
         SOFTMAX(.axis = 1, .logarithm = 1),
         {{CK_BF16, SHAPE(5, 301), LOGITS, .shift = 3}},
         HALF_NEAR,
         .kernel = "log_softmax"},
        {"whole waves masked",
         SOFTMAX(.axis = 1),
         {{CK_F32, SHAPE(3, 2100), .values = mostly_masked}},
         SOFTMAX_NEAR},
        {"a long row",
         SOFTMAX(.axis = 1),
         {{CK_F32, SHAPE(2, 20001), LOGITS}},
         SOFTMAX_NEAR,
         .kernel = "softmax"},
        {"down the columns",
         SOFTMAX(.axis = 1),
         {{CK_F32, SHAPE(2, 150, 33), LOGITS}},
         SOFTMAX_NEAR,
         .kernel = "strided_softmax"},
        {"down aligned columns, in place",
         SOFTMAX(.axis = 1),
         {{CK_F16, SHAPE(2, 61, 264), LOGITS}},
         .in_place = 1,
         HALF_NEAR,
         .kernel = "strided_softmax"},
        {"down long columns, mostly masked",
         SOFTMAX(.axis = 1, .logarithm = 1),
         {{CK_F32, SHAPE(12, 2100), .spacing = REVERSED, .values = mostly_masked}},
         {{.spacing = REVERSED}},
         SOFTMAX_NEAR,
         .kernel = "strided_log_softmax"},
        {"down a few classes",
         SOFTMAX(.axis = 1),
         {{CK_BF16, SHAPE(2, 3, 50, 45), LOGITS}},
         HALF_NEAR,
         .kernel = "strided_softmax",
         .from = SCALE_NORMAL},
        {"down columns with gaps",
         SOFTMAX(.axis = 1),
         {{CK_F32, SHAPE(2, 150, 33), .spacing = SPARSE, LOGITS}},
         SOFTMAX_NEAR},
        {"f64",
         SOFTMAX(.axis = 0, .logarithm = 1),
         {{CK_F64, SHAPE(700, 3), .spacing = SPARSE, LOGITS}},
         .ulps = 8,
         .from = SCALE_NORMAL},
        {"heads of a wider tensor",
         {CK_OP_SOFTMAX, CK_F32, .with.softmax = {3}},
         {{CK_F16, SHAPE(2, 3, 5, 64), STRIDES(2048, 64, 256, 1), LOGITS}},
         SOFTMAX_NEAR,
         .kernel = "rank4",
         .from = SCALE_NORMAL},
        {"a vocabulary",
         SOFTMAX(.axis = 1),
         {{CK_F32, SHAPE(16, 128256), LOGITS}},
         SOFTMAX_NEAR,
         .from = SCALE_LARGE},
        {"many rows that just pass a class",
         SOFTMAX(.axis = 1),
         {{CK_F16, SHAPE(43, 50257), LOGITS}},
         HALF_NEAR,
         .from = SCALE_NORMAL},
        {"a wider one",
         SOFTMAX(.axis = 1),
         {{CK_BF16, SHAPE(3, 262143), LOGITS}},
         HALF_NEAR,
         .from = SCALE_LARGE},
        {"past any cluster",
         SOFTMAX(.axis = 1),
         {{CK_F32, SHAPE(2, 1000003), LOGITS}},
         SOFTMAX_NEAR,
         .from = SCALE_LARGE},
    };
    op_cases_run(cases, CK_COUNTOF(cases));

    op_case ragged[8];
    for (int64_t i = 0; i < (int64_t)CK_COUNTOF(ragged); i++)
        ragged[i] = (op_case){"scores of many lengths",
                              SOFTMAX(.axis = 1),
                              {{CK_F16, SHAPE(1 + i, 1 + 27 * i), LOGITS}},
                              HALF_NEAR};
    op_cases_run_together(ragged, CK_COUNTOF(ragged));

    /* Either side of the end of each class of length. */
    for (int64_t length = 32; length <= 1 << 17 && suite.scale == SCALE_LARGE; length *= 4)
        for (int64_t more = 0; more < 2; more++)
            op_case_run(&(op_case){"a class's edge",
                                   SOFTMAX(.axis = 1),
                                   {{CK_F32, SHAPE(5, length + more), LOGITS}},
                                   SOFTMAX_NEAR});
}

void test_rows_norms(void)
{
    const op_case cases[] = {
        {"known answers",
         {CK_OP_NORM, .with.norm = {.axis = 1}},
         {{CK_F32, SHAPE(2, 2), VALUES(1, 3, 10, 6)},
          {CK_F32, SHAPE(2), VALUES(2, 3)},
          {CK_F32, SHAPE(1), VALUES(1)}},
         {{VALUES(-1, 4, 3, -2)}},
         .ulps = 4},
        {"empty", NORM(.axis = 1), {{CK_F16, SHAPE(0, 8)}}},
        {"BERT's",
         NORM(.axis = -1),
         {{CK_F16, SHAPE(2, 5, 768)},
          {CK_F16, SHAPE(768), .place = IN_CONSTANT},
          {CK_F16, SHAPE(768), .place = IN_CONSTANT},
          {CK_F16, SHAPE(2, 5, 768)}},
         HALF_NEAR,
         .kernel = "layer_norm"},
        {"Llama's, which keeps the sum",
         NORM(.kind = CK_NORM_RMS, .axis = -1, .keeps_sum = 1),
         {{CK_BF16, SHAPE(3, 4096)}, {CK_F32, SHAPE(4096)}, {0}, {CK_BF16, SHAPE(3, 4096)}},
         .in_place = 1,
         HALF_NEAR,
         .kernel = "rms_norm"},
        {"a large mean",
         NORM(.axis = 1),
         {{CK_F32, SHAPE(3, 2600), .values = far_from_zero}},
         .absolute = 2e-3},
        {"odd rows, a shared residual, and weights on the host",
         NORM(.axis = 1, .activation = CK_GELU),
         {{CK_F32, SHAPE(7, 3, 11)},
          {CK_F16, SHAPE(3, 11), .place = IN_SHARED},
          {0},
          {CK_F32, SHAPE(3, 11)}},
         NORM_NEAR,
         .kernel = "layer_norm"},
        {"rows with gaps",
         NORM(.axis = 1, .keeps_sum = 1),
         {{CK_F32, SHAPE(5, 7, 9), .spacing = SPARSE},
          {0},
          {CK_F32, SHAPE(9)},
          {CK_F16, SHAPE(5, 7, 9), .spacing = REVERSED}},
         NORM_NEAR,
         .from = SCALE_NORMAL},
        {"groups",
         NORM(.kind = CK_NORM_GROUP, .groups = 3, .activation = CK_SILU),
         {{CK_F16, SHAPE(2, 12, 4, 6)}, {CK_F32, SHAPE(12)}, {CK_F32, SHAPE(12)}},
         HALF_NEAR,
         .kernel = "group_norm"},
        {"groups, channels last",
         NORM(.kind = CK_NORM_GROUP, .groups = 2),
         {{CK_F32, SHAPE(2, 6, 31, 29), .spacing = CHANNELS_LAST}, {CK_F32, SHAPE(6)}},
         {{.spacing = CHANNELS_LAST}},
         NORM_NEAR,
         .kernel = "strided_layer_norm"},
        {"groups of ten, channels last, with everything",
         NORM(.kind = CK_NORM_GROUP, .groups = 12, .activation = CK_SILU, .keeps_sum = 1),
         {{CK_F16, SHAPE(2, 120, 19, 17), .spacing = CHANNELS_LAST},
          {CK_F32, SHAPE(120)},
          {CK_F16, SHAPE(120)},
          {CK_F16, SHAPE(2, 120, 19, 17), .spacing = CHANNELS_LAST}},
         {{.spacing = CHANNELS_LAST}, {.spacing = CHANNELS_LAST}},
         HALF_NEAR,
         .kernel = "strided_layer_norm"},
        {"groups too tall to hold, with a large mean",
         NORM(.kind = CK_NORM_GROUP, .groups = 2),
         {{CK_F32, SHAPE(1, 8, 131, 127), .spacing = CHANNELS_LAST, .values = far_from_zero}},
         {{.spacing = CHANNELS_LAST}},
         .in_place = 1,
         .absolute = 2e-3,
         .kernel = "strided_layer_norm"},
        {"instances, channels last",
         NORM(.kind = CK_NORM_GROUP, .groups = 21),
         {{CK_BF16, SHAPE(3, 21, 9, 11), .spacing = CHANNELS_LAST}, {0}, {CK_F32, SHAPE(21)}},
         {{.spacing = CHANNELS_LAST}},
         HALF_NEAR,
         .kernel = "strided_layer_norm",
         .from = SCALE_NORMAL},
        {"many images, channels last",
         NORM(.kind = CK_NORM_GROUP, .groups = 32),
         {{CK_F16, SHAPE(5, 256, 64, 64), .spacing = CHANNELS_LAST}, {CK_F16, SHAPE(256)}},
         {{.spacing = CHANNELS_LAST}},
         HALF_NEAR,
         .from = SCALE_LARGE},
        {"many long rows, into host memory",
         NORM(.kind = CK_NORM_LAYER, .axis = 1),
         {{CK_F32, SHAPE(600, 4000)}, {CK_F32, SHAPE(4000)}},
         {{.place = IN_SHARED}},
         NORM_NEAR,
         .kernel = "layer_norm",
         .from = SCALE_NORMAL},
        {"instances",
         NORM(.kind = CK_NORM_GROUP, .groups = 5),
         {{CK_F32, SHAPE(2, 5, 49)}, {0}, {CK_F32, SHAPE(5)}},
         NORM_NEAR,
         .kernel = "group_norm",
         .from = SCALE_NORMAL},
        {"batch",
         NORM(.kind = CK_NORM_BATCH, .activation = CK_RELU),
         {{CK_F16, SHAPE(2, 5, 3, 8)},
          {CK_F32, SHAPE(5)},
          {CK_F32, SHAPE(5)},
          {CK_F16, SHAPE(2, 5, 3, 8)},
          {CK_F32, SHAPE(5)},
          {CK_F32, SHAPE(5), .low = 0.5, .high = 2}},
         HALF_NEAR},
        {"f64",
         NORM(.kind = CK_NORM_RMS, .axis = 1),
         {{CK_F64, SHAPE(3, 5000)}, {CK_F32, SHAPE(5000)}},
         .ulps = 32,
         .from = SCALE_NORMAL},
        {"to fp8",
         {CK_OP_NORM, CK_E4M3, .with.norm = {CK_NORM_RMS, 1}},
         {{CK_BF16, SHAPE(9, 128)}},
         .ulps = 1,
         .from = SCALE_NORMAL},
        {"a row for a cluster",
         NORM(.axis = 1),
         {{CK_F16, SHAPE(2, 40960)}, {CK_F16, SHAPE(40960)}},
         HALF_NEAR,
         .from = SCALE_NORMAL},
        {"many rows",
         NORM(.axis = 1),
         {{CK_F16, SHAPE(4099, 768)}, {CK_F16, SHAPE(768)}, {CK_F16, SHAPE(768)}},
         HALF_NEAR,
         .from = SCALE_LARGE},
    };
    op_cases_run(cases, CK_COUNTOF(cases));
}

void test_rows_gather(void)
{
    const op_case cases[] = {
        {"known answers",
         GATHER(.axis = 1),
         {{CK_I16, SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6)}, {CK_I8, SHAPE(2), VALUES(-1, 0)}},
         {{VALUES(3, 1, 6, 4)}}},
        {"embeddings",
         GATHER(.axis = 0),
         {{CK_F16, SHAPE(50, 768), .place = IN_CONSTANT},
          {CK_I64, SHAPE(2, 19), .place = IN_SHARED, .low = -50, .high = 50}}},
        {"short rows",
         GATHER(.axis = 0),
         {{CK_F32, SHAPE(200, 2)}, {CK_U8, SHAPE(777), .high = 200}}},
        {"odd rows",
         GATHER(.axis = 1),
         {{CK_U8, SHAPE(3, 9, 37)}, {CK_U32, SHAPE(4, 5), .spacing = REVERSED, .high = 9}}},
        {"one index",
         GATHER(.axis = 1),
         {{CK_F64, SHAPE(5, 4, 6), .spacing = SPARSE}, {CK_I32, VALUES(-4)}}},
        {"by element",
         GATHER(.axis = 1, .by_element = 1),
         {{CK_BF16, SHAPE(1, 30, 7)}, {CK_I16, SHAPE(3, 41, 5), .low = -30, .high = 30}},
         {{.spacing = ODD}}},
        {"no indices", GATHER(.axis = 0), {{CK_F32, SHAPE(4, 4)}, {CK_I64, SHAPE(0)}}},
        {"one past the end",
         GATHER(.axis = 0),
         {{CK_F32, SHAPE(4, 4)}, {CK_I64, SHAPE(2), VALUES(0, 4)}},
         .fault = "outside the axis"},
        {"far before the start",
         GATHER(.axis = 1),
         {{CK_F32, SHAPE(4, 4)}, {CK_I64, SHAPE(2), VALUES(-0x1p63, 1)}},
         .fault = "outside the axis"},
        {"a u64 is never negative",
         GATHER(.axis = 0),
         {{CK_F32, SHAPE(4096)}, {CK_U64, SHAPE(1), VALUES(0x1p64 - 2048)}},
         .fault = "outside the axis"},
        {"nothing to pick from",
         GATHER(.axis = 0),
         {{CK_F32, SHAPE(0, 4)}, {CK_I32, SHAPE(1), VALUES(0)}},
         .fault = "outside the axis"},
    };
    op_cases_run(cases, CK_COUNTOF(cases));

    op_case ragged[20];
    for (int64_t i = 0; i < (int64_t)CK_COUNTOF(ragged); i++)
        ragged[i] = (op_case){
            "tokens of many lengths",
            GATHER(.axis = 1),
            {{CK_F16, SHAPE(2, 30, 64)}, {CK_I64, SHAPE(3 * i), .place = IN_SHARED, .high = 30}}};
    op_cases_run_together(ragged, CK_COUNTOF(ragged));
}

void test_rows_pad(void)
{
#define THREE                                                                                      \
    {                                                                                              \
        {                                                                                          \
            CK_I32, SHAPE(3), VALUES(1, 2, 3)                                                      \
        }                                                                                          \
    }
    const op_case cases[] = {
        {"a constant", PAD({1}, {2}, .value = -7), THREE, {{VALUES(-7, 1, 2, 3, -7, -7)}}},
        {"reflected", PAD({5}, {1}, CK_PAD_REFLECT), THREE, {{VALUES(2, 1, 2, 3, 2, 1, 2, 3, 2)}}},
        {"edges", PAD({2}, {1}, CK_PAD_EDGE), THREE, {{VALUES(1, 1, 1, 2, 3, 3)}}},
        {"wrapped", PAD({4}, {1}, CK_PAD_WRAP), THREE, {{VALUES(3, 1, 2, 3, 1, 2, 3, 1)}}},
        {"cropped first", PAD({-1}, {3}, CK_PAD_WRAP), THREE, {{VALUES(2, 3, 2, 3, 2)}}},
        {"nothing", PAD({0, 1}, {1, 0}, .value = 2), {{CK_F16, SHAPE(1, 0)}}, {{VALUES(2, 2)}}},
        {"images",
         PAD({0, 0, 3, 2}, {0, 0, 1, 3}, .value = -INFINITY),
         {{CK_F16, SHAPE(2, 3, 17, 19)}}},
        {"channels last",
         PAD({0, 0, 1, 2}, {0, 0, 2, 1}, .value = 0.5),
         {{CK_BF16, SHAPE(2, 24, 5, 7), .spacing = CHANNELS_LAST}},
         {{.spacing = CHANNELS_LAST}}},
        {"every axis",
         PAD({1, 1, 0, 1, 0, 1, 1, 2}, {0, 0, 1, 0, 1, 0, -1, 1}, CK_PAD_REFLECT),
         {{CK_F64, SHAPE(2, 1, 2, 2, 1, 2, 3, 3), .spacing = SPARSE}}},
        {"many planes",
         PAD({0, 0, 1, 1}, {0, 0, 1, 1}, .value = 3),
         {{CK_F16, SHAPE(2, 601, 13, 13)}},
         .kernel = "pad_planes"},
        {"many reflected rows",
         PAD({0, 3}, {0, -1}, CK_PAD_REFLECT),
         {{CK_F32, SHAPE(1301, 99), .spacing = ODD}},
         .kernel = "pad_planes"},
        {"a fourth channel",
         PAD({0, 0}, {0, 1}, .value = 255),
         {{CK_U8, SHAPE(131101, 3), .shift = 1}},
         .kernel = "pad_planes",
         .from = SCALE_NORMAL},
        {"bytes", PAD({2, 0}, {2, 0}, CK_PAD_EDGE), {{CK_U8, SHAPE(9, 44), .place = IN_SHARED}}},
    };
    op_cases_run(cases, CK_COUNTOF(cases));
}
