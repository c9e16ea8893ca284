#include "daemon/plan/rewrite/rewrite.h"

#include "daemon/plan/rewrite/passes.h"
#include "daemon/plan/rewrite/simplify.h"
#include "daemon/plan/rewrite/transfer.h"

/* All that is derived, kept or not, comes out of these budgets. */
#define SPARE_BYTES (64u << 20)
#define BYTES_PER_BYTE 4
#define PRODUCTS (UINT64_C(1) << 31)

static edge *recognise(graph *g, node *visited)
{
    static graph_rule *const rules[] = {activations_recognise, norms_recognise, rope_recognise,
                                        attention_recognise};
    edge *better = NULL;
    for (size_t i = 0; !better && i < CK_COUNTOF(rules); i++)
        better = rules[i](g, visited);
    return better;
}

static void improve(graph *g)
{
    /* Some chains are seen to have one user only after a first sweep has cleared the others. */
    graph_sweep(g, simplify_node);
    graph_sweep(g, simplify_node);
    graph_sweep(g, recognise);
    /* A GEMM that has taken in its bias can take in the reshape after that, and then more. */
    for (unsigned round = 0; round < 2; round++) {
        graph_sweep(g, simplify_node);
        graph_sweep(g, tails_fuse);
    }
    residuals_fuse(g);
    graph_sweep(g, maps_fuse);
    siblings_merge(g);
    graph_sweep(g, weights_pack);
    remnants_move(g);
}

ck_status rewrite_program(const ir_program *original, const void *const *buffers,
                          uint64_t constant_bytes, rewritten *out, ck_error *err)
{
    *out = (rewritten){.derived_fd = -1};
    if (!rewrite_is_worthwhile(original))
        return CK_OK;
    graph g = {.original = original, .bytes_left = SPARE_BYTES + BYTES_PER_BYTE * constant_bytes};
    g.reads_left = g.bytes_left;
    g.products_left = PRODUCTS;
    ck_status status = transfer_load(&g, buffers, err);
    if (status == CK_OK) {
        improve(&g);
        status = transfer_store(&g, out, err);
    }
    transfer_free(&g);
    return status;
}
