#include "daemon/plan/rewrite/expression.h"

#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/known.h"
#include "daemon/plan/rewrite/simplify.h"
#include "proto/number.h"

enum { FULL = -1 };

ir_typing expression_typing(const recipe *map)
{
    ck_type types[IR_MAX_OPERANDS];
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        types[i] = map->in[i] ? map->in[i]->shape.type : 0;
    return ir_expression_typing(&map->op.with.map, types);
}

bool expression_has(const ck_map_attributes *map, ck_function function)
{
    for (int64_t i = 0; i < map->count; i++)
        if (map->nodes[i].function == function)
            return true;
    return false;
}

static bool only_casts(const recipe *self)
{
    const ck_map_attributes *map = &self->op.with.map;
    const ck_map_node *last = &map->nodes[map->count - 1];
    return graph_operands(self) == 1 && map->rank == 0 && map->nodes->function == CK_FN_OPERAND &&
           (map->count == 1 ||
            (map->count == 2 && last->function == CK_FN_CAST && last->type == self->op.type));
}

edge *expression_cast_from(const graph *g, const edge *result)
{
    const node *map = graph_producer(g, result, CK_OP_MAP);
    return map && only_casts(&map->is) && dims_is_real(result->shape.type) &&
                   dims_is_real(map->is.in[0]->shape.type)
               ? map->is.in[0]
               : NULL;
}

edge *expression_narrowed(const graph *g, edge *x)
{
    for (edge *from; (from = expression_cast_from(g, x)) &&
                     ck_type_size(from->shape.type) < ck_type_size(x->shape.type);)
        x = from;
    return x;
}

static int add_operand(recipe *to, edge *wanted)
{
    for (int i = 0; i < IR_MAX_OPERANDS; i++) {
        if (!to->in[i] || to->in[i] == wanted) {
            to->in[i] = wanted;
            return i;
        }
    }
    return FULL;
}

static bool is_same_node(const ck_map_node *one, const ck_map_node *other)
{
    return one->function == other->function && one->type == other->type && one->a == other->a &&
           one->b == other->b && one->c == other->c && one->integer == other->integer;
}

/* The last node must stay last, so it is never found among the earlier ones. */
static int add_node(ck_map_attributes *to, const ck_map_node *wanted, bool is_last)
{
    for (int i = 0; !is_last && i < to->count; i++)
        if (is_same_node(&to->nodes[i], wanted))
            return i;
    if (to->count == CK_MAP_NODES)
        return FULL;
    to->nodes[to->count] = *wanted;
    return (int)to->count++;
}

/* Appends an expression, and gives the node with its value. Node `stand_in` stands for `inner`. */
static int append(recipe *to, const recipe *from, const edge *inner, int stand_in, bool is_outer)
{
    int operands[IR_MAX_OPERANDS], places[CK_MAP_NODES] = {0};
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        operands[i] = from->in[i] && from->in[i] != inner ? add_operand(to, from->in[i]) : 0;
        if (operands[i] == FULL)
            return FULL;
    }
    const ck_map_attributes *map = &from->op.with.map;
    for (int64_t i = 0; i < map->count; i++) {
        ck_map_node next = map->nodes[i];
        const int arity = ck_function_arity(next.function);
        const bool is_last = is_outer && i + 1 == map->count;
        if (next.function == CK_FN_OPERAND && from->in[next.a] == inner) {
            places[i] = stand_in;
            if (!is_last || stand_in + 1 == to->op.with.map.count)
                continue;
            next = to->op.with.map.nodes[stand_in];
        } else {
            next.a = (uint8_t)(next.function == CK_FN_OPERAND ? operands[next.a]
                               : arity > 0                    ? places[next.a]
                                                              : next.a);
            next.b = (uint8_t)(arity > 1 ? places[next.b] : 0);
            next.c = (uint8_t)(arity > 2 ? places[next.c] : 0);
        }
        places[i] = add_node(&to->op.with.map, &next, is_last);
        if (places[i] == FULL)
            return FULL;
    }
    return places[map->count - 1];
}

