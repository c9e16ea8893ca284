/* Attention and rotary embedding, as exporters spell them out. */
#include "tests/unit/rewrite/interpret.h"

#include <float.h>
#include <math.h>

#define DIM 8
#define TABLE 16
#define SCORES DIMS(BATCH, HEADS, LENGTH, LENGTH)

static ck_value heads_of(int64_t heads)
{
    return sketch_permute(sketch_input(DIMS(BATCH, LENGTH, heads, DIM)), DIMS(0, 2, 1, 3));
}

static ck_value transposed(ck_value x)
{
    return sketch_permute(x, DIMS(0, 1, 3, 2));
}

static ck_value plain_scores(void)
{
    const ck_value q = heads_of(HEADS);
    return DIV(sketch_gemm(q, transposed(heads_of(HEADS))), NUMBER(sqrt(DIM)));
}

static ck_value weigh(ck_value scores)
{
    return sketch_gemm(sketch_softmax(scores, -1), heads_of(HEADS));
}

static double lowest(ck_value x)
{
    const ck_type type = sketch_shape(x).type;
    return type == CK_F16 ? -65504 : type == CK_BF16 ? -0x1.fep127 : -FLT_MAX;
}

/* True for the keys that count. The last sequence has none. */
static ck_value padding(ck_type then)
{
    sketch_use(CK_BOOL);
    const ck_value mask =
        sketch_reshape(sketch_input(DIMS(BATCH, LENGTH)), DIMS(BATCH, 1, 1, LENGTH));
    sketch_use(then);
    return sketch_expand(mask, DIMS(BATCH, 1, LENGTH, LENGTH));
}

static ck_value additive_padding(ck_value scores)
{
    const ck_type type = sketch_shape(scores).type;
    const ck_value hidden = SUB(NUMBER(1), sketch_cast(padding(type), type));
    return sketch_where(sketch_cast(hidden, CK_BOOL), NUMBER(lowest(scores)), hidden);
}

static ck_value corner(ck_value table)
{
    return sketch_slice(sketch_slice(table, 0, 0, LENGTH), 1, 0, LENGTH);
}

static ck_value tril(ck_value scores, int64_t shift)
{
    sketch_use(CK_BOOL);
    const ck_value table = sketch_triangle(TABLE, shift, 1, 0);
    sketch_use(sketch_shape(scores).type);
    return sketch_where(corner(table), scores, NUMBER(lowest(scores)));
}

static ck_value future_by_index(void)
{
    ir_op op = {CK_OP_MAP, .with.map = {2, {LENGTH, LENGTH}}};
    ck_map_attributes *map = &op.with.map;
    const int row = ck_map_append(map, CK_FN_INDEX, 1, 0, 0);
    ck_map_append(map, CK_FN_LESS, row, ck_map_append(map, CK_FN_INDEX, 0, 0, 0), 0);
    return sketch_op(op);
}

enum {
    UNMASKED,
    BERT,
    FINITE_FILL,
    GPT2,
    GPT2_PADDED,
    ADDED_CAUSAL,
    INDEX_CAUSAL,
    TRILU,
    ANTICAUSAL,
    SHIFTED,
    ZEROS,
    MILD_FILL,
    PER_HEAD
};

static ck_value masked(int form)
{
    const ck_value scores = plain_scores();
    const ck_type type = sketch_shape(scores).type;
    switch (form) {
    case BERT:
        return weigh(ADD(scores, additive_padding(scores)));
    case FINITE_FILL:
        return weigh(sketch_where(padding(type), scores, NUMBER(lowest(scores))));
    case GPT2:
    case SHIFTED:
        return weigh(tril(scores, form == SHIFTED));
    case GPT2_PADDED:
        return weigh(ADD(tril(scores, 0), additive_padding(scores)));
    case ADDED_CAUSAL:
        return weigh(ADD(corner(sketch_triangle(TABLE, 0, 0, -INFINITY)), scores));
    case INDEX_CAUSAL:
        return weigh(sketch_where(future_by_index(), NUMBER(-INFINITY), scores));
    case TRILU:
    case ANTICAUSAL: {
        const ck_value ones = sketch_expand(NUMBER(1), DIMS(LENGTH, LENGTH));
        const ck_value lower = sketch_where(future_by_index(), NUMBER(0), ones);
        const ck_value hidden = sketch_binary(CK_FN_EQUAL, lower, NUMBER(form == ANTICAUSAL));
        return weigh(ADD(scores, sketch_where(hidden, NUMBER(lowest(scores)), NUMBER(0))));
    }
    case ZEROS:
        return weigh(ADD(scores, corner(sketch_triangle(TABLE, 0, 0, 0))));
    case MILD_FILL:
        return weigh(sketch_where(padding(type), scores, NUMBER(-3)));
    case PER_HEAD:
        return weigh(MUL(ADD(scores, sketch_input(DIMS(HEADS, 1, LENGTH))), NUMBER(0.5)));
    default:
        return weigh(scores);
    }
}

