#include "daemon/plan/rewrite/term.h"

#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/expression.h"
#include "daemon/plan/rewrite/known.h"
#include "proto/number.h"

#define MAX_CASTS 8
#define MAX_DEPTH 6

static const ck_map_node *node_of(const term *self)
{
    return &self->map->is.op.with.map.nodes[self->index];
}

/* Whether its result is its last node's value, up to rounding. */
static bool is_transparent(const node *map)
{
    const ck_map_attributes *with = &map->is.op.with.map;
    const ck_type type = map->is.op.type, last = expression_typing(&map->is).types[with->count - 1];
    return with->rank == 0 &&
           (dims_is_real(type) ? dims_is_real(last) : type == CK_BOOL && last == type);
}

static void enter(const graph *g, term *self, edge *x)
{
    const node *map = graph_producer(g, x, CK_OP_MAP);
    self->value = self->value ? self->value : x;
    self->source = x;
    self->is_shared |= x->uses > 1;
    self->map = map && is_transparent(map) ? map : NULL;
    self->index = self->map ? (unsigned)map->is.op.with.map.count - 1 : 0;
}

static term skip_casts(const graph *g, term self)
{
    for (unsigned turn = 0; self.map && turn < 2 * MAX_CASTS; turn++) {
        const ck_map_node *at = node_of(&self);
        if (at->function == CK_FN_OPERAND)
            enter(g, &self, self.map->is.in[at->a]);
        else if (at->function == CK_FN_CAST && dims_is_real(at->type) &&
                 dims_is_real(expression_typing(&self.map->is).types[at->a]))
            self.index = at->a;
        else
            break;
    }
    return self;
}

term term_of(const graph *g, edge *x)
{
    term self = {0};
    enter(g, &self, x);
    return skip_casts(g, self);
}

ck_function term_function(const term *self)
{
    if (!self->map)
        return CK_FN_OPERAND;
    const ck_function function = node_of(self)->function;
    const ck_type type = expression_typing(&self->map->is).computes[self->index];
    return dims_is_real(type) || (function == CK_FN_NOT && type == CK_BOOL) ? function
                                                                            : CK_FN_OPERAND;
}

term term_argument(const graph *g, const term *self, unsigned which)
{
    const ck_map_node *at = node_of(self);
    return skip_casts(g, (term){self->map, which == 0 ? at->a : which == 1 ? at->b : at->c});
}

bool term_unary(const graph *g, const term *self, ck_function function, term *argument)
{
    if (term_function(self) != function)
        return false;
    *argument = term_argument(g, self, 0);
    return true;
}

bool term_with_number(const graph *g, const term *self, ck_function function, term *other,
                      double *number)
{
    for (unsigned side = 0; term_function(self) == function && side < 2; side++) {
        const term candidate = term_argument(g, self, side);
        if (term_number(&candidate, number)) {
            *other = term_argument(g, self, !side);
            return true;
        }
    }
    return false;
}

bool term_number(const term *self, double *out)
{
    if (!self->map)
        return known_number(self->source, out);
    const ck_map_node *at = node_of(self);
    if (at->function != CK_FN_CONSTANT || (at->type == CK_U64 && at->integer < 0))
        return false;
    *out = number_is_float(at->type) ? at->real : (double)at->integer;
    return true;
}

bool term_same(const term *one, const term *other)
{
    return one->map == other->map &&
           (one->map ? one->index == other->index : one->source == other->source);
}

node *term_producer(const graph *g, const term *self, ir_kind kind)
{
    return self->map ? NULL : graph_producer(g, self->source, kind);
}

edge *term_narrowest(const graph *g, const term *self)
{
    return self->value && dims_is_real(self->value->shape.type)
               ? expression_narrowed(g, self->value)
               : NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static bool gather(const graph *g, const term *self, bool divides, unsigned depth, product *out)
{
    double number;
    if (term_number(self, &number)) {
        out->coefficient *= divides ? 1 / number : number;
        return true;
    }
    const bool opens = depth == 0 || (depth < MAX_DEPTH && !self->is_shared);
    const ck_function function = opens ? term_function(self) : CK_FN_OPERAND;
    if (function == CK_FN_MULTIPLY || function == CK_FN_DIVIDE) {
        const term left = term_argument(g, self, 0), right = term_argument(g, self, 1);
        return gather(g, &left, divides, depth + 1, out) &&
               gather(g, &right, divides != (function == CK_FN_DIVIDE), depth + 1, out);
    }
    if (function == CK_FN_RECIPROCAL) {
        const term inverse = term_argument(g, self, 0);
        return gather(g, &inverse, !divides, depth + 1, out);
    }
    if (out->count == TERM_MAX_FACTORS)
        return false;
    out->divides[out->count] = divides;
    out->factors[out->count++] = *self;
    return true;
}

bool term_product(const graph *g, const term *self, product *out)
{
    *out = (product){.coefficient = 1};
    return gather(g, self, false, 0, out);
}
