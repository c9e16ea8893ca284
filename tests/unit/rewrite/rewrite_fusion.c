/* Activations and norms that are spelled out, and what is fused into the op before it. */
#include "tests/unit/rewrite/interpret.h"
#include "tests/unit/rewrite/spelled.h"

#define WIDTH 16
#define TOKENS DIMS(BATCH, LENGTH, WIDTH)

static ck_value activated(int form)
{
    return spelled_activation(form, spelled_linear(sketch_input(TOKENS), WIDTH));
}

static ck_value normalised(int form)
{
    return spelled_norm(form,
                        sketch_input(form == NORM_OTHER_AXIS ? DIMS(BATCH, 3, WIDTH) : TOKENS));
}

static void spelled_functions_are_recognised(void **state)
{
    (void)state;
    static const pattern cases[] = {
        {"x (1 + erf) / 2", activated, GELU_ONNX, "gemm(bias,gelu)"},
        {"x ((1 + erf) / 2)", activated, GELU_DYNAMO, "gemm(bias,gelu)"},
        {"tanh of a power", activated, GELU_TANH_POWER, "gemm(bias,gelu_tanh)"},
        {"tanh of a product", activated, GELU_TANH_FAST, "gemm(bias,gelu_tanh)"},
        {"x sigmoid", activated, SILU_SIGMOID, "gemm(bias,silu)"},
        {"x / (1 + exp)", activated, SILU_EXP, "gemm(bias,silu)"},
        {"another slope", activated, GELU_WRONG_SLOPE, "gemm(bias) map"},
        {"another factor", activated, GELU_OTHER_X, "gemm(bias) map"},
        {"sigmoid of a multiple", activated, QUICK_GELU, "gemm(bias) map"},
        {"layer norm by division", normalised, LAYER_ONNX, "norm(scale,bias)"},
        {"layer norm by rsqrt", normalised, LAYER_RSQRT, "norm(scale,bias)"},
        {"layer norm scaled first", normalised, LAYER_SCALED_FIRST, "norm(scale,bias)"},
        {"RMS norm between casts", normalised, RMS_LLAMA, "norm(scale,rms)"},
        {"RMS norm by reciprocal", normalised, RMS_RECIPROCAL, "norm(rms)"},
        {"epsilon outside the root", normalised, NORM_EPSILON_OUTSIDE,
         "reduce map map reduce map map"},
        {"a sum for the mean", normalised, NORM_OF_SUM, "map reduce map map"},
        {"a middle axis", normalised, NORM_OTHER_AXIS, "map reduce map map"},
    };
    patterns_check(cases, CK_COUNTOF(cases));
}

enum {
    SCALED,
    RESIDUAL,
    LATE_RESIDUAL,
    GATED,
    FLATTENED,
    ADDMM,
    SPLIT_HEADS,
    POSITIONS,
    PER_SEQUENCE,
    ALSO_OUTPUT,
    SQUARED,
    TWO_ACTIVATIONS,
    TO_INTEGER,
    ONE_MAP
};

static ck_value one_map(ck_value product, ck_value x)
{
    ir_op op = {CK_OP_MAP, {product, x}};
    ck_map_attributes *map = &op.with.map;
    const int residual = ck_map_operand(map, 1), zero = ck_map_real(map, 0);
    const int relu = ck_map_append(map, CK_FN_MAX, ck_map_operand(map, 0), zero, 0);
    ck_map_append(map, CK_FN_ADD, residual, relu, 0);
    return sketch_op(op);
}

static ck_value after_gemm(int form)
{
    const ck_value x = sketch_input(TOKENS), y = spelled_linear(x, WIDTH);
    switch (form) {
    case SCALED:
        return sketch_unary(CK_FN_TANH, SUB(DIV(y, NUMBER(4)), sketch_weight(DIMS(1, WIDTH))));
    case RESIDUAL:
        return sketch_unary(CK_FN_RELU, ADD(x, y));
    case LATE_RESIDUAL:
        return ADD(MUL(sketch_unary(CK_FN_RELU, y), sketch_weight(DIMS(WIDTH))), x);
    case GATED:
        return MUL(spelled_activation(SILU_SIGMOID, y), spelled_linear(x, WIDTH));
    case FLATTENED: {
        const ck_value flat = spelled_linear(sketch_reshape(x, DIMS(ROWS, WIDTH)), WIDTH);
        return ADD(sketch_reshape(flat, TOKENS), x);
    }
    case ADDMM: {
        const ir_op addmm = {IR_GEMM,
                             {sketch_reshape(x, DIMS(ROWS, WIDTH)),
                              sketch_weight(DIMS(WIDTH, WIDTH)), sketch_weight(DIMS(1, WIDTH))},
                             .gemm = {1, 1}};
        return sketch_unary(CK_FN_RELU, ADD(sketch_reshape(sketch_op(addmm), TOKENS), x));
    }
    case SPLIT_HEADS:
        return MUL(sketch_reshape(y, DIMS(BATCH, LENGTH, 2, WIDTH / 2)), NUMBER(0.3));
    case POSITIONS:
        return ADD(y, sketch_slice(sketch_weight(DIMS(1, 9, WIDTH)), 1, 0, LENGTH));
    case PER_SEQUENCE:
        return ADD(y, sketch_expand(sketch_input(DIMS(BATCH, 1, WIDTH)), TOKENS));
    case ALSO_OUTPUT:
        sketch_output(y);
        return sketch_unary(CK_FN_RELU, y);
    case SQUARED:
        return MUL(y, y);
    case TWO_ACTIVATIONS:
        return sketch_unary(CK_FN_TANH, sketch_unary(CK_FN_RELU, y));
    case TO_INTEGER:
        return sketch_cast(y, CK_I32);
    default:
        return one_map(y, x);
    }
}