enum { IS_NAN, SAFE_SOFTMAX, GUARD_OF_ONE };

static ck_value guarded(int form)
{
    const ck_value plain = plain_scores();
    const ck_value scores =
        sketch_where(padding(sketch_shape(plain).type), plain, NUMBER(-INFINITY));
    const ck_value p = sketch_softmax(scores, -1);
    const ck_value visible =
        sketch_unary(CK_FN_NOT, sketch_binary(CK_FN_EQUAL, scores, NUMBER(-INFINITY)));
    const ck_value empty = form == SAFE_SOFTMAX
                               ? sketch_unary(CK_FN_NOT, sketch_reduce(CK_FOLD_MAX, visible, 1))
                               : sketch_unary(CK_FN_IS_NAN, p);
    const ck_value zeros = sketch_expand(NUMBER(form == GUARD_OF_ONE), SCORES);
    return sketch_gemm(sketch_where(empty, zeros, p), heads_of(HEADS));
}

static ck_value repeated(ck_value x, int axis)
{
    const ck_value apart = sketch_reshape(x, DIMS(BATCH, axis ? 2 : 1, axis ? 1 : 2, LENGTH, DIM));
    return sketch_reshape(sketch_expand(apart, DIMS(BATCH, 2, 2, LENGTH, DIM)),
                          DIMS(BATCH, HEADS, LENGTH, DIM));
}

/* As PyTorch's matmul does. */
static ck_value folded_product(ck_value a, ck_value b, int64_t k, int64_t n)
{
    const ck_value product = sketch_gemm(sketch_reshape(a, DIMS(BATCH_HEADS, LENGTH, k)),
                                         sketch_reshape(b, DIMS(BATCH_HEADS, k, n)));
    return sketch_reshape(product, DIMS(BATCH, HEADS, LENGTH, n));
}

enum { LLAMA, TILED_HEADS, LLAMA_BMM };

static ck_value grouped(int form)
{
    const ck_value q = heads_of(HEADS), kt = transposed(repeated(heads_of(2), form != TILED_HEADS));
    const ck_value v = repeated(heads_of(2), form != TILED_HEADS);
    const ck_value scores =
        form == LLAMA_BMM ? folded_product(q, kt, DIM, LENGTH) : sketch_gemm(q, kt);
    const ck_value wide = sketch_softmax(sketch_cast(MUL(scores, NUMBER(0.25)), CK_F32), -1);
    const ck_value p = sketch_cast(wide, sketch_shape(q).type);
    return form == LLAMA_BMM ? folded_product(p, v, LENGTH, DIM) : sketch_gemm(p, v);
}

enum { SPLIT_SCALE, THREE_AXES, OTHER_AXIS, PROBABILITIES_KEPT, WIDE_HEADS };

static ck_value arranged(int form)
{
    if (form == SPLIT_SCALE) {
        const ck_value q = MUL(heads_of(HEADS), NUMBER(0.5));
        const ck_value k = sketch_reshape(heads_of(HEADS), DIMS(BATCH_HEADS, LENGTH, DIM));
        const ck_value kt =
            sketch_reshape(sketch_permute(k, DIMS(0, 2, 1)), DIMS(BATCH, HEADS, DIM, LENGTH));
        return weigh(sketch_gemm(q, MUL(kt, NUMBER(0.5))));
    }
    const ck_value x = sketch_input(DIMS(BATCH, LENGTH, form == WIDE_HEADS ? 264 : DIM));
    const ck_value scores =
        ADD(sketch_gemm(x, sketch_permute(x, DIMS(0, 2, 1))), sketch_input(DIMS(BATCH, 1, LENGTH)));
    const ck_value p = sketch_softmax(scores, form == OTHER_AXIS ? 1 : 2);
    if (form == PROBABILITIES_KEPT)
        sketch_output(p);
    return sketch_gemm(p, x);
}

