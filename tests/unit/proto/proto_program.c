#include "proto/frame.h"
#include "proto/ir/program.h"
#include "tests/unit/proto/expect.h"

/* y = copy(x w + 2 r), where x is [rows, 4] and r is [rows, 3]. */
static struct parts {
    ir_size sizes[1];
    ir_input inputs[2];
    ck_tensor constants[1];
    ir_op ops[2];
    ir_output outputs[2];
} parts;

static const struct parts sound = {
    .sizes = {{"rows", 100}},
    .inputs = {{"x", {CK_F16, 2, {-1, 4}}}, {"r", {CK_F32, 2, {-1, 3}}}},
    .constants = {{5, 0, CK_F16, 2, {4, 3}, {3, 1}}},
    .ops = {{.kind = IR_GEMM, .operands = {1, 3, 2}, .gemm = {1, 2, CK_RELU}},
            {.kind = IR_COPY, .operands = {4}}},
    .outputs = {{"y", 5}, {"z", 4}},
};

static const ir_program draft = {
    1, 2, 1, 2, 2, parts.sizes, parts.inputs, parts.constants, parts.ops, parts.outputs};

static Wire__CreateProgram *describe(void)
{
    Wire__CreateProgram *message;
    parts = sound;
    EXPECT_OK(ir_program_encode(&draft, &message, &last_error));
    return message;
}

static ir_program *parse(Wire__CreateProgram *message)
{
    ir_program *program;
    EXPECT_OK(ir_program_parse(message, &program, &last_error));
    free(message);
    return program;
}

static void parsing_settles_types_and_drops_an_unread_c(void **state)
{
    (void)state;
    Wire__CreateProgram *message = describe();
    message->ops[0]->reals[1] = 0;
    ir_program *program = parse(message);
    assert_int_equal(program->ops[0].operands[IR_GEMM_C], 0);
    assert_int_equal(program->ops[0].gemm.activation, CK_RELU);
    assert_int_equal(program->ops[1].type, CK_F16);
    assert_int_equal(program->ops[1].result, 5);
    ir_program_free(program);
}

static void expect_refusal(Wire__CreateProgram *message, ck_status want, const char *says)
{
    ir_program *program;
    EXPECT(ir_program_parse(message, &program, &last_error), want, says);
    free(message);
}

#define REFUSED(change, want, says)                                                                \
    do {                                                                                           \
        Wire__CreateProgram *m = describe();                                                       \
        m->change;                                                                                 \
        expect_refusal(m, (want), (says));                                                         \
    } while (0)

static void bad_descriptions_are_refused(void **state)
{
    (void)state;
    REFUSED(n_ops = IR_MAX_OPS + 1, CK_ERR_LIMIT, "16385 ops");
    REFUSED(n_inputs = 127, CK_ERR_LIMIT, "129 inputs and outputs");
    REFUSED(n_outputs = 0, CK_ERR_INVALID, "no output");
    REFUSED(sizes[0]->max = -1, CK_ERR_INVALID, "size rows has the negative maximum -1");
    REFUSED(inputs[0]->name = "", CK_ERR_INVALID, "an input has no name");
    REFUSED(inputs[0]->name = "r", CK_ERR_INVALID, "two inputs are named r");
    REFUSED(inputs[0]->n_shape = 9, CK_ERR_INVALID, "x has rank 9");
    REFUSED(inputs[0]->n_shape = 1, CK_ERR_INVALID, "a is [?], of rank 1");
    REFUSED(inputs[0]->shape[0] = INT64_MIN, CK_ERR_INVALID, "none of the 1 named sizes");
    REFUSED(inputs[0]->shape[1] = 5, CK_ERR_INVALID, "op 0 (gemm): a is [?, 5] and b is [4, 3]");
    REFUSED(inputs[0]->type = CK_U8, CK_ERR_INVALID, "a is u8");
    REFUSED(inputs[0]->type = CK_BF16, CK_ERR_INVALID, "a is bf16 and b is f16");
    REFUSED(inputs[1]->type = CK_I8, CK_ERR_INVALID, "c is i8");
    REFUSED(inputs[1]->shape[1] = 2, CK_ERR_INVALID, "c is [?, 2], but the product is [?, 3]");
    REFUSED(constants[0]->n_strides = 1, CK_ERR_INVALID, "rank 2, but 1 strides");
    REFUSED(constants[0]->shape[0] = -1, CK_ERR_INVALID, "constant 0 has the negative size");
    REFUSED(ops[0]->kind = 77, CK_ERR_INVALID, "unknown kind 77");
    REFUSED(ops[0]->type = 77, CK_ERR_INVALID, "unknown type 77");
    REFUSED(ops[0]->type = CK_F64, CK_ERR_INVALID, "d is f64");
    REFUSED(ops[0]->operands[0] = 4, CK_ERR_INVALID, "a is value 4, but only 3 come before");
    REFUSED(ops[0]->operands[3] = 2, CK_ERR_INVALID, "bias is [?, 3], of rank 2");
    REFUSED(ops[0]->n_operands = 1, CK_ERR_INVALID, "b is absent");
    REFUSED(ops[0]->n_operands = 2, CK_ERR_INVALID, "beta is 2, but c is absent");
    REFUSED(ops[0]->n_operands = 11, CK_ERR_INVALID, "11 operands, but takes 10");
    REFUSED(ops[0]->n_reals = 3, CK_ERR_INVALID, "3 reals");
    REFUSED(ops[0]->integers[0] = 7, CK_ERR_INVALID, "unknown activation 7");
    REFUSED(ops[1]->type = CK_F32, CK_ERR_INVALID, "op 1 (copy): from is f16");
    REFUSED(outputs[0]->value = 3, CK_ERR_INVALID, "not an op's result");
    REFUSED(outputs[0]->value = 6, CK_ERR_INVALID, "not an op's result");
    REFUSED(outputs[0]->value = 4, CK_ERR_INVALID, "y and z have the same value");
}