enum { BATCH_NORM, SPELLED_BATCH_NORM, SHORTCUT, AFTER_RELU, ALONG_WIDTH };

static ck_value after_conv(int form)
{
    const ck_value x = sketch_input(DIMS(BATCH, 4, 4, 4));
    const ck_value y = sketch_conv(x, sketch_weight(DIMS(4, 4, 3, 3)), 1);
    switch (form) {
    case BATCH_NORM:
        return sketch_unary(CK_FN_RELU, spelled_batch_norm(y));
    case SPELLED_BATCH_NORM: {
        const ck_value root = sketch_unary(CK_FN_RSQRT, sketch_within(DIMS(4), 1, 2));
        const ck_value centred = SUB(y, sketch_weight(DIMS(4, 1, 1)));
        return ADD(MUL(centred, sketch_reshape(root, DIMS(4, 1, 1))),
                   sketch_weight(DIMS(1, 4, 1, 1)));
    }
    case SHORTCUT:
        return sketch_unary(CK_FN_RELU, ADD(spelled_batch_norm(y), x));
    case AFTER_RELU:
        return spelled_batch_norm(sketch_unary(CK_FN_RELU, y));
    default:
        return ADD(y, sketch_weight(DIMS(4)));
    }
}

enum { SUM_ONLY, SUM_KEPT, GEMM_TAKES_IT, TABLE_ADDED, THEN_ACTIVATED };

static ck_value around_norm(int form)
{
    const ck_value x = sketch_input(TOKENS);
    const ck_value other = form == GEMM_TAKES_IT ? spelled_linear(x, WIDTH)
                           : form == TABLE_ADDED
                               ? sketch_slice(sketch_weight(DIMS(9, WIDTH)), 0, 0, LENGTH)
                               : sketch_input(TOKENS);
    const ck_value sum = ADD(x, other);
    if (form == SUM_KEPT)
        sketch_output(sketch_softmax(sum, -1));
    const ck_value y = spelled_norm(LAYER_ONNX, sum);
    return form == THEN_ACTIVATED ? spelled_activation(SILU_SIGMOID, y) : y;
}

enum { QKV, ONE_WITHOUT_BIAS, ONE_ACTIVATED, MISALIGNED };

static ck_value siblings(int form)
{
    const int64_t n = form == MISALIGNED ? 3 : 8;
    const ck_value x = sketch_input(TOKENS), q = spelled_linear(x, n);
    const ck_value k = form == ONE_WITHOUT_BIAS ? sketch_gemm(x, sketch_weight(DIMS(WIDTH, 24)))
                                                : spelled_linear(x, n);
    const ck_value v = spelled_linear(x, n);
    return sketch_concat(
        sketch_concat(q, form == ONE_ACTIVATED ? sketch_unary(CK_FN_RELU, k) : k, 2), v, 2);
}

