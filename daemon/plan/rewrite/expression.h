/* Reading and writing the expressions of maps. */
#pragma once

#include "daemon/plan/rewrite/graph.h"
#include "proto/ir/expression.h"

ir_typing expression_typing(const recipe *map);

bool expression_has(const ck_map_attributes *map, ck_function function);

/* The operand of a map that only casts it from one float to another; otherwise NULL. */
edge *expression_cast_from(const graph *g, const edge *result);

/* The narrowest float that x is an exact copy of, which may be x. */
edge *expression_narrowed(const graph *g, edge *x);

/* Writes `map` anew with each operand and node once, and with the expression of `inner`, which may
 * be NULL, in place of its result. False if that is more than a map holds. */
bool expression_rewrite(const recipe *map, const node *inner, recipe *out);

/* Drops maps that do nothing, and takes constants of one element into the expression. */
graph_rule expression_simplify;
