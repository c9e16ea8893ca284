/* Derived sizes, symbolic shapes, several results and attributes, from the builder to the IR. */
#include "client/lib/builder.h"
#include "proto/ir/rules.h"
#include "tests/unit/proto/expect.h"

#define INPUT(builder, name, type, ...)                                                            \
    ck_builder_input(builder, name, type, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t),      \
                     (int64_t[]){__VA_ARGS__})

static ck_value reshape(ck_builder *builder, ck_value x, int64_t rows, int64_t columns)
{
    const ck_op op = {CK_OP_RESHAPE, .with.reshape = {2, {rows, columns}}};
    return ck_builder_op(builder, &op, &x, 1);
}

static ck_tensor shape_of(ck_builder *builder, ck_value value)
{
    ck_tensor shape;
    EXPECT_OK(ck_builder_shape(builder, value, &shape, &last_error));
    return shape;
}

static ir_program *finish(ck_builder *builder, ck_status want, const char *says)
{
    ir_program *program = NULL;
    EXPECT(builder_finish(builder, &program, &last_error), want, says);
    ck_builder_free(builder);
    return program;
}

static void sizes_are_derived_without_overflow(void **state)
{
    (void)state;
    static const struct {
        ck_size_function function;
        ck_status want;
        int64_t a, b, value;
        const char *says;
    } cases[] = {
        {CK_SIZE_ADD, CK_OK, INT64_MAX - 1, 1, INT64_MAX},
        {CK_SIZE_ADD, CK_ERR_RANGE, INT64_MAX, 1, .says = "+ 1, which overflows"},
        {CK_SIZE_SUBTRACT, CK_OK, 3, 3, 0},
        {CK_SIZE_SUBTRACT, CK_ERR_INVALID, 3, 4, .says = "3 - 4, which is negative"},
        {CK_SIZE_MULTIPLY, CK_OK, INT64_MAX, 0, 0},
        {CK_SIZE_MULTIPLY, CK_ERR_RANGE, INT64_C(1) << 62, 2, .says = "* 2, which overflows"},
        {CK_SIZE_DIVIDE, CK_OK, 7, 2, 3},
        {CK_SIZE_DIVIDE, CK_ERR_INVALID, 7, 0, .says = "7 divided by 0"},
        {CK_SIZE_MIN, CK_OK, 7, 2, 2},
        {CK_SIZE_MAX, CK_OK, 2, 7, 7},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        ck_builder *builder = ck_builder_create();
        const int64_t a = ck_builder_size(builder, "a", INT64_MAX);
        const int64_t b = ck_builder_size(builder, "b", INT64_MAX);
        const int64_t derived = ck_builder_size_of(builder, cases[i].function, a, b);
        assert_int_equal(ck_builder_size_of(builder, cases[i].function, a, b), derived);
        ck_builder_output(builder, "y",
                          ck_builder_copy(builder, INPUT(builder, "x", CK_U8, 0, a, b)));
        ir_program *program = finish(builder, CK_OK, "");
        const ck_tensor run[2] = {{.type = CK_U8, 3, {0, cases[i].a, cases[i].b}}};
        int64_t sizes[IR_MAX_SIZES];
        EXPECT(ir_bind_sizes(program, run, 2, sizes, &last_error), cases[i].want, cases[i].says);
        assert_true(cases[i].want || sizes[-1 - derived] == cases[i].value);
        ir_program_free(program);
    }
}

static void shapes_keep_their_symbols(void **state)
{
    (void)state;
    ck_builder *builder = ck_builder_create();
    const int64_t batch = ck_builder_size(builder, "batch", 9),
                  length = ck_builder_size(builder, "length", 9);
    const ck_value x = INPUT(builder, "x", CK_F16, batch, length, 8);
    const ck_value rows = reshape(builder, x, CK_SIZE_REST, 8);
    assert_int_equal(shape_of(builder, rows).shape[0],
                     ck_builder_size_of(builder, CK_SIZE_MULTIPLY, length, batch));
    const ck_op expand = {CK_OP_EXPAND, .with.reshape = {3, {length, length, 1}}};
    const ck_value wide = ck_builder_op(builder, &expand, &x, 1);
    assert_int_equal(shape_of(builder, wide).shape[0], CK_SIZE_UNKNOWN);
    assert_int_equal(shape_of(builder, wide).shape[1], length);
    ck_builder_output(builder, "rows", rows);
    ir_program *program = finish(builder, CK_OK, "");

    ir_shape shapes[3];
    uint64_t cost = 1;
    EXPECT_OK(ir_infer(program, NULL, shapes, &cost, &last_error));
    assert_int_equal(shapes[1].dims[0], ir_times(ir_symbol(0), ir_symbol(1)));
    int64_t sizes[] = {ir_symbol(0), 5, 0};
    EXPECT_OK(ir_derive_sizes(program, sizes, &last_error));
    EXPECT_OK(ir_infer(program, sizes, shapes, &cost, &last_error));
    assert_int_equal(shapes[1].dims[0], ir_times(ir_symbol(0), 5));
    assert_int_equal(shapes[1].dims[0], sizes[2]);
    assert_int_equal(cost, 0);
    assert_int_equal(ir_op_bound(&program->ops[1], sizes).with.reshape.shape[0], 5);
    ir_program_free(program);
}