static void tails_are_fused(void **state)
{
    (void)state;
    static const pattern cases[] = {
        {"scale, bias and activation", after_gemm, SCALED, "gemm(bias,tanh)"},
        {"a residual", after_gemm, RESIDUAL, "gemm(c,bias,relu)"},
        {"terms after the activation", after_gemm, LATE_RESIDUAL,
         "gemm(bias,extras[0],extras[1],relu)"},
        {"a gate", after_gemm, GATED, "gemm(bias) gemm(bias,extras[0],silu)"},
        {"flattened rows", after_gemm, FLATTENED, "gemm(c,bias)"},
        {"a bias passed as c", after_gemm, ADDMM, "gemm(c,bias,relu)"},
        {"a scale after a reshape", after_gemm, SPLIT_HEADS, "gemm(bias)"},
        {"several steps in one map", after_gemm, ONE_MAP, "gemm(bias,extras[0],relu)"},
        {"a position table", after_gemm, POSITIONS, "gemm(bias) map"},
        {"a vector for each sequence", after_gemm, PER_SEQUENCE, "gemm(bias) map"},
        {"a product that is an output", after_gemm, ALSO_OUTPUT, "gemm(bias) map"},
        {"a square", after_gemm, SQUARED, "gemm(bias) map"},
        {"two activations", after_gemm, TWO_ACTIVATIONS, "gemm(bias,relu) map"},
        {"a cast to integers", after_gemm, TO_INTEGER, "gemm(bias) map", CK_F32},
        {"batch norm", after_conv, BATCH_NORM, "conv(bias,relu)"},
        {"batch norm spelled out", after_conv, SPELLED_BATCH_NORM, "conv(bias)"},
        {"a shortcut", after_conv, SHORTCUT, "conv(bias,residual,relu)"},
        {"batch norm after ReLU", after_conv, AFTER_RELU,
         "conv(relu) norm(scale,bias,mean,variance)"},
        {"a vector along the width", after_conv, ALONG_WIDTH, "conv map"},
        {"a sum before a norm", around_norm, SUM_ONLY, "norm(scale,bias,residual)"},
        {"a sum with an earlier user", around_norm, SUM_KEPT,
         "norm(scale,bias,residual,keeps_sum) softmax"},
        {"a sum after a GEMM", around_norm, GEMM_TAKES_IT, "gemm(c,bias) norm(scale,bias)"},
        {"a table before a norm", around_norm, TABLE_ADDED, "map norm(scale,bias)"},
        {"an activation after a norm", around_norm, THEN_ACTIVATED,
         "norm(scale,bias,residual,silu)"},
        {"q, k and v", siblings, QKV, "gemm(bias) concat concat"},
        {"one without a bias", siblings, ONE_WITHOUT_BIAS, "gemm(bias) concat concat"},
        {"one with an activation", siblings, ONE_ACTIVATED,
         "gemm(bias) gemm(bias,relu) concat concat"},
        {"misaligned slices", siblings, MISALIGNED,
         "gemm(bias) gemm(bias) gemm(bias) concat concat"},
    };
    patterns_check(cases, CK_COUNTOF(cases));
}

static void weights_are_packed_only_if_they_need_it(void **state)
{
    (void)state;
    const struct {
        const char *name;
        ir_shape x, stored, order;
        bool is_derived;
        int64_t strides[4];
    } cases[] = {
        {"k is contiguous", DIMS(BATCH, 24), DIMS(5, 24), DIMS(1, 0), false, {1, 24}},
        {"n is contiguous", DIMS(BATCH, 24), DIMS(24, 5), DIMS(0, 1), true, {1, 24}},
        {"short odd rows", DIMS(BATCH, 21), DIMS(5, 21), DIMS(1, 0), true, {1, 24}},
        {"long odd rows", DIMS(BATCH, 515), DIMS(5, 515), DIMS(1, 0), true, {1, 576}},
        {"channels first",
         DIMS(BATCH, 8, 5, 5),
         DIMS(2, 8, 3, 3),
         DIMS(0, 1, 2, 3),
         true,
         {72, 1, 24, 8}},
        {"channels last",
         DIMS(BATCH, 8, 5, 5),
         DIMS(2, 3, 3, 8),
         DIMS(0, 3, 1, 2),
         false,
         {72, 1, 24, 8}},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        sketch_start(CK_F16, 1);
        const ck_value w = sketch_permute(sketch_weight(cases[i].stored), cases[i].order);
        for (unsigned user = 0; user < 2; user++) {
            const ck_value x = sketch_input(cases[i].x);
            sketch_output(cases[i].x.rank == 2 ? sketch_gemm(x, w) : sketch_conv(x, w, 0));
        }
        outcome got = outcome_of_sketch();
        const ck_tensor *packed = got.better.program->constants;
        assert_int_equal(got.better.program->constant_count, 1);
        assert_int_equal(packed->buffer == REWRITE_DERIVED, cases[i].is_derived);
        assert_int_equal(got.better.derived_fd >= 0, cases[i].is_derived);
        assert_memory_equal(packed->strides, cases[i].strides, sizeof cases[i].strides);
        assert_true(outcome_compare(&got, cases[i].name, 2, 0, 2e-3));
        outcome_free(&got);
    }
}

static void a_mostly_packed_buffer_is_no_longer_needed(void **state)
{
    (void)state;
    sketch_start(CK_F32, 1);
    const ck_value y = sketch_gemm(sketch_input(TOKENS), sketch_weight(DIMS(WIDTH, WIDTH)));
    sketch_output(ADD(y, sketch_weight(DIMS(WIDTH))));
    outcome got = outcome_of_sketch();
    assert_int_equal(got.better.program->constant_count, 2);
    for (unsigned i = 0; i < 2; i++)
        assert_true(got.better.program->constants[i].buffer == REWRITE_DERIVED);
    assert_true(outcome_compare(&got, "remnants", 2, 3, 1e-5));
    outcome_free(&got);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spelled_functions_are_recognised), cmocka_unit_test(tails_are_fused),
        cmocka_unit_test(weights_are_packed_only_if_they_need_it),
        cmocka_unit_test(a_mostly_packed_buffer_is_no_longer_needed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
