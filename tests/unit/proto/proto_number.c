/* The narrow formats, against their definitions. */
#include "proto/number.h"
#include "tests/unit/proto/expect.h"

#include <float.h>

static const struct format {
    ck_type type;
    int fraction_bits, bias;
    bool fnuz;
    double largest, least, of_0x38;
} formats[] = {
    {CK_E4M3, 3, 7, false, 448, 0x1p-9, 1},
    {CK_E5M2, 2, 15, false, 57344, 0x1p-16, 0.5},
    {CK_E4M3_FNUZ, 3, 8, true, 240, 0x1p-10, 0.5},
    {CK_E5M2_FNUZ, 2, 16, true, 57344, 0x1p-17, 0.25},
};

static double defined_value(const struct format *is, int code)
{
    const int steps = 1 << is->fraction_bits;
    const int exponent = code % 128 / steps, fraction = code % steps;
    const double sign = code >= 128 ? -1 : 1;
    if (is->fnuz ? code == 0x80 : is->type == CK_E4M3 && code % 128 == 127)
        return NAN;
    if (is->type == CK_E5M2 && exponent == 31)
        return fraction ? NAN : sign * INFINITY;
    if (exponent == 0)
        return sign * ldexp((double)fraction / steps, 1 - is->bias);
    return sign * ldexp(1 + (double)fraction / steps, exponent - is->bias);
}

static double decoded(ck_type type, int code)
{
    return number_from_fp8((uint8_t)code, type);
}

static int encoded(ck_type type, double value)
{
    return number_to_fp8(number_to_odd_float(value), type);
}

static double rounded(ck_type type, double value)
{
    union {
        double f64;
        int32_t i32;
        uint16_t half;
    } element = {0};
    number_store(&element, type, 0, value);
    return number_load(&element, type, 0);
}

static void every_fp8_code_has_its_defined_value(void **state)
{
    (void)state;
    for (const struct format *is = formats; is < formats + CK_COUNTOF(formats); is++) {
        assert_true(decoded(is->type, 1) == is->least && decoded(is->type, 0x38) == is->of_0x38);
        for (int code = 0; code < 256; code++) {
            const double got = decoded(is->type, code), want = defined_value(is, code);
            if (isnan(want) ? !isnan(got) : got != want || !signbit(got) != !signbit(want))
                fail_msg("type %d: %#x is %g, not %g", is->type, code, got, want);
            if (isfinite(want))
                assert_int_equal(encoded(is->type, want), code);
        }
    }
}

static void fp8_rounds_to_nearest_even_and_saturates(void **state)
{
    (void)state;
    for (const struct format *is = formats; is < formats + CK_COUNTOF(formats); is++) {
        for (int code = 0; defined_value(is, code) < is->largest; code++) {
            const double middle = (defined_value(is, code) + defined_value(is, code + 1)) / 2;
            const double values[] = {nextafter(middle, 0), middle, nextafter(middle, INFINITY)};
            const int codes[] = {code, code + code % 2, code + 1};
            for (int i = 0; i < 3; i++) {
                assert_int_equal(encoded(is->type, values[i]), codes[i]);
                assert_int_equal(encoded(is->type, -values[i]),
                                 codes[i] == 0 && is->fnuz ? 0 : codes[i] | 0x80);
            }
        }
        const double beyond[] = {is->largest * 1.1, is->largest * 2, FLT_MAX, DBL_MAX, INFINITY};
        for (size_t i = 0; i < CK_COUNTOF(beyond); i++) {
            assert_true(rounded(is->type, beyond[i]) == is->largest);
            assert_true(rounded(is->type, -beyond[i]) == -is->largest);
        }
        assert_int_equal(encoded(is->type, DBL_MIN), 0);
        assert_true(isnan(rounded(is->type, NAN)) && isnan(rounded(is->type, -NAN)));
    }
}