static void attention_is_recognised(void **state)
{
    (void)state;
    static const pattern cases[] = {
        {"no mask", masked, UNMASKED, "attention"},
        {"additive padding", masked, BERT, "map attention(mask)", CK_F32},
        {"additive padding", masked, BERT, "map attention(mask)", CK_BF16},
        {"a finite fill weighs a hidden row evenly", masked, FINITE_FILL, "map attention(mask)"},
        {"a slice of a triangle", masked, GPT2, "attention(causal)"},
        {"a finite triangle beside padding", masked, GPT2_PADDED, "map attention(mask)", CK_F32},
        {"an added triangle", masked, ADDED_CAUSAL, "attention(causal)"},
        {"compared indices", masked, INDEX_CAUSAL, "attention(causal)"},
        {"a triangle through several maps", masked, TRILU, "attention(causal)"},
        {"its opposite", masked, ANTICAUSAL, "map attention(mask)", CK_F32},
        {"a triangle off the diagonal", masked, SHIFTED, "map attention(mask)"},
        {"a mask of zeros", masked, ZEROS, "attention"},
        {"a scale after the mask", masked, PER_HEAD, "map attention(mask)"},
        {"a fill that hides nothing", masked, MILD_FILL, "gemm map softmax gemm"},
        {"a guard against NaN", guarded, IS_NAN, "attention(mask)"},
        {"a guard against hidden rows", guarded, SAFE_SOFTMAX, "attention(mask)"},
        {"a guard that gives ones", guarded, GUARD_OF_ONE, "gemm map softmax map gemm"},
        {"repeated heads", grouped, LLAMA, "attention"},
        {"heads repeated in another order", grouped, TILED_HEADS, "attention"},
        {"products over one batch axis", grouped, LLAMA_BMM, "attention"},
        {"the scale on q and k", arranged, SPLIT_SCALE, "attention"},
        {"three axes", arranged, THREE_AXES, "attention(mask)"},
        {"softmax down the columns", arranged, OTHER_AXIS, "gemm(c) softmax gemm"},
        {"probabilities that are an output", arranged, PROBABILITIES_KEPT, "gemm(c) softmax gemm"},
        {"heads past the limit", arranged, WIDE_HEADS, "gemm(c) softmax gemm"},
    };
    patterns_check(cases, CK_COUNTOF(cases));
}

static void attention_reads_nothing_expanded(void **state)
{
    (void)state;
    static const struct {
        ck_value (*write)(int form);
        int form;
        unsigned position;
        int64_t dims[4];
    } cases[] = {
        {masked, BERT, CK_ATTENTION_MASK, {3, 1, 1, 5}},
        {guarded, IS_NAN, CK_ATTENTION_MASK, {3, 1, 1, 5}},
        {grouped, LLAMA, CK_ATTENTION_K, {3, 2, 5, DIM}},
        {grouped, LLAMA_BMM, CK_ATTENTION_V, {3, 2, 5, DIM}},
        {grouped, TILED_HEADS, CK_ATTENTION_K, {3, HEADS, 5, DIM}},
    };
    for (size_t i = 0; i < CK_COUNTOF(cases); i++) {
        sketch_start(CK_F16, 1);
        sketch_output(cases[i].write(cases[i].form));
        outcome got = outcome_of_sketch();
        const ir_program *program = got.better.program;
        ir_shape shapes[64];
        uint64_t cost;
        assert_in_range(program->value_count, 1, CK_COUNTOF(shapes));
        assert_int_equal(ir_infer(program, (int64_t[]){3, 5, 15, 12}, shapes, &cost, NULL), CK_OK);
        const ck_value read = program->ops[program->op_count - 1].operands[cases[i].position];
        assert_memory_equal(shapes[read - 1].dims, cases[i].dims, sizeof cases[i].dims);
        outcome_free(&got);
    }
}

enum { COMPUTED_TABLE, CONSTANT_TABLE, UNEQUAL_HALVES, NOT_NEGATED };

static ck_value rotated(int form)
{
    const ck_value x = heads_of(HEADS);
    const ck_value half = form == COMPUTED_TABLE ? sketch_input(DIMS(BATCH, LENGTH, DIM / 2))
                                                 : sketch_weight(DIMS(TABLE, DIM / 2));
    const ck_value angles =
        sketch_concat(half, form == UNEQUAL_HALVES ? ADD(half, half) : half, -1);
    ck_value tables[] = {sketch_unary(CK_FN_COS, angles), sketch_unary(CK_FN_SIN, angles)};
    for (size_t i = 0; i < CK_COUNTOF(tables); i++)
        tables[i] = form == COMPUTED_TABLE ? sketch_reshape(tables[i], DIMS(BATCH, 1, LENGTH, DIM))
                                           : sketch_slice(tables[i], 0, 0, LENGTH);
    const ck_value second = sketch_slice(x, 3, DIM / 2, DIM / 2);
    const ck_value turned =
        sketch_concat(form == NOT_NEGATED ? second : sketch_unary(CK_FN_NEGATE, second),
                      sketch_slice(x, 3, 0, DIM / 2), -1);
    return ADD(MUL(x, tables[0]), MUL(turned, tables[1]));
}

static void rotary_embedding_is_recognised(void **state)
{
    (void)state;
    static const pattern cases[] = {
        {"a computed table", rotated, COMPUTED_TABLE, "concat map map rope"},
        {"a constant table", rotated, CONSTANT_TABLE, "rope"},
        {"halves that differ", rotated, UNEQUAL_HALVES, "map concat map"},
        {"no negation", rotated, NOT_NEGATED, "concat map"},
    };
    patterns_check(cases, CK_COUNTOF(cases));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(attention_is_recognised),
                                       cmocka_unit_test(attention_reads_nothing_expanded),
                                       cmocka_unit_test(rotary_embedding_is_recognised)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
