#include "daemon/plan/rewrite/mask.h"

#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/known.h"
#include "daemon/plan/rewrite/simplify.h"
#include "proto/number.h"

/* Adding this to a score leaves nothing of the score in fp32. */
#define ABSORBS (-0x1p100)

static double element(const view *matrix, int64_t row, int64_t column)
{
    const int64_t *strides = &matrix->strides[matrix->rank - 2];
    return number_load((const void *)(uintptr_t)matrix->address, matrix->type,
                       (size_t)(row * strides[0] + column * strides[1]));
}

static triangle scan(graph *g, const view *matrix)
{
    const triangle no = {VERDICT_NO};
    const uint64_t elements = tensor_elements(matrix->rank, matrix->shape);
    if (matrix->rank < 2 || !elements || tensor_elements(matrix->rank - 2, matrix->shape) != 1 ||
        elements > UINT32_MAX || !known_spend(g, elements * IR_READ_COST))
        return no;
    const int64_t rows = matrix->shape[matrix->rank - 2], columns = matrix->shape[matrix->rank - 1];
    const triangle found = {VERDICT_YES, element(matrix, 0, 0), element(matrix, 0, columns - 1)};
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            if (element(matrix, row, column) != (column <= row ? found.lower : found.upper))
                return no;
    return found;
}

/* A comparison of the row's index with the column's. */
static triangle triangle_of_indices(const ck_map_attributes *map)
{
    const ck_map_node *last = &map->nodes[map->count - 1];
    const ck_map_node *left = &map->nodes[last->a], *right = &map->nodes[last->b];
    const bool keeps = last->function == CK_FN_LESS_EQUAL;
    if ((!keeps && last->function != CK_FN_LESS) || left->function != CK_FN_INDEX ||
        right->function != CK_FN_INDEX || left->a != !keeps || right->a != keeps)
        return (triangle){VERDICT_NO};
    return (triangle){VERDICT_YES, keeps, !keeps};
}

/* Looks through slices that keep the top left corner. */
static triangle triangle_of(graph *g, edge *mask)
{
    for (unsigned i = 0; i < 2; i++) {
        const node *slice = graph_producer(g, mask, CK_OP_SLICE);
        if (slice && slice->is.op.with.slice.step == 1 &&
            ir_size_value(slice->is.op.with.slice.start, g->symbols) == 0)
            mask = slice->is.in[0];
    }
    const node *map = graph_producer(g, mask, CK_OP_MAP);
    if (!mask->constant)
        return map ? triangle_of_indices(&map->is.op.with.map) : (triangle){VERDICT_NO};
    if (mask->constant->triangle.verdict == VERDICT_UNSEEN)
        mask->constant->triangle = scan(g, &mask->constant->view);
    return mask->constant->triangle;
}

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