static void several_results_are_consecutive_values(void **state)
{
    (void)state;
    ck_builder *builder = ck_builder_create();
    ck_op norm = ck_op_of(CK_OP_NORM);
    norm.with.norm.keeps_sum = 1;
    const ck_value x = INPUT(builder, "x", CK_F32, 2, 8);
    const ck_value first =
        ck_builder_op(builder, &norm, (ck_value[]){x, [CK_NORM_RESIDUAL] = x}, 4);
    INPUT(builder, "declared late", CK_F32, 1);
    ck_builder_output(builder, "sum", reshape(builder, first + 1, 4, 4));
    ir_program *program = finish(builder, CK_OK, "");
    assert_int_equal(program->value_count, 5);
    assert_int_equal(program->ops[1].operands[0], 4);
    assert_int_equal(program->ops[1].origin, 1);
    assert_int_equal(program->outputs->value, 5);
    ir_program_free(program);
}

static ir_program *append_to(bool copied, ck_status want, const char *says)
{
    ck_builder *builder = ck_builder_create();
    const ck_op append = ck_op_of(CK_OP_APPEND), same = ck_op_of(CK_OP_PERMUTE);
    const ck_value cache = INPUT(builder, "cache", CK_F16, 1, 2, 9, 8);
    const ck_value operands[] = {
        copied ? ck_builder_copy(builder, cache) : ck_builder_op(builder, &same, &cache, 1),
        INPUT(builder, "new", CK_F16, 1, 2, 1, 8), INPUT(builder, "starts", CK_I32, 1)};
    ck_builder_op(builder, &append, operands, 3);
    return finish(builder, want, says);
}

static void an_append_writes_an_input_and_needs_no_output(void **state)
{
    (void)state;
    ir_program *program = append_to(false, CK_OK, "");
    assert_true(program->inputs[0].written && !program->inputs[1].written);
    ir_program_free(program);
    append_to(true, CK_ERR_INVALID, "op 1 (append): the cache must be an input");
}

static void bad_ops_are_refused_alone_and_in_a_builder(void **state)
{
    (void)state;
    static const struct {
        ck_op op;
        size_t operands;
        ck_type type;
        ck_status want;
        const char *says;
    } cases[] = {
        {{(ck_op_kind)IR_GEMM}, 1, CK_F32, CK_ERR_INVALID, "unknown kind 2"},
        {{(ck_op_kind)IR_KINDS}, 1, CK_F32, CK_ERR_INVALID, "unknown kind"},
        {{CK_OP_CONCAT}, 11, CK_F32, CK_ERR_LIMIT, "concat has 11 operands"},
        {{CK_OP_CONCAT}, 0, CK_F32, CK_ERR_INVALID, "x0 is absent"},
        {{CK_OP_CONCAT}, 1, CK_I4, CK_ERR_INVALID, "x0 is i4"},
        {{CK_OP_CONCAT, CK_F16}, 1, CK_F32, CK_ERR_INVALID, "given as f16, but it can only be f32"},
        {{CK_OP_CONCAT, .with.concat = {INT64_MIN}}, 1, CK_F32, CK_ERR_INVALID, "has no axis"},
        {{CK_OP_EXPAND}, 2, CK_F32, CK_ERR_INVALID, "it has 2 operands, but takes 1"},
        {{CK_OP_EXPAND, .with.reshape = {9}}, 1, CK_F32, CK_ERR_INVALID, "the shape has rank 9"},
        {{CK_OP_EXPAND, .with.reshape = {1, {CK_SIZE_REST}}},
         1,
         CK_F32,
         CK_ERR_INVALID,
         "negative size"},
        {{CK_OP_RESHAPE, .with.reshape = {1, {-1}}}, 1, CK_F32, CK_ERR_INVALID, "negative size -1"},
        {{CK_OP_RESHAPE, .with.reshape = {2, {INT64_MAX, 6}}},
         1,
         CK_F32,
         CK_ERR_INVALID,
         "do not make"},
        {{CK_OP_RESHAPE, .with.reshape = {2, {0, CK_SIZE_REST}}},
         1,
         CK_F32,
         CK_ERR_INVALID,
         "do not make"},
        {{CK_OP_SLICE}, 1, CK_F32, CK_ERR_INVALID, "step is 0"},
        {{CK_OP_SLICE, .with.slice = {1, 1, 3, INT64_MAX}},
         1,
         CK_F32,
         CK_ERR_INVALID,
         "reach past"},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        const ck_tensor x = ck_tensor_view(0, 0, cases[i].type, 2, (int64_t[]){2, 3});
        const ck_tensor *const tensors[CK_MAX_OPERANDS + 1] = {&x, &x};
        ck_tensor results[CK_MAX_RESULTS];
        size_t count;
        EXPECT(
            ck_op_results(&cases[i].op, tensors, cases[i].operands, results, &count, &last_error),
            cases[i].want, cases[i].says);

        ck_builder *builder = ck_builder_create();
        const ck_value value = INPUT(builder, "x", x.type, 2, 3);
        const ck_value values[CK_MAX_OPERANDS + 1] = {value, value};
        assert_int_equal(ck_builder_op(builder, &cases[i].op, values, cases[i].operands), 0);
        EXPECT(ck_builder_shape(builder, value, results, &last_error), cases[i].want,
               cases[i].says);
        finish(builder, cases[i].want, cases[i].says);
    }
}

