/* Layer and RMS norms, spelled out as y / sqrt(mean(y^2) + epsilon). The scale and the bias that
 * follow are fused as an epilogue. */
#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/passes.h"
#include "daemon/plan/rewrite/simplify.h"
#include "daemon/plan/rewrite/term.h"

/* If it is a mean over the axes from some *axis to the last, which stay, gives its operand. */
static bool match_mean(const graph *g, const term *self, term *of, int64_t *axis)
{
    const node *reduce = term_producer(g, self, CK_OP_REDUCE);
    if (!reduce || !dims_is_real(reduce->is.op.type))
        return false;
    const ck_reduce_attributes *with = &reduce->is.op.with.reduce;
    const int64_t all = ((int64_t)1 << reduce->out->shape.rank) - 1, axes = with->axes & all;
    if (with->fold != CK_FOLD_MEAN || !with->keeps_axes || !axes || (axes | (axes - 1)) != all)
        return false;
    *axis = __builtin_ctzll((uint64_t)axes);
    *of = term_of(g, reduce->is.in[0]);
    return reduce->out->shape.rank == g->visited->out->shape.rank;
}

/* Whether it is `base` to this power. */
static bool match_power(const graph *g, const term *self, double power, term *base)
{
    if (term_function(self) != CK_FN_POWER)
        return false;
    const term exponent = term_argument(g, self, 1);
    double number;
    *base = term_argument(g, self, 0);
    return term_number(&exponent, &number) && number == power;
}

static bool is_square_of(const graph *g, const term *self, const term *y)
{
    term base;
    if (term_function(self) != CK_FN_MULTIPLY)
        return match_power(g, self, 2, &base) && term_same(&base, y);
    const term left = term_argument(g, self, 0), right = term_argument(g, self, 1);
    return term_same(&left, y) && term_same(&right, y);
}

static bool match_divisor(const graph *g, const term *self, bool divides, const term *y,
                          ck_norm_attributes *out)
{
    term sum, mean, square;
    return (term_unary(g, self, divides ? CK_FN_SQRT : CK_FN_RSQRT, &sum) ||
            match_power(g, self, divides ? 0.5 : -0.5, &sum)) &&
           term_with_number(g, &sum, CK_FN_ADD, &mean, &out->epsilon) &&
           match_mean(g, &mean, &square, &out->axis) && is_square_of(g, &square, y);
}

/* x, if y is x less its mean. */
static edge *uncentred(const graph *g, const term *y, int64_t axis)
{
    if (term_function(y) != CK_FN_SUBTRACT)
        return NULL;
    const term x = term_argument(g, y, 0), mean = term_argument(g, y, 1);
    term of;
    int64_t own_axis;
    return match_mean(g, &mean, &of, &own_axis) && own_axis == axis && term_same(&of, &x)
               ? term_narrowest(g, &x)
               : NULL;
}

static edge *normalise(graph *g, const product *whole, unsigned y, unsigned divisor)
{
    recipe norm = graph_recipe(CK_OP_NORM, NULL);
    ck_norm_attributes *with = &norm.op.with.norm;
    if (y == divisor || whole->divides[y] ||
        !match_divisor(g, &whole->factors[divisor], whole->divides[divisor], &whole->factors[y],
                       with))
        return NULL;
    edge *x = uncentred(g, &whole->factors[y], with->axis);
    with->kind = x ? CK_NORM_LAYER : CK_NORM_RMS;
    norm.in[CK_NORM_X] = x ? x : term_narrowest(g, &whole->factors[y]);
    norm.op.type = g->visited->is.op.type;
    return simplify_add(g, &norm);
}

/* A third factor is the scale, which may have been applied before the division. */
static edge *scale(graph *g, edge *normalised, const product *whole, unsigned third)
{
    if (whole->count == 2)
        return normalised;
    return simplify_map(g, whole->divides[third] ? CK_FN_DIVIDE : CK_FN_MULTIPLY,
                        normalised->shape.type, normalised, whole->factors[third].value, NULL);
}

edge *norms_recognise(graph *g, node *visited)
{
    const term root = term_of_visited(g, visited);
    product whole;
    if (root.map != visited || !term_product(g, &root, &whole) || whole.count > 3 ||
        whole.coefficient != 1)
        return NULL;
    for (unsigned y = 0; y < whole.count; y++) {
        for (unsigned divisor = 0; divisor < whole.count; divisor++) {
            edge *normalised = normalise(g, &whole, y, divisor);
            if (normalised)
                return scale(g, normalised, &whole, 3 - y - divisor);
        }
    }
    return NULL;
}
