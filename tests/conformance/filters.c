/* Pooling and resizing. */
#include "tests/conformance/op_case.h"

#include <math.h>

/* clang-format off */
#define POOL(...) {CK_OP_POOL, .with.pool = {__VA_ARGS__}}
#define RESIZE(...) {CK_OP_RESIZE, .with.resize = {__VA_ARGS__}}
#define ONES {1, 1, 1}
#define LAST {{.spacing = CHANNELS_LAST}}
#define NEAR .ulps = 1, .absolute = 1e-5

void test_pool(void)
{
    const op_case cases[] = {
        {"max", POOL(CK_POOL_MAX, {3, 3}, {2, 2}, ONES, ONES, ONES), {{CK_F16, SHAPE(2, 24, 11, 14), CHANNELS_LAST}}, LAST},
        {"max, channels first", POOL(CK_POOL_MAX, {3, 2}, {2, 1}, {1, 3}, {1, 0}, {0, 1}, 1), {{CK_F16, SHAPE(2, 3, 12, 14)}}},
        {"max on three axes", POOL(CK_POOL_MAX, {2, 5, 4}, {1, 2, 3}, {2, 1, 1}, {1, 2, 0}), {{CK_F16, SHAPE(1, 8, 4, 9, 10), SPARSE}}, LAST},
        {"max in shared memory", POOL(CK_POOL_MAX, {2}, {2}, ONES), {{CK_F16, SHAPE(3, 5, 9), .place = IN_SHARED}}, {{.place = IN_SHARED}}},
        {"average", POOL(CK_POOL_AVERAGE, {3, 3}, {2, 2}, ONES, ONES, ONES, 1), {{CK_F16, SHAPE(2, 16, 8, 9), CHANNELS_LAST}}, LAST, NEAR},
        {"average with its padding", POOL(CK_POOL_AVERAGE, {3, 4}, {2, 3}, {1, 2}, ONES, ONES, 1, 1), {{CK_F16, SHAPE(2, 3, 8, 13)}}, NEAR},
        {"global", POOL(CK_POOL_AVERAGE, {0}, ONES, ONES), {{CK_F16, SHAPE(3, 200, 7, 7), CHANNELS_LAST}}, NEAR},
        {"global, channels first", POOL(CK_POOL_AVERAGE, {0}, ONES, ONES), {{CK_F16, SHAPE(2, 3, 40, 53)}}, NEAR},
        {"no images", POOL(CK_POOL_MAX, {2, 2}, ONES, ONES), {{CK_F16, SHAPE(0, 8, 4, 4)}}},
        {"the average of nothing", POOL(CK_POOL_AVERAGE, {0}, ONES, ONES), {{CK_F16, SHAPE(1, 2, 0)}}, {{VALUES(0, 0)}}},
        {"padding never wins, and NaN does", POOL(CK_POOL_MAX, {2}, ONES, ONES, ONES, ONES),
         {{CK_F16, SHAPE(1, 1, 4), VALUES(-3, NAN, -INFINITY, -INFINITY)}}, {{VALUES(-3, NAN, NAN, -INFINITY, -INFINITY)}}},
        {"bytes", POOL(CK_POOL_MAX, {2, 2}, {2, 2}, ONES), {{CK_I8, SHAPE(2, 32, 6, 6), CHANNELS_LAST}}, LAST, .from = SCALE_NORMAL},
        {"bytes round to even", POOL(CK_POOL_AVERAGE, {2}, ONES, ONES), {{CK_U8, SHAPE(1, 1, 4), VALUES(0, 1, 2, 255)}},
         {{VALUES(0, 2, 128)}}, .from = SCALE_NORMAL},
        {"large", POOL(CK_POOL_MAX, {3, 3}, {2, 2}, ONES, ONES, ONES), {{CK_F32, SHAPE(8, 64, 112, 112), CHANNELS_LAST}}, LAST, .from = SCALE_LARGE},
    };
    op_cases_run(cases, CK_COUNTOF(cases));
}

void test_resize(void)
{
    const op_tensor line = {CK_F32, SHAPE(1, 1, 4), VALUES(0, 1, 2, 3)};
    const op_case cases[] = {
        {"linear", RESIZE({13, 7}, CK_RESIZE_LINEAR), {{CK_F32, SHAPE(2, 8, 9, 10), CHANNELS_LAST}}, LAST, NEAR},
        {"linear on three axes", RESIZE({5, 4, 9}, CK_RESIZE_LINEAR, CK_RESIZE_ALIGN_CORNERS), {{CK_F32, SHAPE(2, 3, 3, 6, 4), ODD}}, NEAR},
        {"by scales", RESIZE({0}, CK_RESIZE_LINEAR, CK_RESIZE_HALF_PIXEL_SYMMETRIC, .scale = {0.6, 2.3}), {{CK_F32, SHAPE(1, 2, 9, 5)}}, NEAR},
        {"nearest in single precision", RESIZE({22, 82}, .coordinates = CK_RESIZE_ASYMMETRIC, CK_RESIZE_FLOOR, 1), {{CK_F32, SHAPE(1, 4, 26, 2), CHANNELS_LAST}}, LAST},
        {"a pitched frame", {CK_OP_RESIZE, CK_F16, {.resize = {{12, 20}, CK_RESIZE_LINEAR}}},
         {{CK_U8, SHAPE(2, 3, 27, 33), STRIDES(4096, 1, 128, 3), .place = IN_SHARED}}, LAST, NEAR},
        {"to nothing", RESIZE({0, 3}), {{CK_F32, SHAPE(1, 2, 4, 4)}}},
        {"half pixel", RESIZE({8}, CK_RESIZE_LINEAR), {line}, {{VALUES(0, 0.25, 0.75, 1.25, 1.75, 2.25, 2.75, 3)}}},
        {"corners", RESIZE({7}, CK_RESIZE_LINEAR, CK_RESIZE_ALIGN_CORNERS), {line}, {{VALUES(0, 0.5, 1, 1.5, 2, 2.5, 3)}}},
        {"one element", RESIZE({1}, CK_RESIZE_LINEAR), {line}, {{VALUES(1.5)}}},
        {"one element, as in PyTorch's export", RESIZE({1}, CK_RESIZE_LINEAR, CK_RESIZE_PYTORCH_HALF_PIXEL), {line}, {{VALUES(0)}}},
        {"ties go up", RESIZE({2}), {line}, {{VALUES(1, 3)}}},
        {"ties go down", RESIZE({2}, .rounding = CK_RESIZE_HALF_DOWN), {line}, {{VALUES(0, 2)}}},
        {"floor", RESIZE({6}, .coordinates = CK_RESIZE_ASYMMETRIC, CK_RESIZE_FLOOR), {line}, {{VALUES(0, 0, 1, 2, 2, 3)}}},
        {"ceil", RESIZE({6}, .coordinates = CK_RESIZE_ASYMMETRIC, CK_RESIZE_CEIL), {line}, {{VALUES(0, 1, 2, 2, 3, 3)}}},
        {"an infinite neighbour of no weight", RESIZE({2}, CK_RESIZE_LINEAR), {{CK_F32, SHAPE(1, 1, 2), VALUES(1, INFINITY)}}, {{VALUES(1, INFINITY)}}},
        {"large", RESIZE({360, 640}, CK_RESIZE_LINEAR), {{CK_BF16, SHAPE(2, 16, 100, 130), CHANNELS_LAST}}, LAST, NEAR, .from = SCALE_LARGE},
    };
    op_cases_run(cases, CK_COUNTOF(cases));
}
/* clang-format on */
