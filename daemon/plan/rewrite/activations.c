/* GELU and SiLU, spelled out as x times a function of a polynomial in x. */
#include "daemon/plan/rewrite/passes.h"
#include "daemon/plan/rewrite/simplify.h"
#include "daemon/plan/rewrite/term.h"

#include <math.h>

#define POWERS 4
#define MAX_DEPTH 6
#define TANH_SLOPE (M_2_SQRTPI * M_SQRT1_2)

typedef struct polynomial {
    double of[POWERS];
} polynomial;

static const struct {
    ck_function function, inner;
    double coefficient;
    bool adds_one, divides;
    polynomial argument;
} forms[] = {
    {CK_FN_GELU, CK_FN_ERF, 0.5, true, false, {{0, M_SQRT1_2}}},
    {CK_FN_GELU_TANH, CK_FN_TANH, 0.5, true, false, {{0, TANH_SLOPE, 0, TANH_SLOPE * 0.044715}}},
    {CK_FN_SILU, CK_FN_SIGMOID, 1, false, false, {{0, 1}}},
    {CK_FN_SILU, CK_FN_EXP, 1, true, true, {{0, -1}}},
};

static bool multiply(polynomial *self, const polynomial *by)
{
    polynomial result = {0};
    for (unsigned i = 0; i < POWERS; i++) {
        for (unsigned j = 0; j < POWERS; j++) {
            if (i + j < POWERS)
                result.of[i + j] += self->of[i] * by->of[j];
            else if (self->of[i] != 0 && by->of[j] != 0)
                return false;
        }
    }
    *self = result;
    return true;
}

static bool combine(ck_function function, polynomial *left, const polynomial *right)
{
    const polynomial base = *left;
    const bool by_number = right->of[1] == 0 && right->of[2] == 0 && right->of[3] == 0;
    switch (function) {
    case CK_FN_ADD:
        for (unsigned i = 0; i < POWERS; i++)
            left->of[i] += right->of[i];
        return true;
    case CK_FN_DIVIDE:
        return by_number && multiply(left, &(polynomial){{1 / right->of[0]}});
    case CK_FN_POWER:
        return by_number && (right->of[0] == 2 || (right->of[0] == 3 && multiply(left, &base))) &&
               multiply(left, &base);
    default:
        return function == CK_FN_MULTIPLY && multiply(left, right);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static bool expand(const graph *g, const term *self, const term *x, unsigned depth, polynomial *out)
{
    *out = (polynomial){.of[1] = term_same(self, x)};
    if (term_same(self, x) || term_number(self, &out->of[0]))
        return true;
    const ck_function function = term_function(self);
    if (depth == MAX_DEPTH || (function != CK_FN_NEGATE && ck_function_arity(function) != 2))
        return false;
    const term left = term_argument(g, self, 0);
    if (!expand(g, &left, x, depth + 1, out))
        return false;
    if (function == CK_FN_NEGATE)
        return multiply(out, &(polynomial){{-1}});
    const term right = term_argument(g, self, 1);
    polynomial other;
    return expand(g, &right, x, depth + 1, &other) && combine(function, out, &other);
}

/* A front end rounds its constants to the model's type. */
static bool is_close(const polynomial *one, const polynomial *other, ck_type type)
{
    const double tolerance = type == CK_BF16  ? 0x1p-7
                             : type == CK_F16 ? 0x1p-10
                             : type == CK_F32 ? 0x1p-20
                                              : 0x1p-49;
    for (unsigned i = 0; i < POWERS; i++)
        if (!(fabs(one->of[i] - other->of[i]) <= tolerance * fabs(other->of[i])))
            return false;
    return true;
}

/* CK_FN_OPERAND if the product is no activation of its factor number `side`. */
static ck_function match(const graph *g, const product *whole, unsigned side, ck_type type)
{
    for (size_t i = 0; !whole->divides[side] && i < CK_COUNTOF(forms); i++) {
        const term *other = &whole->factors[!side];
        term call = *other, argument;
        double one = 1;
        polynomial found;
        if (whole->coefficient == forms[i].coefficient &&
            whole->divides[!side] == forms[i].divides &&
            (!forms[i].adds_one || term_with_number(g, other, CK_FN_ADD, &call, &one)) &&
            one == 1 && term_unary(g, &call, forms[i].inner, &argument) &&
            expand(g, &argument, &whole->factors[side], 0, &found) &&
            is_close(&found, &forms[i].argument, type))
            return forms[i].function;
    }
    return CK_FN_OPERAND;
}

edge *activations_recognise(graph *g, node *visited)
{
    const term root = term_of_visited(g, visited);
    product whole;
    if (root.map != visited || !term_product(g, &root, &whole) || whole.count != 2)
        return NULL;
    const ck_type type = visited->is.op.type;
    for (unsigned side = 0; side < 2; side++) {
        edge *x = term_narrowest(g, &whole.factors[side]);
        const ck_function function = x ? match(g, &whole, side, type) : CK_FN_OPERAND;
        if (function != CK_FN_OPERAND)
            return simplify_map(g, function, type, x, NULL, NULL);
    }
    return NULL;
}
