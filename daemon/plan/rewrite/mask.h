/* The masks that a spelled-out attention applies to its scores, as one operand. */
#pragma once

#include "daemon/plan/rewrite/graph.h"

#define MASK_MAX_LAYERS 3

/* A score this low leaves its key no weight beside one that is not masked. */
#define MASK_HIDES (-9984.0) /* -10,000 in bf16 */

typedef struct mask_layer {
    enum { MASK_ADDS, MASK_KEEPS, MASK_HIDES_WHERE } kind; /* the last two are conditions */
    edge *value;
    double fill;   /* what replaces a hidden score */
    double factor; /* by which the scores are scaled afterwards */
} mask_layer;

typedef struct mask_stack {
    mask_layer layers[MASK_MAX_LAYERS]; /* the last to be applied comes first */
    unsigned count;
} mask_stack;

/* Sets an attention's mask and its causal alignment. */
bool mask_apply(graph *g, const mask_stack *given, const ir_shape *scores, recipe *attention);
