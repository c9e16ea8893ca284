/* The passes, in the order of rewrite.c. Each has a file of its own. */
#pragma once

#include "daemon/plan/rewrite/graph.h"

/* With expression_simplify(), these make up simplify_node(). */
graph_rule fold_constants, views_simplify, broadcasts_simplify;

graph_rule activations_recognise, norms_recognise, attention_recognise, rope_recognise;
graph_rule tails_fuse;
void residuals_fuse(graph *g);
graph_rule maps_fuse;
void siblings_merge(graph *g);
graph_rule weights_pack;
void remnants_move(graph *g);