static ck_status check_run(const ir_program *program, const ck_tensor *run, uint64_t *cost)
{
    int64_t sizes[IR_MAX_SIZES];
    ir_shape shapes[5];
    CK_TRY(ir_bind_sizes(program, run, 4, sizes, &last_error));
    CK_TRY(ir_infer(program, sizes, shapes, cost, &last_error));
    return ir_check_outputs(program, shapes, run + 2, &last_error);
}

static void runs_are_checked_against_the_program(void **state)
{
    (void)state;
    static const struct {
        int64_t x_rows, x_columns, r_rows, y_rows, y_stride;
        ck_status want;
        const char *says;
    } cases[] = {
        {100, 4, 100, 100, 3, CK_OK, ""},
        {0, 4, 0, 0, 3, CK_OK, ""},
        {101, 4, 101, 101, 3, CK_ERR_LIMIT, "input x makes size rows 101; its maximum is 100"},
        {2, 4, 3, 2, 3, CK_ERR_INVALID, "input r makes size rows 3, but input x made it 2"},
        {2, 5, 2, 2, 3, CK_ERR_INVALID, "input x is f16 [2, 5], but the program takes f16 [?, 4]"},
        {2, 4, 2, 1, 3, CK_ERR_INVALID, "output y is f16 [1, 3], but the result is f16 [2, 3]"},
        {2, 4, 2, 2, 2, CK_ERR_INVALID, "y is written, but its elements may overlap"},
    };
    ir_program *program = parse(describe());
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        const ck_tensor y = {1, 0, CK_F16, 2, {cases[i].y_rows, 3}, {cases[i].y_stride, 1}};
        const ck_tensor run[] = {{1, 0, CK_F16, 2, {cases[i].x_rows, cases[i].x_columns}, {0}},
                                 {1, 0, CK_F32, 2, {cases[i].r_rows, 3}, {0}},
                                 y,
                                 y};
        uint64_t cost = 0;
        EXPECT(check_run(program, run, &cost), cases[i].want, cases[i].says);
        const int64_t rows = cases[i].x_rows, read = rows ? rows * (4 + 3 + 3) + 12 : 0;
        if (cases[i].want == CK_OK)
            assert_int_equal(cost, rows * 3 * (4 + 1 + 1) + read * IR_READ_COST);
    }
    EXPECT(ir_check_count(program, 3, &last_error), CK_ERR_INVALID, "2 inputs and 2 outputs");

    ir_shape shapes[5];
    uint64_t cost;
    EXPECT_OK(ir_infer(program, &(int64_t){INT64_MAX / 6}, shapes, &cost, &last_error));
    assert_int_equal(cost, UINT64_MAX);
    EXPECT(ir_infer(program, &(int64_t){INT64_MAX}, shapes, &cost, &last_error), CK_ERR_RANGE,
           "the result overflows");
    ir_program_free(program);
}

static void gemm_batches_only_over_shared_weights(void **state)
{
    (void)state;
    ir_op gemm = sound.ops[0];
    const unsigned b = 1u << IR_GEMM_B, bias = 1u << IR_GEMM_BIAS;
    assert_true(ir_op_batches_by_rows(&gemm, b));
    assert_false(ir_op_batches_by_rows(&gemm, ~b));
    gemm.operands[IR_GEMM_BIAS] = 1;
    assert_false(ir_op_batches_by_rows(&gemm, b));
    assert_true(ir_op_batches_by_rows(&gemm, b | bias));
    assert_false(ir_op_batches_by_rows(&sound.ops[1], 0));
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        assert_int_equal(ir_op_works_in_place(&gemm, i), i == IR_GEMM_C);
}

static void largest_program_fits_a_frame(void **state)
{
    (void)state;
    static ck_tensor constants[IR_MAX_CONSTANTS];
    static ir_op ops[IR_MAX_OPS];
    static uint8_t packed[FRAME_MAX_BYTES];
    for (uint32_t i = 0; i < IR_MAX_CONSTANTS; i++)
        constants[i] = (ck_tensor){i, UINT64_C(1) << 40, CK_F16, 2, {4096, 4096}, {4096, 1}};
    for (uint32_t i = 0; i < IR_MAX_OPS; i++)
        ops[i] = (ir_op){.kind = IR_GEMM, .operands = {IR_MAX_CONSTANTS + i, 1}};
    const ir_program large = {
        0,    0,    IR_MAX_CONSTANTS, IR_MAX_OPS, 1,
        NULL, NULL, constants,        ops,        &(ir_output){"y", IR_MAX_CONSTANTS + IR_MAX_OPS}};
    Wire__CreateProgram *message;
    EXPECT_OK(ir_program_encode(&large, &message, &last_error));
    assert_in_range(wire__create_program__get_packed_size(message), 1, sizeof packed);
    frame_reader reader = {.body = packed};
    reader.length = (uint32_t)wire__create_program__pack(message, packed);
    ir_program_free(parse(message));

    ProtobufCMessage *unpacked;
    EXPECT_OK(frame_unpack(&reader, &wire__create_program__descriptor, &unpacked, &last_error));
    reader.body = NULL;
    frame_reset(&reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parsing_settles_types_and_drops_an_unread_c),
        cmocka_unit_test(bad_descriptions_are_refused),
        cmocka_unit_test(runs_are_checked_against_the_program),
        cmocka_unit_test(gemm_batches_only_over_shared_weights),
        cmocka_unit_test(largest_program_fits_a_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
