/* Copies of a nest's tensors, laid out so that each gathered group has one stride. */
#include "daemon/plan/nest.h"

#include "daemon/fail.h"

#include <sys/param.h>

#define ROW_ALIGNMENT 16 /* bytes, as a GPU's bulk loads need */
#define SHORTEST_ALIGNED_ROW 64

typedef struct nest_move_axis move_axis;

/* Axes are laid out from the innermost. i4 moves as bytes, so a unit may be two elements. */
typedef struct packer {
    nest_move *move;
    int64_t per_unit;
    int64_t extent; /* in units */
} packer;

static void pack_axis(packer *self, int64_t size, int64_t *stride)
{
    nest_move *move = self->move;
    const bool paired = self->per_unit > 1 && *stride == 1;
    const move_axis added = {paired ? howmany(size, 2) : size,
                             paired ? 1 : *stride / self->per_unit, self->extent};
    move_axis *inner = move->rank ? &move->axes[move->rank - 1] : NULL;
    if (inner && added.outside == inner->outside * inner->size &&
        added.inside == inner->inside * inner->size)
        inner->size *= added.size;
    else
        move->axes[move->rank++] = added;
    *stride = paired ? 1 : self->extent * self->per_unit;
    self->extent *= added.size;
}

static void pack_group(packer *self, nest_group *group, uint32_t tensor)
{
    const bool all = group->gathered && nest_spans(group, tensor);
    for (uint32_t i = group->count; i-- > 0;)
        if (all || group->axes[i].strides[tensor])
            pack_axis(self, group->axes[i].size, &group->axes[i].strides[tensor]);
}

static void pack_side(packer *self, nest *loops, uint32_t index, unsigned side)
{
    nest_tensor *tensor = &loops->tensors[index];
    view *matrix = &tensor->matrix;
    if (tensor->roles[side] != NEST_FIXED)
        pack_group(self, &loops->groups[tensor->roles[side]], index);
    else if (matrix->strides[side] && (matrix->shape[side] > 1 || matrix->type == CK_I4))
        pack_axis(self, matrix->shape[side], &matrix->strides[side]);
}

static int64_t shortest_stride(const nest *self, uint32_t index, unsigned side)
{
    const nest_tensor *tensor = &self->tensors[index];
    if (tensor->roles[side] == NEST_FIXED)
        return tensor->matrix.strides[side] ? tensor->matrix.strides[side] : INT64_MAX;
    const nest_group *group = &self->groups[tensor->roles[side]];
    int64_t shortest = INT64_MAX;
    for (uint32_t i = 0; i < group->count; i++)
        if (group->axes[i].strides[index])
            shortest = MIN(shortest, group->axes[i].strides[index]);
    return shortest;
}

ck_status nest_repack(nest *self, uint32_t tensor, draft *plan, nest_move *out, ck_error *err)
{
    view *matrix = &self->tensors[tensor].matrix;
    const ck_type type = matrix->type == CK_I4 ? CK_U8 : matrix->type;
    const int64_t unit_bytes = (int64_t)ck_type_size(type);
    out->outside = (view){matrix->address, matrix->residence, type};
    out->inside = (view){0, RESIDES_DEVICE, type};
    out->rank = 0;

    /* The copy is quickest if the same side stays contiguous. */
    const unsigned inner = shortest_stride(self, tensor, 1) <= shortest_stride(self, tensor, 0);
    packer layout = {out, matrix->type == CK_I4 ? 2 : 1, 1};
    pack_side(&layout, self, tensor, inner);
    if (layout.extent * unit_bytes >= SHORTEST_ALIGNED_ROW)
        layout.extent = roundup(layout.extent, ROW_ALIGNMENT / unit_bytes);
    pack_side(&layout, self, tensor, !inner);
    for (nest_role role = NEST_BATCH; role < NEST_GROUPS; role++)
        if (role != self->tensors[tensor].roles[0] && role != self->tensors[tensor].roles[1])
            pack_group(&layout, &self->groups[role], tensor);

    CK_TRY(draft_place(plan, (uint64_t)(layout.extent * unit_bytes), plan->op_number,
                       &out->inside.address, err));
    matrix->address = out->inside.address;
    matrix->residence = RESIDES_DEVICE;
    return CK_OK;
}

/* An einsum can broadcast a tensor to more axes than a view has. The shortest become loops. */
static int64_t shed_axes(nest_move *move)
{
    int64_t turns = 1;
    for (uint32_t rank = move->rank; rank > CK_MAX_RANK; rank--) {
        move_axis *last = &move->axes[rank - 1];
        for (move_axis *axis = move->axes; axis < last; axis++) {
            const move_axis kept = *axis;
            if (kept.size < last->size) {
                *axis = *last;
                *last = kept;
            }
        }
        turns *= last->size;
    }
    return turns;
}

ck_status nest_add_move(draft *plan, const nest_move *move, bool inward, ck_error *err)
{
    nest_move sorted = *move;
    const int64_t turns = shed_axes(&sorted);
    const uint32_t rank = MIN(move->rank, CK_MAX_RANK);
    const size_t unit_bytes = ck_type_size(move->inside.type);
    for (int64_t turn = 0; turn < turns; turn++) {
        view *outside = draft_allocate(plan, 2 * sizeof *outside);
        if (!outside)
            return fail_no_host_memory(err);
        view *inside = outside + 1;
        *outside = move->outside;
        *inside = move->inside;
        outside->rank = inside->rank = rank;
        for (uint32_t i = 0; i < rank; i++) {
            const move_axis *axis = &sorted.axes[rank - 1 - i];
            outside->shape[i] = inside->shape[i] = axis->size;
            outside->strides[i] = axis->outside;
            inside->strides[i] = axis->inside;
        }
        int64_t rest = turn;
        for (const move_axis *axis = sorted.axes + rank; axis < sorted.axes + move->rank; axis++) {
            outside->address += (uint64_t)(rest % axis->size * axis->outside) * unit_bytes;
            inside->address += (uint64_t)(rest % axis->size * axis->inside) * unit_bytes;
            rest /= axis->size;
        }
        CK_TRY(draft_add_copy(plan, inward ? outside : inside, inward ? inside : outside, err));
    }
    return CK_OK;
}
