/* The results and refusals of GEMMs and einsums, without a daemon. */
#include "proto/ir/tensor.h"
#include "tests/unit/proto/expect.h"

#include <stdio.h>

#define T(type, ...)                                                                               \
    (&(ck_tensor){                                                                                 \
        0, 0, CK_##type, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})
#define SCALAR(type) (&(ck_tensor){0, 0, CK_##type})
#define HALVES .a = T(F16, 4, 6), .b = T(F16, 6, 8)
#define BYTES .a = T(I8, 4, 6), .b = T(I8, 6, 8)

/* `want` is the result's type and shape, or part of a refusal. */
static void expect_outcome(ck_status status, const ck_tensor *result, const char *want)
{
    char got[CK_MESSAGE_SIZE];
    if (status == CK_OK)
        snprintf(got, sizeof got, "= %s %s", ck_type_name(result->type),
                 tensor_format(result->rank, result->shape).text);
    if ((status == CK_OK) != (*want == '=') ||
        !strstr(status == CK_OK ? got : last_error.message, want))
        fail_msg("wanted \"%s\", got \"%s\"", want, status == CK_OK ? got : last_error.message);
}

static void gemm_results_and_refusals(void **state)
{
    (void)state;
    const ck_tensor *one = SCALAR(F32);
    const struct {
        ck_gemm_desc desc;
        const char *want;
    } cases[] = {
        {{HALVES}, "= f16 [4, 8]"},
        {{.a = T(BF16, 4, 6), .b = T(I4, 6, 8)}, "= bf16 [4, 8]"},
        {{.a = T(E4M3, 4, 6), .b = T(E5M2_FNUZ, 6, 8)}, "= f32 [4, 8]"},
        {{BYTES, .bias = T(I32, 8), .activation = CK_RELU}, "= i32"},
        {{BYTES, .alpha = 0.5}, "= f32"},
        {{BYTES, .activation = CK_SILU}, "= f32"},
        {{BYTES, .a_scale = T(F32, 1, 1)}, "= f32"},
        {{.a = T(F32, 4, 6), .b = T(I8, 6, 8)}, "a is f32 and b is i8: they must be one type"},
        {{.a = T(E4M3, 4, 6), .b = T(F16, 6, 8)}, "b must be fp8 too"},
        {{.a = T(I4, 4, 6), .b = T(I4, 6, 8)}, "a is i4"},
        {{HALVES, .bias = T(F64, 8)}, "bias is f64; with d of f16 it must be f16, bf16 or f32"},
        {{.a = T(F64, 4, 6), .b = T(F64, 6, 8), .extras = {one}}, "extras[0] is f32"},
        {{.a = T(F64, 4, 6), .b = T(F64, 6, 8), .b_scale = T(F32, 1, 1)}, "takes no scales"},

        {{.a = T(F32, 5, 1, 4, 6), .b = T(F32, 0, 6, 8)}, "= f32 [5, 0, 4, 8]"},
        {{HALVES, .c = T(F32, 3, 1, 8), .beta = 1, .extras = {one}}, "= f16 [3, 4, 8]"},
        {{.a = T(F32, 2, 4, 6), .b = T(F32, 3, 6, 8)}, "their batch axes do not broadcast"},
        {{HALVES, .extras = {one, T(F32, 4)}}, "extras[1] is [4], but the product is [4, 8]"},
        {{.a = T(F32, 6), .b = T(F32, 6, 8)}, "it must have rank 2 or more"},
        {{.a = T(F32, -4, 6), .b = T(F32, 6, 8)}, "a has the negative size -4"},

        {{HALVES, .a_scale = T(F16, 2, 3), .b_scale = T(BF16, 2, 8), .b_block = {4}}, "= f16"},
        {{HALVES, .b_scale = T(F32, 4, 8)}, "b's 6 rows do not divide into 4 equal blocks"},
        {{HALVES, .a_scale = T(F32, 4, 1), .a_block = {0, 4}}, "in blocks of 4 need 2 scales"},
        {{HALVES, .a_scale = T(F32, 0, 1)}, "do not divide into 0"},
        {{HALVES, .a_scale = T(F32, 4)}, "a_scale is [4], of rank 1"},
        {{HALVES, .b_block = {0, -1}}, "b_block[1] is -1"},

        {{HALVES, .gate = T(I4, 6, 8), .extras = {one, one, one}}, "= f16 [4, 8]"},
        {{HALVES, .gate = T(F16, 6, 8), .extras = {one, one, one, one}}, "the limit is 3 extras"},
        {{HALVES, .gate = T(F16, 6, 1)}, "gate is [6, 1] and b is [6, 8]"},
        {{HALVES, .gate = T(F16, 6, 8), .gate_bias = T(F16, 7)}, "and bias: bias is [7]"},
        {{HALVES, .gate_bias = T(F16, 8)}, "gate_bias is given, but gate is absent"},

        {{HALVES, .precision = 3}, "unknown precision 3"},
        {{HALVES, .schedule = 5}, "unknown schedule 5"},
        {{HALVES, .reduction = 2}, "unknown reduction 2"},
        {{HALVES, .extras = {one}, .combine = {2}}, "unknown combine 2"},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        ck_gemm_desc desc = cases[i].desc;
        desc.size = sizeof desc;
        ck_tensor result;
        expect_outcome(ck_gemm_result(&desc, &result, &last_error), &result, cases[i].want);
    }
}

static void einsum_results_and_refusals(void **state)
{
    (void)state;
    const ck_tensor *a = T(F32, 2, 3), *b = T(F32, 3, 4), *wide = T(F32, 1, 1, 1, 1, 1, 1, 1, 1);
    const struct {
        const char *subscripts;
        const ck_tensor *a, *b;
        const char *want;
    } cases[] = {
        {" i k , k j -> j i ", a, b, "= f32 [4, 2]"},
        {"jk,ki", a, b, "= f32 [4, 2]"},
        {"ak,kB", a, b, "= f32 [4, 2]"},
        {"ik,kj->", a, b, "= f32 []"},
        {"ij,kl", a, b, "= f32 [2, 3, 3, 4]"},
        {",", SCALAR(I8), SCALAR(I8), "= i32 []"},
        {"ii,i->i", T(F64, 3, 3), T(F64, 1), "= f64 [3]"},
        {"ii,j", T(F64, 3, 3), T(F64, 5), "= f64 [5]"},
        {"i...k,k...", T(F16, 2, 5, 1, 3), b, "a is f16 and b is f32"},
        {"i...k,k...", T(F32, 2, 5, 1, 3), b, "= f32 [5, 4, 2]"},
        {"...ik,kj->j...i", a, b, "= f32 [4, 2]"},
        {"ik,kj->...ij", a, b, "= f32 [2, 4]"},

        {NULL, a, b, "subscripts is NULL"},
        {"ik", a, b, "two operands"},
        {"i,j,k", a, b, "two operands"},
        {"ik->i,kj", a, b, "two operands"},
        {"ik,kj->i->j", a, b, "one result"},
        {"ik,k1", a, b, "b has the label '1'"},
        {"ik,kj-ij", a, b, "the label '-'"},
        {"i..,kj", a, b, "not part of an ellipsis"},
        {"...i...,kj", a, b, "a has two ellipses"},
        {"ik,kj->ii", a, b, "the label i twice"},
        {"ik,kj->iz", a, b, "the label z, which neither operand has"},
        {"abcdefghi,k", a, b, "a has more than 8 labels"},
        {"abcdefgh,ij", wide, b, "the result has more than 8 labels"},
        {"...,ij", wide, b, "the result has rank 10"},
        {"i,kj", a, b, "a has rank 2, but its subscripts name 1 axes"},
        {"...k,kj->j", a, b, "the result has no ellipsis"},
        {"ik,jk", a, b, "disagree on label k"},
        {"...,...", a, b, "disagree on the ellipsis"},
        {"ii,kj", T(F32, 1, 3), b, "share the label i"},
        {"ik,kj", T(F16, 2, 3), T(I4, 3, 4), "only a GEMM takes"},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        const ck_einsum_desc desc = ck_einsum_of(cases[i].subscripts, cases[i].a, cases[i].b, NULL);
        ck_tensor result;
        expect_outcome(ck_einsum_result(&desc, &result, &last_error), &result, cases[i].want);
    }
}

static void i4_lies_in_whole_bytes_along_k(void **state)
{
    (void)state;
    uint64_t bytes;
    ck_tensor rows = ck_tensor_view(1, 1, CK_I4, 2, (int64_t[]){3, 5});
    assert_int_equal(rows.strides[0], 6);
    EXPECT_OK(tensor_dense_bytes(CK_I4, 2, rows.shape, "b", &bytes, &last_error));
    assert_int_equal(bytes, 9);
    EXPECT_OK(tensor_check(&rows, "b", 10, &bytes, &last_error));
    EXPECT(tensor_check(&rows, "b", 9, &bytes, &last_error), CK_ERR_RANGE, "to byte 10");
    EXPECT(tensor_check_operand(&rows, "b", &last_error), CK_ERR_INVALID, "contiguous along k");
    const ck_tensor columns = ck_tensor_transposed(&rows);
    EXPECT_OK(tensor_check_operand(&columns, "b", &last_error));
    rows.strides[0] = 5;
    EXPECT(tensor_check(&rows, "b", 10, &bytes, &last_error), CK_ERR_INVALID, "the others even");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gemm_results_and_refusals),
        cmocka_unit_test(einsum_results_and_refusals),
        cmocka_unit_test(i4_lies_in_whole_bytes_along_k),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
