#include "daemon/plan/rewrite/mask.h"

#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/known.h"
#include "daemon/plan/rewrite/simplify.h"
#include "daemon/plan/rewrite/triangle.h"

#include <math.h>

/* Adding this to a score leaves nothing of the score in fp32. */
#define ABSORBS (-0x1p100)

/* What the layer does to a score where its operand is `number`, as an addition. */
static double effect(const mask_layer *self, double number)
{
    if (self->kind == MASK_ADDS)
        return number * self->factor;
    return (number != 0) == (self->kind == MASK_KEEPS) ? 0 : self->fill * self->factor;
}

static edge *scaled(graph *g, edge *x, double factor)
{
    return factor == 1
               ? x
               : simplify_map(g, CK_FN_MULTIPLY, CK_F32, x, known_scalar(g, CK_F32, factor), NULL);
}

/* `below` is the sum of the layers so far, or NULL. */
static edge *add_layer(graph *g, edge *below, const mask_layer *self, bool is_alone)
{
    if (self->kind == MASK_ADDS) {
        edge *own = scaled(g, self->value, self->factor);
        return below ? simplify_map(g, CK_FN_ADD, CK_F32, below, own, NULL) : own;
    }
    const bool keeps = self->kind == MASK_KEEPS;
    if (is_alone && isinf(self->fill) && self->value->shape.type == CK_BOOL)
        return keeps ? self->value : simplify_map(g, CK_FN_NOT, CK_BOOL, self->value, NULL, NULL);
    /* With a finite fill, a query whose keys are all hidden weighs them equally. */
    const double fill = is_alone && isfinite(self->fill) ? ABSORBS : self->fill * self->factor;
    edge *hidden = known_scalar(g, CK_F32, fill);
    edge *kept = below ? below : known_scalar(g, CK_F32, 0);
    return simplify_map(g, CK_FN_WHERE, CK_F32, self->value, keeps ? kept : hidden,
                        keeps ? hidden : kept);
}

/* Leaves out the layers that do nothing, and a causal one. */
static mask_stack sift(graph *g, const mask_stack *given, const ir_shape *scores, int64_t *causal)
{
    mask_stack rest = {0};
    for (const mask_layer *layer = given->layers; layer < given->layers + given->count; layer++) {
        const triangle found = triangle_of(g, layer->value);
        const bool keeps_lower = found.verdict == VERDICT_YES && effect(layer, found.lower) == 0;
        const double upper = effect(layer, found.upper);
        if (keeps_lower && upper == 0)
            continue;
        /* Where another mask hides all earlier keys, a finite one lets later keys through. */
        const bool hides =
            given->count == 1 ? upper <= MASK_HIDES : upper == -INFINITY && layer == given->layers;
        if (keeps_lower && hides && dims_end_alike(&layer->value->shape, scores, 2))
            *causal = CK_CAUSAL_TOP_LEFT;
        else
            rest.layers[rest.count++] = *layer;
    }
    return rest;
}

/* A cache's length is often a sum, which no symbol describes. Its mask was made to match. */
static bool fits(const ir_shape *mask, const ir_shape *scores)
{
    ir_shape known = *mask;
    if (known.rank && dims_from_end(scores, 1) == IR_UNKNOWN)
        known.dims[known.rank - 1] = 1;
    return dims_within(&known, scores);
}

bool mask_apply(graph *g, const mask_stack *given, const ir_shape *scores, recipe *attention)
{
    for (unsigned i = 0; i < given->count; i++)
        if (!fits(&given->layers[i].value->shape, scores))
            return false;
    const mask_stack rest = sift(g, given, scores, &attention->op.with.attention.causal);
    edge *mask = NULL;
    for (unsigned i = rest.count; i-- > 0;) {
        mask = add_layer(g, mask, &rest.layers[i], rest.count == 1);
        if (!mask)
            return false;
    }
    attention->in[CK_ATTENTION_MASK] = mask;
    return true;
}
