/* Copies and views that do nothing, chains of views, and the reshapes that front ends put around a
 * GEMM because theirs takes only two or three axes. */
#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/passes.h"
#include "daemon/plan/rewrite/simplify.h"

static edge *simplify_permute(graph *g, const node *self)
{
    const node *earlier = graph_producer(g, self->is.in[0], CK_OP_PERMUTE);
    recipe merged = earlier ? earlier->is : self->is;
    bool moves = false;
    for (uint32_t axis = 0; axis < self->out->shape.rank; axis++) {
        const int64_t from = self->is.op.with.permute.axes[axis];
        merged.op.with.permute.axes[axis] = earlier ? earlier->is.op.with.permute.axes[from] : from;
        moves |= merged.op.with.permute.axes[axis] != axis;
    }
    return !moves ? merged.in[0] : earlier ? simplify_add(g, &merged) : NULL;
}

static ir_shape with_matrix(ir_shape shape, int64_t rows, int64_t columns)
{
    shape.dims[shape.rank - 2] = rows;
    shape.dims[shape.rank - 1] = columns;
    return shape;
}

static bool transposes(const node *permute)
{
    const uint32_t rank = permute->out->shape.rank;
    const int64_t *axes = permute->is.op.with.permute.axes;
    for (uint32_t axis = 0; axis + 2 < rank; axis++)
        if (axes[axis] != axis)
            return false;
    return rank >= 2 && axes[rank - 1] == rank - 2;
}

/* reshape(transpose(reshape(x))), where the reshapes only regroup the batch. */
static edge *reshape_before_transpose(graph *g, const node *self)
{
    const node *permute = graph_producer(g, self->is.in[0], CK_OP_PERMUTE);
    const ir_shape *result = &self->out->shape;
    if (!permute || !transposes(permute) || !dims_end_alike(result, &permute->out->shape, 2) ||
        !graph_producer(g, permute->is.in[0], CK_OP_RESHAPE))
        return NULL;
    const ir_shape before =
        with_matrix(*result, dims_from_end(result, 1), dims_from_end(result, 2));
    return simplify_transpose(g, simplify_reshape(g, permute->is.in[0], &before));
}

/* Whether all but a and b are the same for every row. */
static bool has_only_vectors(const node *gemm)
{
    for (unsigned i = IR_GEMM_C; i < IR_MAX_OPERANDS; i++) {
        const edge *other = gemm->is.in[i];
        if (other && other->shape.rank > (i == IR_GEMM_B_SCALE ? 2 : 1))
            return false;
    }
    return true;
}

/* A GEMM whose rows or batch are split afterwards takes them split, so that what follows can be
 * fused into it. */
static edge *reshape_before_gemm(graph *g, const node *self)
{
    const node *gemm = graph_sole_producer(g, self->is.in[0], IR_GEMM);
    const ir_shape *result = &self->out->shape;
    if (!gemm || result->rank <= gemm->out->shape.rank || !has_only_vectors(gemm) ||
        !dims_end_alike(result, &gemm->out->shape, 1))
        return NULL;
    recipe split = gemm->is;
    edge *a = split.in[IR_GEMM_A], *b = split.in[IR_GEMM_B];
    const int64_t k = dims_from_end(&a->shape, 1), n = dims_from_end(result, 1);
    if (b->shape.rank == 2 && k > 0 && n > 0) {
        recipe reshape = {{.kind = CK_OP_RESHAPE, .with = self->is.op.with}, {a}};
        reshape.op.with.reshape.shape[result->rank - 1] = k;
        split.in[IR_GEMM_A] = simplify_add(g, &reshape);
        return simplify_add(g, &split);
    }
    const node *merger = graph_producer(g, a, CK_OP_RESHAPE);
    const ir_shape a_split = with_matrix(*result, dims_from_end(result, 2), k);
    const ir_shape b_split = with_matrix(*result, k, n);
    if (!merger || !dims_equal(&merger->is.in[0]->shape, &a_split) ||
        !dims_end_alike(result, &gemm->out->shape, 2) || !dims_same_batch(&a->shape, &b->shape) ||
        !ir_sizes_equal(k, dims_from_end(&b->shape, 2)))
        return NULL;
    split.in[IR_GEMM_A] = merger->is.in[0];
    split.in[IR_GEMM_B] = simplify_reshape(g, b, &b_split);
    return simplify_add(g, &split);
}

static edge *simplify_a_reshape(graph *g, const node *self)
{
    const node *earlier = graph_producer(g, self->is.in[0], CK_OP_RESHAPE);
    if (earlier)
        return simplify_again(g, self, earlier->is.in[0]);
    edge *better = reshape_before_transpose(g, self);
    return better ? better : reshape_before_gemm(g, self);
}

static edge *simplify_expand(graph *g, const node *self)
{
    const node *earlier = graph_producer(g, self->is.in[0], CK_OP_EXPAND);
    edge *direct = earlier ? simplify_again(g, self, earlier->is.in[0]) : NULL;
    return direct && dims_equal(&direct->shape, &self->out->shape) ? direct : NULL;
}

edge *views_simplify(graph *g, node *visited)
{
    const ir_kind kind = visited->is.op.kind;
    edge *x = visited->is.in[0];
    if (kind == IR_COPY || (kind == CK_OP_CONCAT && graph_operands(&visited->is) == 1))
        return x->is_mutable ? NULL : x;
    if (kind == CK_OP_PERMUTE)
        return simplify_permute(g, visited);
    if (ir_is_view(kind) && dims_equal(&x->shape, &visited->out->shape))
        return x;
    return kind == CK_OP_RESHAPE  ? simplify_a_reshape(g, visited)
           : kind == CK_OP_EXPAND ? simplify_expand(g, visited)
                                  : NULL;
}