/* With the cast that storing its result would have been. */
static int append_inner(recipe *to, const recipe *inner)
{
    const ck_map_attributes *map = &inner->op.with.map;
    const ck_type type = inner->op.type;
    const ck_function last = map->nodes[map->count - 1].function;
    const bool is_held_wider = number_is_float(type) && ck_type_size(type) < sizeof(float) &&
                               last != CK_FN_CAST && last != CK_FN_OPERAND;
    const int result = append(to, inner, NULL, 0, false);
    if (result == FULL ||
        (expression_typing(inner).types[map->count - 1] == type && !is_held_wider))
        return result;
    const ck_map_node cast = {CK_FN_CAST, (uint8_t)type, (uint8_t)result};
    return add_node(&to->op.with.map, &cast, false);
}

bool expression_rewrite(const recipe *map, const node *inner, recipe *out)
{
    const ck_map_attributes *own = &map->op.with.map;
    const ck_map_attributes *other = inner ? &inner->is.op.with.map : own;
    if (own->rank && other->rank &&
        (own->rank != other->rank || memcmp(own->shape, other->shape, sizeof own->shape) != 0))
        return false;
    *out = (recipe){.op = {.kind = CK_OP_MAP, .type = map->op.type}};
    const ck_map_attributes *shaped = own->rank ? own : other;
    out->op.with.map.rank = shaped->rank;
    memcpy(out->op.with.map.shape, shaped->shape, sizeof shaped->shape);
    const int stand_in = inner ? append_inner(out, &inner->is) : 0;
    return stand_in != FULL && append(out, map, inner ? inner->out : NULL, stand_in, true) != FULL;
}

/* Only where another operand gives the result its rank. */
static void take_in_numbers(recipe *self)
{
    uint32_t rank = 0;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        double number;
        if (self->in[i] && !known_number(self->in[i], &number) && self->in[i]->shape.rank > rank)
            rank = self->in[i]->shape.rank;
    }
    ck_map_attributes *map = &self->op.with.map;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        double number;
        if (!self->in[i] || self->in[i]->shape.rank > rank || !known_number(self->in[i], &number))
            continue;
        ck_map_node taken = {CK_FN_CONSTANT, (uint8_t)self->in[i]->shape.type, .real = number};
        if (!number_is_float(taken.type))
            taken.integer = (int64_t)number;
        for (int64_t at = 0; at < map->count; at++)
            if (map->nodes[at].function == CK_FN_OPERAND && map->nodes[at].a == i)
                map->nodes[at] = taken;
        self->in[i] = NULL;
    }
}

/* A shape that only repeats the result is an expand, which may then cost nothing. */
static edge *split_off_shape(graph *g, const recipe *self)
{
    const ck_map_attributes *map = &self->op.with.map;
    recipe small = *self;
    small.op.with.map.rank = 0;
    recipe expand = graph_recipe(CK_OP_EXPAND, simplify_add(g, &small));
    expand.op.with.reshape.rank = map->rank;
    memcpy(expand.op.with.reshape.shape, map->shape, sizeof map->shape);
    return simplify_add(g, &expand);
}

edge *expression_simplify(graph *g, node *visited)
{
    const recipe *self = &visited->is;
    if (self->op.kind != CK_OP_MAP)
        return NULL;
    if (only_casts(self)) {
        edge *x = self->in[0];
        edge *from = x->shape.type == self->op.type ? x : expression_narrowed(g, x);
        /* A bool is any byte until a map has read it. */
        const bool same = from->shape.type == self->op.type && self->op.type != CK_BOOL;
        return same && !from->is_mutable ? from : NULL;
    }
    if (self->op.with.map.rank && !expression_has(&self->op.with.map, CK_FN_INDEX))
        return split_off_shape(g, self);
    recipe taken = *self, tidy;
    take_in_numbers(&taken);
    if (!expression_rewrite(&taken, NULL, &tidy) || graph_operands(&tidy) == graph_operands(self))
        return NULL;
    return simplify_add(g, &tidy);
}
