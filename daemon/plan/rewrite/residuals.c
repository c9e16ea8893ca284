/* A sum that a norm reads becomes its residual. The norm moves up to the sum's place, since the
 * sum may have other users in between. */
#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/epilogue.h"
#include "daemon/plan/rewrite/passes.h"
#include "daemon/plan/rewrite/simplify.h"
#include "daemon/plan/rewrite/term.h"

#include <utlist.h>

static bool can_move_up(const node *norm)
{
    for (unsigned i = CK_NORM_X + 1; i < IR_MAX_OPERANDS; i++) {
        const edge *other = norm->is.in[i];
        if (other && (other->producer || other->is_mutable))
            return false;
    }
    return !norm->is.in[CK_NORM_RESIDUAL] && norm->result_count == 1;
}

static edge *fuse(graph *g, node *visited)
{
    node *norm = visited->partner;
    edge *sum = visited->out;
    const term root = term_of_visited(g, visited);
    if (!norm || root.map != visited || term_function(&root) != CK_FN_ADD)
        return NULL;
    edge *x = term_argument(g, &root, 0).value, *residual = term_argument(g, &root, 1).value;
    if (!x || !residual || x->shape.type != sum->shape.type ||
        residual->shape.type != sum->shape.type || !epilogue_stacks_with(x, &sum->shape) ||
        !epilogue_stacks_with(residual, &sum->shape))
        return NULL;
    recipe fused = norm->is;
    fused.in[CK_NORM_X] = x;
    fused.in[CK_NORM_RESIDUAL] = residual;
    fused.op.with.norm.keeps_sum = sum->uses > 1;
    node *both = graph_insert(g, &fused);
    if (!both || !graph_replace(g, norm->out, both->out))
        return NULL;
    both->origin = norm->origin;
    graph_release(norm);
    return both->result_count > 1 ? &both->out[1] : NULL;
}

void residuals_fuse(graph *g)
{
    node *each;
    DL_FOREACH (g->nodes, each) {
        node *sum = each->is.op.kind == CK_OP_NORM ? each->is.in[CK_NORM_X]->producer : NULL;
        if (sum && !sum->partner && can_move_up(each))
            sum->partner = each;
    }
    graph_sweep(g, fuse);
}
