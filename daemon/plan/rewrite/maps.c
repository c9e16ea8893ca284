/* A map takes in the maps that only it uses. Their results are still rounded, so no bit changes. */
#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/expression.h"
#include "daemon/plan/rewrite/passes.h"

typedef struct group {
    const node *members[CK_MAP_NODES];
    unsigned count;
} group;

static uint32_t uses_within(const group *self, const edge *x)
{
    uint32_t uses = 0;
    for (unsigned member = 0; member < self->count; member++)
        for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
            uses += self->members[member]->is.in[i] == x;
    return uses;
}

static bool is_costly(ck_function function)
{
    return (function >= CK_FN_RECIPROCAL && function <= CK_FN_ERF) ||
           (function >= CK_FN_GELU && function <= CK_FN_SOFTPLUS) ||
           (function >= CK_FN_DIVIDE && function <= CK_FN_POWER);
}

/* A map that is broadcast would be computed again for each repeat, and with other indices. */
static bool can_join(const node *inner, const node *outer)
{
    const ck_map_attributes *map = &inner->is.op.with.map;
    const ir_shape *shape = &inner->out->shape, *whole = &outer->out->shape;
    unsigned others = 0;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        others += outer->is.in[i] && outer->is.in[i] != inner->out;
    if (dims_equal(shape, whole) || (!others && !outer->is.op.with.map.rank))
        return true;
    for (int64_t i = 0; i < map->count; i++)
        if (is_costly(map->nodes[i].function) || map->nodes[i].function == CK_FN_INDEX)
            return false;
    return true;
}

static bool take_one(const graph *g, group *self, recipe *fused)
{
    for (unsigned i = 0; self->count < CK_MAP_NODES && i < IR_MAX_OPERANDS; i++) {
        const edge *x = fused->in[i];
        const node *inner = x ? graph_producer(g, x, CK_OP_MAP) : NULL;
        recipe wider;
        if (inner && x->uses == uses_within(self, x) && can_join(inner, self->members[0]) &&
            expression_rewrite(fused, inner, &wider)) {
            *fused = wider;
            self->members[self->count++] = inner;
            return true;
        }
    }
    return false;
}

edge *maps_fuse(graph *g, node *visited)
{
    if (visited->is.op.kind != CK_OP_MAP)
        return NULL;
    group taken = {{visited}, 1};
    recipe fused = visited->is;
    while (take_one(g, &taken, &fused))
        continue;
    return taken.count > 1 ? graph_add(g, &fused, NULL) : NULL;
}
