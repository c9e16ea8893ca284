/* What is dropped, merged and folded, and what must stay. */
#include "tests/unit/rewrite/interpret.h"

#define TOKENS DIMS(BATCH, LENGTH, 8)

enum {
    DEAD,
    TWICE,
    TWIN_OUTPUTS,
    CAST_BACK,
    ROUNDED,
    WRAPPED,
    DIAMOND,
    FOLDED,
    FOLDED_GEMM,
    BROADCAST_EXP
};

static ck_value tidied(int form)
{
    const ck_value x = sketch_input(TOKENS);
    const ck_type type = sketch_shape(x).type;
    const ck_value y = sketch_softmax(x, -1);
    switch (form) {
    case DEAD:
        sketch_softmax(y, 0);
        return y;
    case TWICE:
        return ADD(y, sketch_softmax(sketch_op((ir_op){IR_COPY, {x}}), -1));
    case TWIN_OUTPUTS:
        sketch_output(y);
        return sketch_softmax(x, -1);
    case CAST_BACK:
        return sketch_cast(sketch_cast(sketch_cast(y, type), CK_F64), type);
    case ROUNDED:
        return sketch_cast(sketch_cast(y, CK_BF16), type);
    case WRAPPED: {
        const ck_value small = sketch_cast(MUL(x, NUMBER(60)), CK_I8);
        return sketch_cast(MUL(small, small), type);
    }
    case DIAMOND: {
        const ck_value a = sketch_unary(CK_FN_EXP, x);
        return DIV(a, ADD(sketch_unary(CK_FN_SQRT, a), NUMBER(1)));
    }
    case FOLDED: {
        const ck_value turned = sketch_permute(sketch_weight(DIMS(2, 2)), DIMS(1, 0));
        const ck_value flat = sketch_reshape(turned, DIMS(4));
        return ADD(x, sketch_softmax(sketch_concat(flat, sketch_unary(CK_FN_EXP, flat), 0), 0));
    }
    case FOLDED_GEMM:
        return ADD(sketch_gemm(sketch_weight(DIMS(1, 1, 5)), sketch_weight(DIMS(5, 8))), NUMBER(1));
    default:
        return MUL(x, sketch_unary(CK_FN_EXP, sketch_expand(sketch_input(DIMS(8)), TOKENS)));
    }
}

static ck_value unread_gather(int index)
{
    const ck_value table = sketch_weight(DIMS(3, 8)), x = sketch_input(TOKENS);
    sketch_use(CK_I32);
    sketch_op((ir_op){CK_OP_GATHER, {table, NUMBER(index)}});
    return sketch_softmax(x, -1);
}

enum { MAP_BEFORE, COPY_BEFORE, READ_TWICE, VIEW_IS_OUTPUT };

static ck_value around_append(int form)
{
    const ck_value cache = sketch_input(DIMS(BATCH, 1, 8, 8));
    const ck_value fresh = sketch_input(DIMS(BATCH, 1, LENGTH, 8));
    sketch_program()->inputs[cache - 1].written = true;
    const ck_value before =
        form == COPY_BEFORE ? sketch_op((ir_op){IR_COPY, {cache}}) : sketch_unary(CK_FN_ABS, cache);
    const ck_value written = sketch_reshape(cache, sketch_shape(cache));
    if (form == VIEW_IS_OUTPUT)
        sketch_output(written);
    sketch_use(CK_I32);
    const ck_value after = sketch_op(
        (ir_op){CK_OP_APPEND,
                {form == VIEW_IS_OUTPUT ? written : cache, fresh, sketch_input(DIMS(BATCH))}});
    return SUB(before, form == READ_TWICE ? sketch_unary(CK_FN_ABS, cache) : after);
}

static void programs_are_tidied(void **state)
{
    (void)state;
    static const pattern cases[] = {
        {"a dead op", tidied, DEAD, "softmax"},
        {"an op done twice", tidied, TWICE, "softmax map"},
        {"equal outputs", tidied, TWIN_OUTPUTS, "softmax copy"},
        {"a cast and its inverse", tidied, CAST_BACK, "softmax"},
        {"a cast that rounds", tidied, ROUNDED, "softmax map", CK_F32},
        {"integers that wrap", tidied, WRAPPED, "map"},
        {"a map with two users in one", tidied, DIAMOND, "map"},
        {"a constant subgraph", tidied, FOLDED, "map"},
        {"a constant output", tidied, FOLDED_GEMM, "copy"},
        {"a costly map that is broadcast", tidied, BROADCAST_EXP, "map map"},
        {"a gather that cannot fail", unread_gather, 2, "softmax"},
        {"a gather that fails", unread_gather, 3, "gather softmax"},
        {"a read before an append", around_append, MAP_BEFORE, "map append map"},
        {"a copy before an append", around_append, COPY_BEFORE, "copy append map"},
        {"a written view that is an output", around_append, VIEW_IS_OUTPUT, "map append map"},
        {"equal reads around an append", around_append, READ_TWICE, "map append map"},
    };
    patterns_check(cases, CK_COUNTOF(cases));
}

static void chains_of_views_are_merged(void **state)
{
    (void)state;
    sketch_start(CK_F32, 1);
    ck_value x = sketch_input(TOKENS);
    x = sketch_reshape(sketch_reshape(x, DIMS(ROWS, 2, 4)), TOKENS);
    x = sketch_slice(sketch_expand(x, DIMS(1, 8)), 1, 0, LENGTH);
    x = sketch_permute(sketch_permute(x, DIMS(1, 0, 2)), DIMS(0, 2, 1));
    sketch_output(sketch_softmax(x, 1));
    outcome got = outcome_of_sketch();
    const ir_op *ops = got.better.program->ops;
    assert_int_equal(got.better.program->op_count, 2);
    assert_int_equal(ops[0].kind, CK_OP_PERMUTE);
    assert_int_equal(ops[0].origin, 5);
    assert_int_equal(ops[1].origin, 6);
    assert_true(outcome_compare(&got, "views", 2, 3, 0));
    outcome_free(&got);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(programs_are_tidied),
                                       cmocka_unit_test(chains_of_views_are_merged)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