static void integers_round_to_nearest_even_and_saturate(void **state)
{
    (void)state;
    static const struct {
        ck_type type;
        double least, most;
    } types[] = {
        {CK_I4, -8, 7}, {CK_I8, -128, 127}, {CK_U8, 0, 255}, {CK_I32, -0x1p31, 0x1p31 - 1}};
    for (size_t i = 0; i < CK_COUNTOF(types); i++) {
        for (int quarters = -1200; quarters <= 1200; quarters++)
            assert_true(rounded(types[i].type, quarters / 4.0) ==
                        fmin(fmax(rint(quarters / 4.0), types[i].least), types[i].most));
        assert_true(rounded(types[i].type, INFINITY) == types[i].most);
        assert_true(rounded(types[i].type, -1e300) == types[i].least);
        assert_true(rounded(types[i].type, NAN) == 0);
    }
}

static void first_i4_is_the_low_half(void **state)
{
    (void)state;
    uint8_t bytes[] = {0x55, 0x55};
    number_store(bytes, CK_I4, 0, -8);
    number_store(bytes, CK_I4, 3, -1);
    assert_memory_equal(bytes, ((uint8_t[]){0x58, 0xf5}), 2);
    assert_true(number_load(bytes, CK_I4, 1) == 5 && number_load(bytes, CK_I4, 3) == -1);
}

static void doubles_are_rounded_only_once(void **state)
{
    (void)state;
    assert_true(rounded(CK_F16, 1 + 0x1p-11 + 0x1p-40) == 1 + 0x1p-10);
    assert_true(rounded(CK_BF16, -(1 + 0x3p-8 - 0x1p-40)) == -(1 + 0x1p-7));
    assert_true(rounded(CK_BF16, 1e300) == INFINITY);
    assert_true(rounded(CK_F64, 1 + DBL_EPSILON) == 1 + DBL_EPSILON);
}

static void wide_integers_convert_exactly(void **state)
{
    (void)state;
    const int64_t past_a_tie = (INT64_C(1) << 60) + (INT64_C(1) << 36) + 1; /* of two floats */
    const int64_t from[] = {INT64_MAX, INT64_MIN, -1, past_a_tie};
    uint64_t naturals[4];
    int64_t back[4];
    float floats[4];
    uint8_t truths[4];
    EXPECT_OK(ck_convert(naturals, CK_U64, from, CK_I64, 4, &last_error));
    assert_memory_equal(naturals, ((int64_t[]){INT64_MAX, 0, 0, past_a_tie}), sizeof naturals);
    EXPECT_OK(ck_convert(back, CK_I64, from, CK_U64, 4, &last_error));
    assert_memory_equal(back, ((int64_t[]){INT64_MAX, INT64_MAX, INT64_MAX, past_a_tie}),
                        sizeof back);
    EXPECT_OK(ck_convert(floats, CK_F32, from, CK_I64, 4, &last_error));
    assert_memory_equal(floats, ((float[]){0x1p63f, -0x1p63f, -1, 0x1p60f + 0x1p37f}),
                        sizeof floats);
    EXPECT_OK(
        ck_convert(back, CK_I64, (double[]){0x1p63, -INFINITY, NAN, -2.5}, CK_F64, 4, &last_error));
    assert_memory_equal(back, ((int64_t[]){INT64_MAX, INT64_MIN, 0, -2}), sizeof back);
    EXPECT_OK(
        ck_convert(truths, CK_BOOL, (double[]){0.25, -0.0, NAN, 256}, CK_F64, 4, &last_error));
    assert_memory_equal(truths, ((uint8_t[]){1, 0, 1, 1}), sizeof truths);

    uint32_t word;
    number_store(&word, CK_U32, 0, 0x1p32 - 0.5);
    assert_int_equal(number_load_integer(&word, CK_U32, 0), UINT32_MAX);
    number_store_integer(&word, CK_I32, 0, past_a_tie - 2);
    assert_int_equal(number_load_integer(&word, CK_I32, 0), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wide_integers_convert_exactly),
        cmocka_unit_test(every_fp8_code_has_its_defined_value),
        cmocka_unit_test(fp8_rounds_to_nearest_even_and_saturates),
        cmocka_unit_test(integers_round_to_nearest_even_and_saturate),
        cmocka_unit_test(first_i4_is_the_low_half),
        cmocka_unit_test(doubles_are_rounded_only_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
