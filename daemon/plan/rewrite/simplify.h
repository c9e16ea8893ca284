/* Adding nodes in their simplest form. Where an operand that must be there is NULL, so is the
 * result. */
#pragma once

#include "daemon/plan/rewrite/graph.h"

graph_rule simplify_node;

static inline edge *simplify_add(graph *g, const recipe *wanted)
{
    return graph_add(g, wanted, simplify_node);
}

/* What a node of one operand, such as a view, makes of another. */
edge *simplify_again(graph *g, const node *model, edge *x);

/* The type of `shape` does not matter. */
edge *simplify_reshape(graph *g, edge *x, const ir_shape *shape);

/* Exchanges the last two axes. */
edge *simplify_transpose(graph *g, edge *x);

edge *simplify_slice(graph *g, edge *x, uint32_t axis, int64_t start, int64_t length);

/* A map of one function, with NULL for the operands that it does not take. CK_FN_OPERAND casts. */
edge *simplify_map(graph *g, ck_function function, ck_type type, edge *a, edge *b, edge *c);

/* The operand of an expand, a constant without its repeats, or else x. */
edge *simplify_unexpanded(graph *g, edge *x);
