/* Functions as front ends spell them out. Each has forms that must be recognised, and then near
 * misses that must not. */
#pragma once

#include "tests/unit/rewrite/sketch.h"

enum {
    GELU_ONNX,
    GELU_DYNAMO,
    GELU_TANH_POWER,
    GELU_TANH_FAST,
    SILU_SIGMOID,
    SILU_EXP,
    GELU_WRONG_SLOPE,
    GELU_OTHER_X,
    QUICK_GELU,
    ACTIVATION_FORMS
};
ck_value spelled_activation(int form, ck_value x);

enum {
    LAYER_ONNX,
    LAYER_RSQRT,
    LAYER_SCALED_FIRST,
    RMS_LLAMA,
    RMS_RECIPROCAL,
    NORM_EPSILON_OUTSIDE,
    NORM_OF_SUM,
    NORM_OTHER_AXIS,
    NORM_FORMS
};
ck_value spelled_norm(int form, ck_value x);

/* x w + bias, with w stored as [n, k]. */
ck_value spelled_linear(ck_value x, int64_t n);

ck_value spelled_batch_norm(ck_value x);
