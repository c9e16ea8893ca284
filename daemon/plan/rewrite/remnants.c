/* A model's constants usually share one buffer, and all of it goes to the GPU if any part is used.
 * Where packing has left little of the original in use, that little is copied too. */
#include "daemon/plan/rewrite/known.h"
#include "daemon/plan/rewrite/passes.h"

#define FEW 4 /* times less than what has been derived */

static edge *copy_of(graph *g, const edge *of)
{
    const constant *self = of->constant;
    const int64_t bytes = (int64_t)known_extent(of);
    const edge *memory = known_create(g, &(ir_shape){CK_U8, 1, {bytes}}, 0);
    if (!memory)
        return NULL;
    view moved = self->view;
    moved.address = memory->constant->view.address;
    if (bytes)
        memcpy(memory->constant->block->data, (const void *)(uintptr_t)self->view.address,
               (size_t)bytes);
    return known_view(g, memory, &moved);
}

void remnants_move(graph *g)
{
    uint64_t kept = 0, derived = 0;
    for (const constant *each = g->constants; each; each = each->hh.next)
        *(each->block->source == REWRITE_DERIVED ? &derived : &kept) += known_extent(&each->value);
    if (!derived || kept > derived / FEW)
        return;
    for (constant *each = g->constants; each; each = each->hh.next)
        if (each->block->source != REWRITE_DERIVED)
            graph_replace(g, &each->value, copy_of(g, &each->value));
    graph_prune(g);
}
