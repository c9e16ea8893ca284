/* Weights are packed once, as the kernels want them. Those that already are stay where they are. */
#include "daemon/plan/rewrite/weights.h"

#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/known.h"
#include "daemon/plan/rewrite/passes.h"
#include "daemon/plan/rewrite/simplify.h"

#include <sys/param.h>

#define BULK_ALIGNMENT 16         /* bytes, as a GPU's bulk loads need */
#define LINE_BYTES 128            /* of its cache */
#define LONG_ROW (8 * LINE_BYTES) /* from here on, padding to whole lines costs little */

edge *weights_joined(graph *g, edge *const *matrices, unsigned count)
{
    const ck_type type = matrices[0]->shape.type;
    const int64_t k = matrices[0]->shape.dims[0], size = (int64_t)ck_type_size(type);
    ir_shape stored = {type, 2, {0, k}};
    for (unsigned i = 0; i < count; i++)
        if (__builtin_add_overflow(stored.dims[0], matrices[i]->shape.dims[1], &stored.dims[0]))
            return NULL;
    if (k > INT32_MAX)
        return NULL;
    const int64_t pitch = roundup(k, (k * size >= LONG_ROW ? LINE_BYTES : BULK_ALIGNMENT) / size);
    const edge *memory = known_create(g, &stored, pitch);
    if (!memory)
        return NULL;
    const view whole = {
        memory->constant->view.address, RESIDES_CONSTANT, type, 2, {k, stored.dims[0]}, {1, pitch}};
    view part = whole;
    for (unsigned i = 0; i < count; i++) {
        part.shape[1] = matrices[i]->shape.dims[1];
        if (!known_copy(&matrices[i]->constant->view, &part))
            return NULL;
        part.address += (uint64_t)(part.shape[1] * pitch * size);
    }
    return known_view(g, memory, &whole);
}

static uint64_t offset_of(const constant *self)
{
    return self->view.address - (uintptr_t)self->block->data;
}

/* Otherwise it repeats its elements, and a copy would be larger. */
static bool is_compact(const edge *weight)
{
    const uint64_t elements = tensor_elements(weight->shape.rank, weight->shape.dims);
    const size_t size = ck_type_size(weight->shape.type);
    return size && elements && known_extent(weight) / size >= elements;
}

static edge *pack_matrix(graph *g, edge *b)
{
    if (b->shape.rank != 2 || !is_compact(b))
        return NULL;
    constant *self = b->constant;
    const uint64_t pitch = (uint64_t)self->view.strides[1] * ck_type_size(b->shape.type);
    const bool is_packed =
        self->view.strides[0] == 1 && (offset_of(self) | pitch) % BULK_ALIGNMENT == 0;
    if (is_packed)
        return NULL;
    if (!self->packed)
        self->packed = weights_joined(g, &b, 1);
    return self->packed;
}

/* Moves an axis to another place. */
static edge *moved(graph *g, edge *x, uint32_t from, uint32_t to)
{
    if (!x)
        return NULL;
    recipe permute = graph_recipe(CK_OP_PERMUTE, x);
    for (uint32_t axis = 0, next = 0; axis < x->shape.rank; axis++) {
        next += next == from;
        permute.op.with.permute.axes[axis] = axis == to ? from : next++;
    }
    return simplify_add(g, &permute);
}

static bool is_dense(const constant *self)
{
    int64_t stride = 1;
    for (uint32_t axis = self->view.rank; axis-- > 0; stride *= self->view.shape[axis])
        if (self->view.shape[axis] > 1 && self->view.strides[axis] != stride)
            return false;
    return offset_of(self) % BULK_ALIGNMENT == 0;
}

/* As [filters, space, channels], times the scale of each filter. */
static edge *pack_filters(graph *g, recipe *conv)
{
    edge *w = conv->in[CK_CONV_W], *scale = conv->in[CK_CONV_SCALE];
    const uint32_t last = w->shape.rank - 1;
    const ck_conv_attributes *with = &conv->op.with.conv;
    const uint32_t channels = with->transposed ? 0 : 1;
    const bool can_pack = is_compact(w) && (!with->transposed || with->groups == 1);
    edge *stored = can_pack ? moved(g, w, channels, last) : NULL;
    if (!stored || !stored->constant)
        return NULL;
    if (scale && scale->constant && dims_is_real(w->shape.type)) {
        const ir_shape column = {0, w->shape.rank, {stored->shape.dims[0], 1, 1, 1, 1}};
        stored = simplify_map(g, CK_FN_MULTIPLY, w->shape.type, stored,
                              simplify_reshape(g, scale, &column), NULL);
        conv->in[CK_CONV_SCALE] = NULL;
        return stored && stored->constant ? moved(g, stored, last, channels) : NULL;
    }
    if (is_dense(stored->constant))
        return NULL;
    if (!stored->constant->packed)
        stored->constant->packed = known_dense(g, stored);
    return moved(g, stored->constant->packed, last, channels);
}

edge *weights_pack(graph *g, node *visited)
{
    _Static_assert((int)IR_GEMM_B == (int)CK_CONV_W, "a weight is the second operand of both");
    const ir_kind kind = visited->is.op.kind;
    recipe packed = visited->is;
    edge **weight = &packed.in[IR_GEMM_B];
    if ((kind != IR_GEMM && kind != CK_OP_CONV) || !(*weight)->constant)
        return NULL;
    *weight = kind == IR_GEMM ? pack_matrix(g, *weight) : pack_filters(g, &packed);
    return graph_add(g, &packed, NULL);
}
