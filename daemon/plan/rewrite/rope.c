/* Rotary embedding, spelled out as x * cos + concat(-second half, first half) * sin. */
#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/expression.h"
#include "daemon/plan/rewrite/known.h"
#include "daemon/plan/rewrite/passes.h"
#include "daemon/plan/rewrite/simplify.h"
#include "daemon/plan/rewrite/term.h"
#include "proto/number.h"

#define RANK 4
#define MAX_DEPTH 8

static bool constant_repeats(graph *g, const view *table)
{
    const uint64_t elements = tensor_elements(table->rank, table->shape);
    if (!known_spend(g, elements, 0))
        return false;
    const void *data = (const void *)(uintptr_t)table->address;
    const int64_t half = table->shape[table->rank - 1] / 2,
                  stride = table->strides[table->rank - 1];
    for (int64_t row = 0; row < (int64_t)elements / (2 * half); row++) {
        int64_t first = 0, rest = row;
        for (uint32_t axis = table->rank - 1; axis-- > 0; rest /= table->shape[axis])
            first += rest % table->shape[axis] * table->strides[axis];
        for (int64_t i = 0; i < half; i++)
            if (number_load(data, table->type, (size_t)(first + i * stride)) !=
                number_load(data, table->type, (size_t)(first + (half + i) * stride)))
                return false;
    }
    return true;
}

/* Whether the two halves of each row, of `length` elements, are known to be equal. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static bool halves_repeat(graph *g, const edge *table, int64_t length, unsigned depth)
{
    if (dims_from_end(&table->shape, 1) != length || !dims_is_real(table->shape.type))
        return false;
    if (table->constant) {
        if (!table->constant->halves)
            table->constant->halves =
                constant_repeats(g, &table->constant->view) ? VERDICT_YES : VERDICT_NO;
        return table->constant->halves == VERDICT_YES;
    }
    const node *from = table->producer;
    if (!from || !from->is.in[0] || depth == MAX_DEPTH)
        return false;
    const recipe *self = &from->is;
    const ck_attributes *with = &self->op.with;
    const int64_t last = (int64_t)self->in[0]->shape.rank - 1;
    if (self->op.kind == CK_OP_CONCAT)
        return with->concat.axis == last && graph_operands(self) == 3 && self->in[0] == self->in[1];
    const bool keeps_rows =
        self->op.kind == CK_OP_RESHAPE || self->op.kind == CK_OP_EXPAND ||
        (self->op.kind == CK_OP_SLICE && with->slice.axis != last) ||
        (self->op.kind == CK_OP_GATHER && with->gather.axis != last && !with->gather.by_element) ||
        (self->op.kind == CK_OP_MAP && graph_operands(self) == 1 &&
         !expression_has(&with->map, CK_FN_INDEX));
    return keeps_rows && halves_repeat(g, self->in[0], length, depth + 1);
}

/* The first half of a table, as [batch, positions, pairs]. */
static edge *pairs_of(graph *g, edge *table, const ir_shape *x)
{
    const int64_t dim = dims_from_end(x, 1);
    if (!table || !dims_within(&table->shape, x) || !dims_end_alike(&table->shape, x, 2) ||
        dims_from_end(&table->shape, 3) != 1 || !halves_repeat(g, table, dim, 0))
        return NULL;
    const ir_shape rows = {0, 3, {dims_from_end(&table->shape, RANK), dims_from_end(x, 2), dim}};
    return simplify_slice(g, simplify_reshape(g, table, &rows), 2, 0, dim / 2);
}

static bool is_half(const graph *g, const edge *part, const edge *x, int64_t which)
{
    const node *slice = part ? graph_producer(g, part, CK_OP_SLICE) : NULL;
    const int64_t dim = dims_from_end(&x->shape, 1);
    if (!slice || slice->is.in[0] != x || dim <= 0 || dim % 2)
        return false;
    const ck_slice_attributes *with = &slice->is.op.with.slice;
    return with->axis == RANK - 1 && with->step == 1 && with->start == which * (dim / 2) &&
           with->length == dim / 2;
}

static bool is_turned(const graph *g, const edge *turned, const edge *x)
{
    const node *concat = graph_producer(g, turned, CK_OP_CONCAT);
    if (!concat || concat->is.op.with.concat.axis != RANK - 1 || graph_operands(&concat->is) != 3)
        return false;
    const term first = term_of(g, concat->is.in[0]);
    term negated;
    return term_unary(g, &first, CK_FN_NEGATE, &negated) && is_half(g, negated.value, x, 1) &&
           is_half(g, concat->is.in[1], x, 0);
}

edge *rope_recognise(graph *g, node *visited)
{
    const term root = term_of_visited(g, visited);
    if (root.map != visited || term_function(&root) != CK_FN_ADD)
        return NULL;
    edge *factors[2][2];
    for (unsigned side = 0; side < 2; side++) {
        const term part = term_argument(g, &root, side);
        if (term_function(&part) != CK_FN_MULTIPLY)
            return NULL;
        for (unsigned i = 0; i < 2; i++)
            factors[side][i] = term_argument(g, &part, i).value;
    }
    /* The three bits choose an order for the sum and for each product. */
    for (unsigned order = 0; order < 8; order++) {
        const unsigned side = order & 1, straight = order >> 1 & 1, other = order >> 2;
        edge *x = factors[side][straight], *turned = factors[!side][other];
        if (!x || !turned || x->shape.rank != RANK || !is_turned(g, turned, x))
            continue;
        recipe rope = graph_recipe(CK_OP_ROPE, x);
        rope.in[CK_ROPE_COS] = pairs_of(g, factors[side][!straight], &x->shape);
        rope.in[CK_ROPE_SIN] = pairs_of(g, factors[!side][!other], &x->shape);
        return simplify_add(g, &rope);
    }
    return NULL;
}
