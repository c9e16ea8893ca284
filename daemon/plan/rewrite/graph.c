#include "daemon/plan/rewrite/graph.h"

#include "daemon/plan/rewrite/known.h"

#include <stdlib.h>
#include <utlist.h>

#define KEY_BYTES offsetof(node, out)

static edge *resolve(edge *self)
{
    edge *last = self;
    while (last && last->replacement)
        last = last->replacement;
    for (edge *next; self != last; self = next) {
        next = self->replacement;
        self->replacement = last;
    }
    return last;
}

static bool is_needed(const node *self)
{
    for (unsigned i = 0; i < self->result_count; i++)
        if (self->out[i].uses)
            return true;
    return self->has_effect;
}

/* Without recursion, as a chain may be as long as the program. */
void graph_release(node *first)
{
    if (first->is_dead || is_needed(first))
        return;
    first->is_dead = true;
    first->next_dying = NULL;
    for (node *dying = first; dying; dying = dying->next_dying) {
        for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
            edge *used = resolve(dying->is.in[i]);
            if (!used || --used->uses || !used->producer || is_needed(used->producer))
                continue;
            used->producer->is_dead = true;
            used->producer->next_dying = dying->next_dying;
            dying->next_dying = used->producer;
        }
    }
}

bool graph_name_size(const graph *g, int64_t symbol, int64_t *out)
{
    *out = symbol;
    for (uint32_t i = 0; symbol < 0 && i < g->original->size_count; i++) {
        if (ir_sizes_equal(g->symbols[i], symbol)) {
            *out = -1 - (int64_t)i;
            return true;
        }
    }
    return symbol >= 0;
}

static bool infer(const graph *g, node *self)
{
    ir_op *op = &self->is.op;
    ir_shape shapes[IR_MAX_OPERANDS + CK_MAX_RESULTS];
    bool needs_input = false;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        const edge *given = self->is.in[i];
        op->operands[i] = given ? i + 1 : 0;
        if (!given)
            continue;
        shapes[i] = given->shape;
        needs_input |= given->needs_input;
        if (given->is_mutable)
            self->epoch = g->epoch;
    }
    op->result = IR_MAX_OPERANDS + 1;
    op->origin = 0;
    if (ir_op_settle(op, shapes, g->original->size_count, NULL) != CK_OK ||
        ir_op_infer(op, g->symbols, shapes, NULL, NULL) != CK_OK)
        return false;
    const ir_shape *results = &shapes[IR_MAX_OPERANDS];
    op->type = results->type;
    self->result_count = ir_op_result_count(op);
    for (unsigned i = 0; i < self->result_count; i++)
        self->out[i] = (edge){.shape = results[i], .producer = self, .needs_input = needs_input};
    self->out->is_mutable = self->epoch && (ir_is_view(op->kind) || op->kind == CK_OP_APPEND);
    return true;
}

node *graph_insert(graph *g, const recipe *wanted)
{
    node *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->is = *wanted;
    if (!infer(g, self)) {
        free(self);
        return NULL;
    }
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        if (self->is.in[i])
            self->is.in[i]->uses++;
    self->origin = g->visited ? g->visited->origin : 0;
    DL_PREPEND_ELEM(g->nodes, g->visited, self);
    return self;
}

static bool is_usable(node *self)
{
    for (unsigned i = 0; i < self->result_count; i++) {
        const node *producer = resolve(&self->out[i])->producer;
        if (producer && producer->is_dead)
            return false;
    }
    return true;
}

/* Gives an earlier node that is equal to this one, or else remembers this one, if there is
 * memory for that. */
static node *find_twin(graph *g, node *self)
{
    if (self->is.op.kind == CK_OP_APPEND)
        return NULL;
    node *twin;
    unsigned hash;
    HASH_VALUE(self, KEY_BYTES, hash);
    HASH_FIND_BYHASHVALUE(hh, g->seen, self, KEY_BYTES, hash, twin);
    if (twin && is_usable(twin))
        return twin;
    if (twin)
        HASH_DEL(g->seen, twin);
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, g->seen, self, KEY_BYTES, hash, self);
    return NULL;
}

edge *graph_add(graph *g, const recipe *wanted, graph_rule *simplify)
{
    node *self = graph_insert(g, wanted);
    if (!self)
        return NULL;
    node *twin = find_twin(g, self);
    if (twin) {
        /* Not released yet: that could take operands with it that the rule is about to use. */
        return resolve(twin->out);
    }
    self->out->replacement = simplify && self->result_count == 1 ? simplify(g, self) : NULL;
    return resolve(self->out);
}

static bool may_be_alike(const ir_shape *one, const ir_shape *other)
{
    for (uint32_t axis = 0; axis < one->rank; axis++)
        if (ir_sizes_differ(one->dims[axis], other->dims[axis]))
            return false;
    return one->rank == other->rank && one->type == other->type;
}

bool graph_replace(graph *g, edge *old, edge *better)
{
    if (!better || better == old || !may_be_alike(&old->shape, &better->shape))
        return false;
    if (old->is_output && (better->is_output || !better->producer)) {
        /* An append may go on to write through a mutable value, so no copy can stand for it. */
        node *copy =
            old->is_mutable ? NULL : graph_insert(g, &(recipe){.op.kind = IR_COPY, .in = {better}});
        if (!copy)
            return false;
        better = copy->out;
    }
    better->uses += old->uses;
    better->is_output |= old->is_output;
    old->uses = 0;
    old->replacement = better;
    return true;
}

node *graph_producer(const graph *g, const edge *result, ir_kind kind)
{
    node *producer = result->producer;
    return producer && producer->is.op.kind == kind && producer->result_count == 1 &&
                   (!producer->epoch || producer->epoch == g->epoch)
               ? producer
               : NULL;
}

static void resolve_operands(node *self)
{
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        self->is.in[i] = resolve(self->is.in[i]);
}

static void visit(graph *g, node *self, graph_rule *rule)
{
    resolve_operands(self);
    node *twin = find_twin(g, self);
    if (twin && (!twin->is_dead || !self->has_effect)) {
        twin->has_effect |= self->has_effect;
        self->has_effect = false;
        for (unsigned i = 0; i < self->result_count; i++)
            graph_replace(g, &self->out[i], resolve(&twin->out[i]));
    } else if (self->result_count == 1 && graph_replace(g, self->out, rule(g, self))) {
        self->has_effect = false; /* only folding replaces such a node, once it has seen no fault */
    }
}

void graph_prune(graph *g)
{
    HASH_CLEAR(hh, g->seen);
    node *self, *next;
    DL_FOREACH (g->nodes, self)
        graph_release(self);
    DL_FOREACH (g->nodes, self)
        if (!self->is_dead)
            resolve_operands(self);
    for (uint32_t i = 0; i < g->original->output_count; i++)
        g->outputs[i] = resolve(g->outputs[i]);
    node *all = g->nodes;
    g->nodes = NULL;
    DL_FOREACH_SAFE (all, self, next) {
        self->partner = NULL;
        if (self->is_dead)
            free(self);
        else
            DL_APPEND(g->nodes, self);
    }
    known_prune(g);
}

void graph_sweep(graph *g, graph_rule *rule)
{
    g->epoch = 1;
    node *last = NULL;
    for (node *self = g->nodes; self; last = self, self = self->next) {
        if (self->is_dead)
            continue;
        g->visited = self;
        visit(g, self, rule);
        for (node *added = last ? last->next : g->nodes; added != self->next; added = added->next)
            graph_release(added);
        g->epoch += self->is.op.kind == CK_OP_APPEND;
    }
    g->visited = NULL;
    graph_prune(g);
}
