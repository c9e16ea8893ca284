/* Expands are dropped where their user broadcasts by itself, and otherwise sink below maps. */
#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/expression.h"
#include "daemon/plan/rewrite/passes.h"
#include "daemon/plan/rewrite/simplify.h"

static edge *expand_like(graph *g, edge *x, const edge *model)
{
    const node *expand = graph_producer(g, model, CK_OP_EXPAND);
    if (expand)
        return simplify_again(g, expand, x);
    recipe wanted = graph_recipe(CK_OP_EXPAND, x);
    wanted.op.with.reshape.rank = model->shape.rank;
    memcpy(wanted.op.with.reshape.shape, model->shape.dims, sizeof model->shape.dims);
    return simplify_add(g, &wanted);
}

static edge *sink_below_map(graph *g, const node *self)
{
    if (expression_has(&self->is.op.with.map, CK_FN_INDEX))
        return NULL;
    recipe small = self->is;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        if (small.in[i])
            small.in[i] = simplify_unexpanded(g, small.in[i]);
    if (memcmp(small.in, self->is.in, sizeof small.in) == 0)
        return NULL;
    edge *result = simplify_add(g, &small);
    for (unsigned i = 0; result && i < IR_MAX_OPERANDS; i++)
        if (small.in[i] != self->is.in[i] && !dims_within(&self->is.in[i]->shape, &result->shape))
            result = expand_like(g, result, self->is.in[i]);
    return result;
}

static edge *drop_before_gemm(graph *g, const node *self)
{
    recipe small = self->is;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        const bool is_factor = i == IR_GEMM_A || i == IR_GEMM_B;
        if (!small.in[i] || !(is_factor || ir_gemm_is_elementwise(i)))
            continue;
        edge *bare = simplify_unexpanded(g, small.in[i]);
        if (!is_factor || dims_end_alike(&bare->shape, &small.in[i]->shape, 2))
            small.in[i] = bare;
    }
    if (memcmp(small.in, self->is.in, sizeof small.in) == 0)
        return NULL;
    edge *result = simplify_add(g, &small);
    return result && dims_equal(&result->shape, &self->out->shape) ? result : NULL;
}

static edge *drop_before_attention(graph *g, const node *self)
{
    recipe small = self->is;
    edge **mask = &small.in[CK_ATTENTION_MASK];
    if (*mask)
        *mask = simplify_unexpanded(g, *mask);
    return *mask != self->is.in[CK_ATTENTION_MASK] ? simplify_add(g, &small) : NULL;
}

edge *broadcasts_simplify(graph *g, node *visited)
{
    const ir_kind kind = visited->is.op.kind;
    return kind == CK_OP_MAP         ? sink_below_map(g, visited)
           : kind == IR_GEMM         ? drop_before_gemm(g, visited)
           : kind == CK_OP_ATTENTION ? drop_before_attention(g, visited)
                                     : NULL;
}
