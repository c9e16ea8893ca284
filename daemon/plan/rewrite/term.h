/* Reading arithmetic the same way, however it is split among maps and whatever casts between floats
 * it has. */
#pragma once

#include "daemon/plan/rewrite/graph.h"

#define TERM_MAX_FACTORS 4

typedef struct term {
    const node *map; /* NULL unless a map computes it */
    unsigned index;  /* of its node there */
    /* What holds it, before and after looking through casts. Inside a map, they may be NULL. */
    edge *value, *source;
    bool is_shared; /* something else uses it too */
} term;

term term_of(const graph *g, edge *x);

/* Of the node that is being visited, whose uses do not count. */
static inline term term_of_visited(const graph *g, node *visited)
{
    term root = term_of(g, visited->out);
    root.is_shared = false;
    return root;
}

/* CK_FN_OPERAND if it is opaque, as is all arithmetic on integers. */
ck_function term_function(const term *self);

term term_argument(const graph *g, const term *self, unsigned which);

/* If it is this function of one argument, gives that. */
bool term_unary(const graph *g, const term *self, ck_function function, term *argument);

/* If it is this function of a number and something else, in either order, gives those. */
bool term_with_number(const graph *g, const term *self, ck_function function, term *other,
                      double *number);

bool term_number(const term *self, double *out);

bool term_same(const term *one, const term *other);

/* The node of this kind that gives it, or NULL. */
node *term_producer(const graph *g, const term *self, ir_kind kind);

/* The narrowest float value that holds it, or NULL. */
edge *term_narrowest(const graph *g, const term *self);

typedef struct product {
    double coefficient;
    unsigned count;
    term factors[TERM_MAX_FACTORS];
    bool divides[TERM_MAX_FACTORS];
} product;

/* Takes apart multiplications and divisions, as far as nothing else uses the parts. */
bool term_product(const graph *g, const term *self, product *out);
