/* Programs that are very small, very long, or ask for far more than their constants hold. */
#include "tests/unit/rewrite/interpret.h"

#define HUGE_SIDE (INT64_C(1) << 20)

static void one_op_passes_through(void **state)
{
    (void)state;
    sketch_start(CK_F16, 1);
    sketch_output(sketch_gemm(sketch_input(DIMS(BATCH, 9)), sketch_weight(DIMS(9, 9))));
    const outcome got = outcome_of_sketch();
    assert_null(got.better.program);
    assert_int_equal(got.better.derived_fd, -1);
}

static void the_longest_chains_are_rewritten(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        bool is_constant, is_dead;
        uint32_t most_ops;
    } cases[] = {{"live", false, false, IR_MAX_OPS / 16},
                 {"constant", true, false, 2},
                 {"dead", false, true, 1}};
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        sketch_start(CK_F32, 1);
        const ck_value x = sketch_input(DIMS(BATCH, 4));
        ck_value y = cases[i].is_constant ? sketch_weight(DIMS(4)) : x;
        for (unsigned op = 1; op < IR_MAX_OPS; op++)
            y = sketch_unary(op % 2 ? CK_FN_NEGATE : CK_FN_ABS, y);
        sketch_output(ADD(x, cases[i].is_dead ? x : y));
        outcome got = outcome_of_sketch();
        assert_in_range(got.better.program->op_count, 1, cases[i].most_ops);
        assert_true(outcome_compare(&got, cases[i].name, 2, 0, 0));
        outcome_free(&got);
    }
}

static void repeats_are_never_written_out(void **state)
{
    (void)state;
    sketch_start(CK_F32, 1);
    const ck_value square = sketch_expand(NUMBER(0.5), DIMS(HUGE_SIDE, HUGE_SIDE));
    const ck_value x = sketch_input(DIMS(BATCH, HUGE_SIDE));
    const ck_value column = sketch_expand(sketch_weight(DIMS(4, 1)), DIMS(4, HUGE_SIDE << 10));
    sketch_output(sketch_softmax(square, -1));
    sketch_output(sketch_reduce(CK_FOLD_SUM, square, 1));
    sketch_output(sketch_gemm(square, square));
    const ck_value modest = sketch_expand(NUMBER(0.5), DIMS(2048, 2048));
    sketch_output(sketch_gemm(modest, modest));
    sketch_output(sketch_reshape(column, DIMS(HUGE_SIDE << 12)));
    sketch_output(ADD(sketch_gemm(x, square), sketch_gemm(x, sketch_unary(CK_FN_EXP, square))));
    outcome got = outcome_of_sketch();
    assert_string_equal(got.summary, "softmax reduce gemm gemm gemm gemm(c)");
    assert_in_range(got.better.derived_bytes, 0, 4096);
    outcome_free(&got);
}

static void many_small_folds_share_one_budget(void **state)
{
    (void)state;
    sketch_start(CK_F32, 1);
    ck_value x = sketch_input(DIMS(1024, 2048));
    const ck_value row = sketch_weight(DIMS(2048));
    for (unsigned i = 0; i < 32; i++)
        x = ADD(x, MUL(sketch_weight(DIMS(1024, 1)), row));
    sketch_output(x);
    outcome got = outcome_of_sketch();
    assert_in_range(got.better.derived_bytes, 8 << 20, 65 << 20);
    outcome_free(&got);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(one_op_passes_through),
                                       cmocka_unit_test(the_longest_chains_are_rewritten),
                                       cmocka_unit_test(repeats_are_never_written_out),
                                       cmocka_unit_test(many_small_folds_share_one_budget)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
