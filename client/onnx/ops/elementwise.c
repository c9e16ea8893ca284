/* Operators that are maps. */
#include "client/onnx/operators.h"
#include "client/onnx/tensor.h"
#include "proto/number.h"

static void function(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *operands[3];
    for (int i = 0; i < ck_function_arity(row->code); i++)
        operands[i] = onnx_input(self, (size_t)i);
    onnx_give(self, 0, onnx_function(self, row->code, operands));
}

static void swapped(onnx_importer *self, const onnx_operator *row)
{
    onnx_give(self, 0, onnx_binary(self, row->code, onnx_input(self, 1), onnx_input(self, 0)));
}

/* `code` is the number of operands after the first. */
static void formula(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *operands[] = {onnx_input(self, 0), onnx_input(self, (size_t)row->code)};
    onnx_give(self, 0, onnx_formula(self, row->formula, operands, (size_t)row->code + 1));
}

/* Only a function is computed while loading. It needs operands of one type. */
static void power(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *x = onnx_input(self, 0), *y = onnx_input(self, 1);
    if (x->items && x->type == y->type)
        onnx_give(self, 0, onnx_binary(self, CK_FN_POWER, x, y));
    else
        formula(self, row);
}

static onnx_value *fold_inputs(onnx_importer *self, ck_function with)
{
    onnx_value *folded = onnx_input(self, 0);
    for (size_t i = 1; i < self->node->n_input; i++)
        folded = onnx_binary(self, with, folded, onnx_input(self, i));
    return folded;
}

static void variadic(onnx_importer *self, const onnx_operator *row)
{
    onnx_give(self, 0, fold_inputs(self, row->code));
}

static void mean(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *count = onnx_integer(self, onnx_number((int64_t)self->node->n_input));
    onnx_give(self, 0, ONNX_FORMULA(self, row->formula, fold_inputs(self, CK_FN_ADD), count));
}

static void modulo(onnx_importer *self, const onnx_operator *row)
{
    const onnx_operator chosen = {.code = onnx_int(self, "fmod", 0) ? CK_FN_REMAINDER : row->code};
    function(self, &chosen);
}

static void gelu(onnx_importer *self, const onnx_operator *row)
{
    const bool by_tanh = ONNX_CHOICE(self, "approximate", "none", "tanh");
    function(self, &(onnx_operator){.code = by_tanh ? CK_FN_GELU_TANH : row->code});
}

static void clip(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = onnx_input(self, 0);
    for (size_t i = 1; i <= 2; i++)
        if (onnx_optional(self, i))
            x = onnx_binary(self, i == 1 ? CK_FN_MAX : CK_FN_MIN, x, onnx_input(self, i));
    onnx_give(self, 0, x);
}

static void is_infinite(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *x = onnx_input(self, 0), *zero = onnx_scalar(self, CK_F32, 0);
    onnx_value *found = onnx_function(self, row->code, &x);
    if (!onnx_int(self, "detect_negative", 1))
        found = onnx_binary(self, CK_FN_AND, found, onnx_binary(self, CK_FN_LESS, zero, x));
    if (!onnx_int(self, "detect_positive", 1))
        found = onnx_binary(self, CK_FN_AND, found, onnx_binary(self, CK_FN_LESS, x, zero));
    onnx_give(self, 0, found);
}

static void cast(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *x = onnx_input(self, 0);
    const ck_type to =
        row->code ? onnx_input(self, 1)->type : onnx_type(self, onnx_int(self, "to", 0));
    onnx_attribute(self, "round_mode"); /* only for a type that is refused */
    if (!onnx_int(self, "saturate", 1) && number_is_fp8(to))
        onnx_unsupported(self, "a cast to fp8 must saturate");
    onnx_give(self, 0, onnx_cast(self, x, onnx_result_type(self, to, &x, 1)));
}

