#include "daemon/plan/rewrite/simplify.h"

#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/expression.h"
#include "daemon/plan/rewrite/known.h"
#include "daemon/plan/rewrite/passes.h"

/* One simplification may lead to another. This bounds the work that one node can cause. */
#define MAX_NESTING 5

edge *simplify_node(graph *g, node *visited)
{
    static graph_rule *const rules[] = {views_simplify, broadcasts_simplify, expression_simplify};
    edge *better = NULL;
    g->nesting++;
    /* A map is first rid of its broadcasts, so that what is folded stays small. */
    for (size_t i = 0; !better && g->nesting <= MAX_NESTING && i < CK_COUNTOF(rules); i++)
        better = rules[i](g, visited);
    g->nesting--;
    return better ? better : fold_constants(g, visited);
}

edge *simplify_again(graph *g, const node *model, edge *x)
{
    recipe again = {model->is.op, {x}};
    again.op.type = 0;
    return simplify_add(g, &again);
}

edge *simplify_reshape(graph *g, edge *x, const ir_shape *shape)
{
    if (!x || dims_equal(&x->shape, shape))
        return x;
    const node *earlier = graph_producer(g, x, CK_OP_RESHAPE);
    if (earlier && dims_equal(&earlier->is.in[0]->shape, shape))
        return earlier->is.in[0];
    recipe reshape = graph_recipe(CK_OP_RESHAPE, x);
    reshape.op.with.reshape.rank = shape->rank;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        if (!graph_name_size(g, shape->dims[axis], &reshape.op.with.reshape.shape[axis]))
            return NULL;
    return simplify_add(g, &reshape);
}

edge *simplify_transpose(graph *g, edge *x)
{
    if (!x)
        return NULL;
    recipe permute = graph_recipe(CK_OP_PERMUTE, x);
    const uint32_t rank = x->shape.rank;
    for (uint32_t axis = 0; axis < rank; axis++)
        permute.op.with.permute.axes[axis] = axis + 2 < rank ? axis : 2 * rank - 3 - axis;
    return simplify_add(g, &permute);
}

edge *simplify_slice(graph *g, edge *x, uint32_t axis, int64_t start, int64_t length)
{
    recipe slice = graph_recipe(CK_OP_SLICE, x);
    slice.op.with.slice = (ck_slice_attributes){axis, start, length, 1};
    return simplify_add(g, &slice);
}

edge *simplify_map(graph *g, ck_function function, ck_type type, edge *a, edge *b, edge *c)
{
    recipe map = {.op = {.kind = CK_OP_MAP, .type = type}, .in = {a, b, c}};
    ck_map_attributes *with = &map.op.with.map;
    for (int i = 0; i == 0 || i < ck_function_arity(function); i++) {
        if (!map.in[i])
            return NULL;
        ck_map_operand(with, i);
    }
    if (function != CK_FN_OPERAND)
        ck_map_append(with, function, 0, 1, 2);
    return simplify_add(g, &map);
}

edge *simplify_unexpanded(graph *g, edge *x)
{
    const node *expand = graph_producer(g, x, CK_OP_EXPAND);
    return expand ? expand->is.in[0] : x->constant ? known_shrunk(g, x) : x;
}
