#include "tests/unit/rewrite/spelled.h"

#include <math.h>

static ck_value one_plus(ck_function function, ck_value x)
{
    return ADD(sketch_unary(function, x), NUMBER(1));
}

ck_value spelled_activation(int form, ck_value x)
{
    const double slope = sqrt(2 / M_PI);
    switch (form) {
    case GELU_ONNX:
        return MUL(MUL(x, one_plus(CK_FN_ERF, DIV(x, NUMBER(M_SQRT2)))), NUMBER(0.5));
    case GELU_DYNAMO:
        return MUL(x, MUL(NUMBER(0.5), one_plus(CK_FN_ERF, MUL(x, NUMBER(M_SQRT1_2)))));
    case GELU_TANH_POWER: {
        const ck_value cubic = MUL(sketch_binary(CK_FN_POWER, x, NUMBER(3)), NUMBER(0.044715));
        return MUL(MUL(x, NUMBER(0.5)), one_plus(CK_FN_TANH, MUL(ADD(x, cubic), NUMBER(slope))));
    }
    case GELU_TANH_FAST: {
        const ck_value even = ADD(NUMBER(1), MUL(MUL(NUMBER(0.044715), x), x));
        return MUL(MUL(x, NUMBER(0.5)), one_plus(CK_FN_TANH, MUL(MUL(x, NUMBER(slope)), even)));
    }
    case SILU_SIGMOID:
        return MUL(x, sketch_unary(CK_FN_SIGMOID, x));
    case SILU_EXP:
        return DIV(x, one_plus(CK_FN_EXP, sketch_unary(CK_FN_NEGATE, x)));
    case GELU_WRONG_SLOPE:
        return MUL(MUL(x, one_plus(CK_FN_ERF, DIV(x, NUMBER(1.45)))), NUMBER(0.5));
    case GELU_OTHER_X:
        return MUL(MUL(sketch_unary(CK_FN_ABS, x), one_plus(CK_FN_ERF, DIV(x, NUMBER(M_SQRT2)))),
                   NUMBER(0.5));
    default:
        return MUL(x, sketch_unary(CK_FN_SIGMOID, MUL(x, NUMBER(1.702))));
    }
}

static ck_value vector_for(ck_value x, double low, double high)
{
    const ir_shape shape = sketch_shape(x);
    return shape.rank ? sketch_within(DIMS(shape.dims[shape.rank - 1]), low, high) : 0;
}

static ck_value spread(ck_fold fold, ck_value y)
{
    return ADD(sketch_reduce(fold, sketch_binary(CK_FN_POWER, y, NUMBER(2)), 1), NUMBER(0.01));
}

ck_value spelled_norm(int form, ck_value x)
{
    const ck_value scale = vector_for(x, 0.5, 1.5), bias = vector_for(x, -1, 1);
    const ck_value y = SUB(x, sketch_reduce(CK_FOLD_MEAN, x, 1));
    const ck_value variance = sketch_reduce(CK_FOLD_MEAN, MUL(y, y), 1);
    switch (form) {
    case LAYER_ONNX:
        return ADD(MUL(DIV(y, sketch_unary(CK_FN_SQRT, spread(CK_FOLD_MEAN, y))), scale), bias);
    case LAYER_RSQRT:
        return ADD(MUL(MUL(y, sketch_unary(CK_FN_RSQRT, ADD(variance, NUMBER(0.01)))), scale),
                   bias);
    case LAYER_SCALED_FIRST:
        return ADD(DIV(MUL(scale, y), sketch_unary(CK_FN_SQRT, spread(CK_FOLD_MEAN, y))), bias);
    case RMS_LLAMA: {
        const ck_value wide = sketch_cast(x, CK_F32);
        const ck_value inverse =
            DIV(NUMBER(1), sketch_unary(CK_FN_SQRT, spread(CK_FOLD_MEAN, wide)));
        return MUL(scale, sketch_cast(MUL(wide, inverse), sketch_shape(x).type));
    }
    case RMS_RECIPROCAL:
        return MUL(
            x, sketch_unary(CK_FN_RECIPROCAL, sketch_unary(CK_FN_SQRT, spread(CK_FOLD_MEAN, x))));
    case NORM_EPSILON_OUTSIDE:
        return DIV(y, ADD(sketch_unary(CK_FN_SQRT, variance), NUMBER(0.1)));
    case NORM_OF_SUM:
        return DIV(x, sketch_unary(CK_FN_SQRT, spread(CK_FOLD_SUM, x)));
    default:
        return MUL(x, sketch_unary(CK_FN_RSQRT,
                                   ADD(sketch_reduce(CK_FOLD_MEAN, MUL(x, x), 2), NUMBER(0.01))));
    }
}

ck_value spelled_linear(ck_value x, int64_t n)
{
    const ir_shape shape = sketch_shape(x);
    const ck_value w = shape.rank ? sketch_weight(DIMS(n, shape.dims[shape.rank - 1])) : 0;
    return ADD(sketch_gemm(x, sketch_permute(w, DIMS(1, 0))), sketch_weight(DIMS(n)));
}

ck_value spelled_batch_norm(ck_value x)
{
    ir_op op = {CK_OP_NORM, {x}, .with.norm = {.kind = CK_NORM_BATCH, .epsilon = 1e-3}};
    for (unsigned i = CK_NORM_SCALE; x && i <= CK_NORM_VARIANCE; i++)
        if (i != CK_NORM_RESIDUAL)
            op.operands[i] = sketch_within(DIMS(sketch_shape(x).dims[1]), 0.5, 1.5);
    return sketch_op(op);
}