const onnx_operator onnx_elementwise_operators[] = {
    {"Abs", function, CK_FN_ABS},
    {"Add", function, CK_FN_ADD},
    {"And", function, CK_FN_AND},
    {"BitwiseAnd", function, CK_FN_AND},
    {"BitwiseNot", function, CK_FN_NOT},
    {"BitwiseOr", function, CK_FN_OR},
    {"BitwiseXor", function, CK_FN_XOR},
    {"Ceil", function, CK_FN_CEIL},
    {"Cos", function, CK_FN_COS},
    {"Div", function, CK_FN_DIVIDE},
    {"Equal", function, CK_FN_EQUAL},
    {"Erf", function, CK_FN_ERF},
    {"Exp", function, CK_FN_EXP},
    {"Floor", function, CK_FN_FLOOR},
    {"IsNaN", function, CK_FN_IS_NAN},
    {"Less", function, CK_FN_LESS},
    {"LessOrEqual", function, CK_FN_LESS_EQUAL},
    {"Log", function, CK_FN_LOG},
    {"Mul", function, CK_FN_MULTIPLY},
    {"Neg", function, CK_FN_NEGATE},
    {"Not", function, CK_FN_NOT},
    {"Or", function, CK_FN_OR},
    {"Reciprocal", function, CK_FN_RECIPROCAL},
    {"Relu", function, CK_FN_RELU},
    {"Round", function, CK_FN_ROUND},
    {"Sigmoid", function, CK_FN_SIGMOID},
    {"Sign", function, CK_FN_SIGN},
    {"Sin", function, CK_FN_SIN},
    {"Softplus", function, CK_FN_SOFTPLUS},
    {"Sqrt", function, CK_FN_SQRT},
    {"Sub", function, CK_FN_SUBTRACT},
    {"Tanh", function, CK_FN_TANH},
    {"Where", function, CK_FN_WHERE},
    {"Xor", function, CK_FN_XOR},
    {"Greater", swapped, CK_FN_LESS},
    {"GreaterOrEqual", swapped, CK_FN_LESS_EQUAL},
    {"Max", variadic, CK_FN_MAX},
    {"Min", variadic, CK_FN_MIN},
    {"Sum", variadic, CK_FN_ADD},
    {"Mean", mean, 0, "x y divide"},
    {"Mod", modulo, CK_FN_MODULO},
    {"Gelu", gelu, CK_FN_GELU},
    {"Clip", clip},
    {"IsInf", is_infinite, CK_FN_IS_INFINITE},
    {"Cast", cast, false},
    {"CastLike", cast, true},
    {"Celu", formula, 0, "x 0 less x alpha=1 divide exp 1 subtract alpha=1 multiply x where"},
    {"Cosh", formula, 0, "x exp x negate exp add 0.5 multiply"},
    {"Elu", formula, 0, "x 0 less x exp 1 subtract alpha=1 multiply x where"},
    {"HardSigmoid", formula, 0, "x alpha=0.2 multiply beta=0.5 add 0 max 1 min"},
    {"HardSwish", formula, 0, "x x 6 divide 0.5 add 0 max 1 min multiply"},
    {"LeakyRelu", formula, 0, "x 0 less x alpha=0.01 multiply x where"},
    {"Mish", formula, 0, "x x softplus tanh multiply"},
    {"Pow", power, 1, "x y power"},
    {"PRelu", formula, 1, "x 0 less x y multiply x where"},
    {"Selu", formula, 0,
     "0 x less x x exp 1 subtract alpha=1.67326319 multiply where gamma=1.05070102 multiply"},
    {"Shrink", formula, 0, "lambd=0.5 x abs less x x sign bias=0 multiply subtract 0 where"},
    {"Sinh", formula, 0, "x tanh x exp x negate exp add multiply 0.5 multiply"},
    {"Softsign", formula, 0, "x x abs 1 add divide"},
    {"Swish", formula, 0, "x x alpha=1 multiply sigmoid multiply"},
    {"Tan", formula, 0, "x sin x cos divide"},
    {"ThresholdedRelu", formula, 0, "alpha=1 x less x 0 where"},
    {0},
};
