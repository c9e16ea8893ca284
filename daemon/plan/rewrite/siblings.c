/* GEMMs that multiply one input by different constants, as q, k and v do, become one. */
#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/known.h"
#include "daemon/plan/rewrite/passes.h"
#include "daemon/plan/rewrite/simplify.h"
#include "daemon/plan/rewrite/weights.h"

#include <utlist.h>

#define MAX_SIBLINGS 8
#define SLICE_ALIGNMENT 16 /* bytes, so that whoever reads a slice can load it in bulk */
#define PLAIN (1u << IR_GEMM_A | 1u << IR_GEMM_B | 1u << IR_GEMM_BIAS)

static bool is_candidate(const node *self)
{
    if (self->is.op.kind != IR_GEMM || graph_operands(&self->is) & ~PLAIN || self->epoch ||
        self->out->is_output)
        return false;
    const edge *b = self->is.in[IR_GEMM_B], *bias = self->is.in[IR_GEMM_BIAS];
    const int64_t unit = SLICE_ALIGNMENT / (int64_t)ck_type_size(self->is.op.type);
    return b->constant && b->shape.rank == 2 && b->shape.type != CK_I4 && b->shape.dims[0] > 0 &&
           b->shape.dims[1] > 0 && b->shape.dims[1] % unit == 0 && (!bias || bias->constant);
}

static bool are_alike(const recipe *one, const recipe *other)
{
    const ir_gemm *own = &one->op.gemm, *its = &other->op.gemm;
    const ir_shape *b = &one->in[IR_GEMM_B]->shape, *its_b = &other->in[IR_GEMM_B]->shape;
    const edge *bias = one->in[IR_GEMM_BIAS], *its_bias = other->in[IR_GEMM_BIAS];
    return one->op.type == other->op.type && b->type == its_b->type &&
           b->dims[0] == its_b->dims[0] && own->alpha == its->alpha &&
           own->activation == its->activation && own->precision == its->precision &&
           own->schedule == its->schedule && own->reduction == its->reduction &&
           own->splits == its->splits &&
           (!bias || !its_bias || bias->shape.type == its_bias->shape.type);
}

/* A GEMM without a bias gets zeros. */
static bool join_biases(graph *g, node *const *family, unsigned count, int64_t columns, edge **out)
{
    *out = NULL;
    int64_t first = 0;
    for (unsigned i = 0; i < count; first += dims_from_end(&family[i++]->out->shape, 1)) {
        const edge *bias = family[i]->is.in[IR_GEMM_BIAS];
        if (!bias)
            continue;
        if (!*out)
            *out = known_create(g, &(ir_shape){bias->shape.type, 1, {columns}}, 0);
        if (!*out)
            return false;
        view part = (*out)->constant->view;
        part.address += (uint64_t)first * ck_type_size(part.type);
        part.shape[0] = bias->shape.dims[0];
        if (!known_copy(&bias->constant->view, &part))
            return false;
    }
    return true;
}

/* The visited GEMM, and those of the next few on its input that are like all taken so far. */
static unsigned find_family(node *visited, node *family[MAX_SIBLINGS])
{
    unsigned count = 0;
    node *next = visited;
    for (unsigned seen = 0; next && seen < MAX_SIBLINGS; seen++, next = next->partner) {
        bool joins = !next->is_dead;
        for (unsigned i = 0; i < count; i++)
            joins &= are_alike(&family[i]->is, &next->is);
        if (joins)
            family[count++] = next;
    }
    return count;
}

static edge *merge(graph *g, node *visited)
{
    node *family[MAX_SIBLINGS];
    edge *weights[MAX_SIBLINGS];
    const unsigned count = find_family(visited, family);
    if (count < 2)
        return NULL;
    for (unsigned i = 0; i < count; i++)
        weights[i] = family[i]->is.in[IR_GEMM_B];
    recipe wide = visited->is;
    const edge *b = wide.in[IR_GEMM_B] = weights_joined(g, weights, count);
    if (!b || !join_biases(g, family, count, b->shape.dims[1], &wide.in[IR_GEMM_BIAS]))
        return NULL;
    edge *all = graph_add(g, &wide, NULL);
    int64_t first = 0;
    for (unsigned i = 0; all && i < count; first += weights[i++]->shape.dims[1])
        graph_replace(
            g, family[i]->out,
            simplify_slice(g, all, all->shape.rank - 1, first, weights[i]->shape.dims[1]));
    for (unsigned i = 0; i < count; i++)
        graph_release(family[i]);
    return NULL;
}

void siblings_merge(graph *g)
{
    node *each;
    DL_FOREACH (g->nodes, each) {
        if (!is_candidate(each))
            continue;
        node **last = &each->is.in[IR_GEMM_A]->last_reader;
        if (*last)
            (*last)->partner = each;
        *last = each;
    }
    graph_sweep(g, merge);
}
