#include "tests/unit/rewrite/random_program.h"

#include "tests/unit/rewrite/spelled.h"

#define MOST_ELEMENTS 4096 /* with 3 for each size */

static ck_value pool[RANDOM_MOST_STEPS + 4];
static uint32_t pooled;

/* Mostly the latest, which makes the chains that can be fused. */
static ck_value pick(void)
{
    return pool[sketch_random(3) ? pooled - 1 : sketch_random(pooled)];
}

/* Something that probably broadcasts with x. */
static ck_value partner(ck_value x)
{
    ir_shape shape = sketch_shape(x);
    const uint32_t choice = sketch_random(6);
    if (choice == 0)
        return NUMBER(0.25 * (1 + sketch_random(8)));
    if (choice <= 2)
        return pool[sketch_random(pooled)];
    ir_shape part = {.rank = sketch_random(shape.rank + 1)};
    for (uint32_t axis = 0; axis < part.rank; axis++) {
        const int64_t size = shape.dims[shape.rank - part.rank + axis];
        part.dims[axis] = sketch_random(3) && (size >= 0 || choice == 3) ? size : 1;
    }
    const ck_value made = choice == 3 ? sketch_input(part) : sketch_weight(part);
    return sketch_random(3) ? made : sketch_expand(made, shape);
}

static ck_value elementwise(ck_value x)
{
    static const ck_function unary[] = {CK_FN_NEGATE, CK_FN_ABS,  CK_FN_RELU,
                                        CK_FN_GELU,   CK_FN_TANH, CK_FN_SIGMOID};
    static const ck_function binary[] = {CK_FN_ADD, CK_FN_ADD, CK_FN_SUBTRACT, CK_FN_MULTIPLY,
                                         CK_FN_MAX};
    if (!sketch_random(3))
        return sketch_unary(unary[sketch_random(CK_COUNTOF(unary))], x);
    const ck_value pair[] = {x, partner(x)};
    const uint32_t first = sketch_random(2);
    return sketch_binary(binary[sketch_random(CK_COUNTOF(binary))], pair[first], pair[!first]);
}

static ck_value swapped(ck_value x, uint32_t one, uint32_t other)
{
    ir_shape axes = DIMS(0, 1, 2, 3, 4, 5, 6, 7);
    axes.dims[one] = other;
    axes.dims[other] = one;
    return sketch_permute(x, axes);
}

static ck_value rearranged(ck_value x)
{
    ir_shape shape = sketch_shape(x);
    const uint32_t axis = sketch_random(shape.rank), choice = sketch_random(6);
    const int64_t size = shape.dims[axis];
    int64_t *at = &shape.dims[axis];
    if (choice == 0)
        return swapped(x, axis, sketch_random(shape.rank));
    if (choice == 1)
        return sketch_slice(x, axis, size > 1, size > 1 ? size - 1 : size);
    if (choice == 2)
        return sketch_concat(x, pick(), axis);
    if (choice == 3 && axis + 1 < shape.rank) {
        memmove(at, at + 1, (--shape.rank - axis) * sizeof *at);
        *at = CK_SIZE_REST;
        return sketch_reshape(x, shape);
    }
    if (shape.rank == 5)
        return 0;
    memmove(at + 1, at, (shape.rank++ - axis) * sizeof *at);
    at[0] = size == ROWS ? BATCH : size > 0 && size % 2 == 0 ? 2 : 1;
    at[1] = size == ROWS ? LENGTH : size > 0 ? size / at[0] : size;
    const ck_value split = sketch_reshape(x, shape);
    at[0] = at[0] == 1 ? 2 : at[0];
    return choice == 4 ? split : sketch_expand(split, shape);
}

static ck_value attended(ck_value x)
{
    const uint32_t rank = sketch_shape(x).rank;
    /* Not -inf, as attention that is recognised gives zeros in place of NaN. */
    const double hidden = sketch_shape(x).type == CK_F16 ? -3e4 : -1e30;
    const ck_value k = sketch_random(2) ? x : sketch_unary(CK_FN_TANH, x);
    ck_value scores =
        rank < 2 ? 0 : sketch_gemm(sketch_unary(CK_FN_TANH, x), swapped(k, rank - 1, rank - 2));
    for (uint32_t i = sketch_random(3); scores && i > 0; i--) {
        const ck_value other = partner(scores);
        const uint32_t choice = sketch_random(3);
        scores = choice == 0   ? ADD(scores, other)
                 : choice == 1 ? DIV(scores, NUMBER(2))
                               : sketch_where(sketch_binary(CK_FN_LESS, NUMBER(0.1234), other),
                                              scores, NUMBER(hidden));
    }
    return sketch_gemm(sketch_softmax(scores, -1), x);
}

static ck_value convolved(ck_value x)
{
    const ir_shape shape = sketch_shape(x);
    const int64_t side = sketch_random(2) ? 1 : 3, channels = shape.dims[1];
    const ck_value y =
        sketch_conv(x, sketch_weight(DIMS(channels, channels, side, side)), side / 2);
    return sketch_random(2) ? y : spelled_batch_norm(y);
}

static ck_value grow(ck_value x)
{
    switch (sketch_random(14)) {
    case 0:
    case 1:
        return spelled_linear(x, 4 << sketch_random(2));
    case 2:
    case 3:
        return rearranged(x);
    case 4:
        return spelled_activation((int)sketch_random(ACTIVATION_FORMS), x);
    case 5:
        return spelled_norm((int)sketch_random(NORM_FORMS), x);
    case 6:
        return attended(x);
    case 7:
        return convolved(x);
    case 8:
        return sketch_random(2) ? sketch_cast(sketch_cast(x, CK_F64), CK_F32)
                                : sketch_gemm(x, pick());
    default:
        return elementwise(x);
    }
}

static bool is_small(ck_value x)
{
    const ir_shape shape = sketch_shape(x);
    int64_t elements = 1;
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] == IR_UNKNOWN)
            return false;
        elements *= shape.dims[axis] < 0 ? 3 : shape.dims[axis];
    }
    return shape.rank > 0 && elements <= MOST_ELEMENTS;
}

void random_program(unsigned seed, ck_type type, unsigned steps, bool has_every_kind)
{
    sketch_start(type, seed);
    pooled = 0;
    pool[pooled++] = sketch_weight(DIMS(8, 8));
    for (unsigned i = 0; i < 2; i++)
        pool[pooled++] = sketch_input(seed % 3 == 0   ? DIMS(BATCH, LENGTH, 8)
                                      : seed % 3 == 1 ? DIMS(BATCH, 4, 4, 4)
                                                      : DIMS(ROWS, 8));
    if (seed % 3 == 2) /* a run cannot tell the sizes from their product */
        sketch_input(DIMS(BATCH, LENGTH));
    const ck_value input = pool[pooled - 1];
    for (unsigned i = 0; i < steps; i++) {
        const bool is_rare = has_every_kind && sketch_random(2);
        const ck_value made = is_rare ? random_op(pick(), input) : grow(pick());
        if (made && is_small(made))
            pool[pooled++] = made;
        if (made && (!sketch_random(8) || (is_rare && !is_small(made))))
            sketch_output(made);
    }
    sketch_output(pool[pooled - 1]);
    if (sketch_program()->output_count == 0)
        sketch_output(sketch_unary(CK_FN_TANH, input));
}