static void products_refuse_the_new_types(void **state)
{
    (void)state;
    for (ck_type type = CK_I64; type <= CK_U64; type++) {
        const ck_tensor whole = ck_tensor_view(0, 0, type, 2, (int64_t[]){2, 2});
        const ck_tensor half = ck_tensor_view(0, 0, CK_F16, 2, whole.shape);
        ck_gemm_desc gemms[] = {ck_gemm_of(&whole, &whole, NULL), ck_gemm_of(&half, &whole, NULL),
                                ck_gemm_of(&half, &half, NULL)};
        gemms[2].extras[0] = &whole;
        ck_tensor result;
        for (size_t i = 0; i < CK_COUNTOF(gemms); i++)
            EXPECT(ck_gemm_result(&gemms[i], &result, &last_error), CK_ERR_INVALID,
                   ck_type_name(type));
    }
}

/* `along` has a digit for each operand's axis, or - for none; NULL if the op does not split. */
static void expect_split(const ir_op *op, const ir_shape *const *operands, uint32_t axis,
                         const char *along)
{
    const ir_rules *rules = ir_rules_of(op->kind);
    ir_shape result;
    int64_t depth;
    int found[IR_MAX_OPERANDS];
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        found[i] = IR_NO_AXIS;
    EXPECT_OK(rules->infer(op, operands, &result, &depth, &last_error));
    assert_int_equal(rules->splits(op, operands, &result, axis, found), along != NULL);
    for (size_t i = 0; along && along[i]; i++)
        assert_int_equal(found[i], along[i] == '-' ? IR_NO_AXIS : along[i] - '0');
}

static void ops_split_only_where_indices_are_independent(void **state)
{
    (void)state;
    const ir_shape a = {CK_F16, 3, {2, 4, 4}}, b = {CK_F16, 3, {1, 4, 4}}, row = {CK_F16, 1, {4}};
    ir_shape scale = {CK_F32, 2, {4, 1}};
    const ir_shape *const operands[IR_MAX_OPERANDS] = {&a, &b, &row, &row, &scale};
    ir_op op = {IR_GEMM};
    expect_split(&op, operands, 0, "0----");
    expect_split(&op, operands, 1, "1---0");
    expect_split(&op, operands, 2, NULL);
    scale.dims[0] = 1;
    expect_split(&op, operands, 1, "1----");
    scale.dims[0] = 2;
    expect_split(&op, operands, 1, NULL);

    op = (ir_op){IR_EINSUM, .einsum = {{"bij", "bkk", "ibk"}}};
    expect_split(&op, operands, 0, "1-");
    expect_split(&op, operands, 1, "0-");
    expect_split(&op, operands, 2, NULL);

    op = (ir_op){CK_OP_CONCAT, .with.concat.axis = 0};
    const ir_shape *const pair[IR_MAX_OPERANDS] = {&a, &b};
    expect_split(&op, pair, 0, NULL);
    expect_split(&op, pair, 2, "22");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_derived_without_overflow),
        cmocka_unit_test(shapes_keep_their_symbols),
        cmocka_unit_test(several_results_are_consecutive_values),
        cmocka_unit_test(an_append_writes_an_input_and_needs_no_output),
        cmocka_unit_test(bad_ops_are_refused_alone_and_in_a_builder),
        cmocka_unit_test(products_refuse_the_new_types),
        cmocka_unit_test(ops_split_only_where_indices_are_independent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
