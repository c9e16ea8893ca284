#include "proto/ir/tensor.h"
#include "proto/number.h"
#include "tests/unit/proto/expect.h"

#include <math.h>

static void view_must_fit_its_buffer(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        ck_tensor tensor;
        ck_status want;
        const char *says;
        uint64_t extent;
    } cases[] = {
        {"exact fit", {1, 0, CK_F32, 2, {32, 32}, {32, 1}}, CK_OK, "", 4096},
        {"scalar", {1, 4092, CK_F32, 0, {0}, {0}}, CK_OK, "", 4},
        {"broadcast", {1, 0, CK_F16, 2, {INT64_MAX, 4}, {0, 1}}, CK_OK, "", 8},
        {"empty", {1, 4096, CK_F16, 2, {INT64_MAX, 0}, {INT64_MAX, 1}}, CK_OK, "", 0},
        {"one over",
         {1, 1, CK_U8, 1, {4096}, {1}},
         CK_ERR_RANGE,
         "4096-byte buffer, to byte 4097",
         0},
        {"empty, past the end", {1, 4097, CK_U8, 1, {0}, {1}}, CK_ERR_RANGE, "x reaches past", 0},
        {"offset wraps", {1, UINT64_MAX, CK_U8, 1, {2}, {1}}, CK_ERR_RANGE, "overflows", 0},
        {"stride wraps", {1, 0, CK_U8, 1, {5}, {INT64_C(1) << 62}}, CK_ERR_RANGE, "overflows", 0},
        {"bytes wrap", {1, 0, CK_F32, 1, {2}, {INT64_C(1) << 62}}, CK_ERR_RANGE, "overflows", 0},
        {"misaligned", {1, 2, CK_F32, 1, {1}, {1}}, CK_ERR_INVALID, "multiple of f32's 4", 0},
        {"size", {1, 0, CK_U8, 2, {1, -3}, {1, 1}}, CK_ERR_INVALID, "size -3 on axis 1", 0},
        {"stride", {1, 8, CK_U8, 1, {2}, {-1}}, CK_ERR_INVALID, "negative stride -1", 0},
        {"type", {1, 0, 99, 1, {1}, {1}}, CK_ERR_INVALID, "unknown type 99", 0},
        {"rank", {1, 0, CK_U8, 9, {1}, {1}}, CK_ERR_INVALID, "rank 9", 0},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        uint64_t extent = 0;
        expect_status(cases[i].name,
                      tensor_check(&cases[i].tensor, "x", 4096, &extent, &last_error),
                      cases[i].want, cases[i].says);
        assert_int_equal(extent, cases[i].extent);
    }
}

static bool has_overlap(const ck_tensor *tensor)
{
    bool seen[64] = {0};
    const int64_t *shape = tensor->shape, *strides = tensor->strides;
    for (int64_t i = 0; i < shape[0] * shape[1] * shape[2]; i++) {
        bool *at = &seen[i % shape[0] * strides[0] + i / shape[0] % shape[1] * strides[1] +
                         i / shape[0] / shape[1] * strides[2]];
        if (*at)
            return true;
        *at = true;
    }
    return false;
}

static void no_writable_view_overlaps(void **state)
{
    (void)state;
    for (int code = 0; code < 27 * 1000; code++) {
        const int sizes = code / 1000;
        const ck_tensor tensor = {1,
                                  0,
                                  CK_U8,
                                  3,
                                  {sizes % 3 + 1, sizes / 3 % 3 + 1, sizes / 9 + 1},
                                  {code % 10, code / 10 % 10, code / 100 % 10}};
        if (has_overlap(&tensor))
            EXPECT(tensor_check_writable(&tensor, "d", &last_error), CK_ERR_INVALID, "may overlap");
    }
    static const ck_tensor usual[] = {
        {1, 0, CK_U8, 2, {3, 4}, {4, 1}}, {1, 0, CK_U8, 2, {3, 4}, {1, 3}},
        {1, 0, CK_U8, 2, {3, 4}, {7, 2}}, {1, 0, CK_U8, 2, {1, 4}, {0, 1}},
        {1, 0, CK_U8, 2, {0, 4}, {0, 0}},
    };
    for (size_t i = 0; i < CK_COUNTOF(usual); i++)
        EXPECT_OK(tensor_check_writable(&usual[i], "d", &last_error));
}

static void dense_views_are_row_major(void **state)
{
    (void)state;
    const int64_t shape[] = {2, 3, 4}, huge[] = {INT64_C(1) << 31, INT64_C(1) << 31};
    const ck_tensor view = ck_tensor_view(7, 16, CK_F16, 3, shape),
                    swapped = ck_tensor_transposed(&view);
    assert_memory_equal(view.strides, ((int64_t[]){12, 4, 1}), sizeof shape);
    assert_memory_equal(swapped.shape, ((int64_t[]){2, 4, 3}), sizeof shape);
    assert_memory_equal(swapped.strides, ((int64_t[]){12, 1, 4}), sizeof shape);

    uint64_t bytes;
    EXPECT_OK(tensor_dense_bytes(CK_F16, 3, shape, "x", &bytes, &last_error));
    assert_int_equal(bytes, 48);
    EXPECT(tensor_dense_bytes(CK_F32, 2, huge, "x", &bytes, &last_error), CK_ERR_RANGE,
           "overflows");
    EXPECT(tensor_dense_bytes(CK_F32, 2, NULL, "x", &bytes, &last_error), CK_ERR_INVALID, "NULL");
}

static uint16_t narrow(ck_type type, float value)
{
    uint16_t bits;
    EXPECT_OK(ck_convert(&bits, type, &value, CK_F32, 1, &last_error));
    return bits;
}

static void conversion_rounds_to_nearest_even(void **state)
{
    (void)state;
    static const struct {
        ck_type type;
        uint16_t one, infinity;
    } cases[] = {{CK_F16, 0x3c00, 0x7c00}, {CK_BF16, 0x3f80, 0x7f80}};
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        const ck_type type = cases[i].type;
        assert_int_equal(narrow(type, 1), cases[i].one);
        assert_int_equal(narrow(type, -INFINITY), cases[i].infinity | 0x8000);
        assert_true(narrow(type, number_from_bits(0x7f800001)) > cases[i].infinity);
        for (uint16_t bits = 0; bits + 1 < cases[i].infinity; bits++) {
            float pair[2];
            EXPECT_OK(ck_convert(pair, CK_F32, (uint16_t[]){bits, bits + 1}, type, 2, &last_error));
            const float middle = pair[0] + (pair[1] - pair[0]) / 2;
            assert_int_equal(narrow(type, nextafterf(middle, 0)), bits);
            assert_int_equal(narrow(type, middle), bits + bits % 2);
            assert_int_equal(narrow(type, nextafterf(middle, INFINITY)), bits + 1);
        }
    }
    EXPECT(ck_convert(NULL, 77, NULL, CK_F32, 0, &last_error), CK_ERR_INVALID, "f32 to an unknown");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(view_must_fit_its_buffer),
        cmocka_unit_test(no_writable_view_overlaps),
        cmocka_unit_test(dense_views_are_row_major),
        cmocka_unit_test(conversion_rounds_to_nearest_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
