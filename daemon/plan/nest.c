#include "daemon/plan/nest.h"

#include "daemon/fail.h"

void nest_init(nest *self, const ir_op *op)
{
    self->op = op;
    self->count = 0;
    for (unsigned i = 0; i < NEST_GROUPS; i++)
        self->groups[i].count = 0;
}

static bool all_chain(const nest *self, const nest_axis *outer, const nest_axis *inner)
{
    for (uint32_t tensor = 0; tensor < self->count; tensor++)
        if (!nest_chains(outer, inner, tensor))
            return false;
    return true;
}

void nest_add_axis(nest *self, nest_role group, const nest_axis *added)
{
    if (added->size == 1)
        return;
    nest_group *home = &self->groups[group];
    nest_axis axis = *added;
    for (uint32_t i = 0; i < home->count;) {
        const nest_axis *other = &home->axes[i++];
        const int64_t size = axis.size * other->size;
        if (all_chain(self, &axis, other))
            axis = *other;
        else if (!all_chain(self, other, &axis))
            continue;
        axis.size = size;
        home->axes[i - 1] = home->axes[--home->count];
        i = 0;
    }
    home->axes[home->count++] = axis;
}

bool nest_spans(const nest_group *group, uint32_t tensor)
{
    for (uint32_t i = 0; i < group->count; i++)
        if (group->axes[i].strides[tensor])
            return true;
    return false;
}

static void fill_matrices(nest *self, nest_role role, const nest_axis *axis)
{
    for (uint32_t i = 0; i < self->count; i++) {
        nest_tensor *tensor = &self->tensors[i];
        for (unsigned side = 0; side < 2; side++) {
            if (tensor->roles[side] != role)
                continue;
            tensor->matrix.shape[side] = tensor->shrinks && !axis->strides[i] ? 1 : axis->size;
            tensor->matrix.strides[side] = axis->strides[i];
        }
    }
}

/* Lists the axes that are in no matrix, with the longest first. */
static uint32_t settle_groups(nest *self, const nest_axis **loops)
{
    uint32_t count = 0;
    for (nest_role role = NEST_BATCH; role < NEST_GROUPS; role++) {
        nest_group *group = &self->groups[role];
        if (group->count == 0)
            continue;
        nest_axis *last = &group->axes[group->count - 1];
        for (const nest_axis *axis = group->axes; axis < last; axis++) {
            if (group->gathered)
                last->size *= axis->size;
            else
                loops[count++] = axis;
        }
        if (role == NEST_BATCH)
            loops[count++] = last;
        else
            fill_matrices(self, role, last);
    }
    for (uint32_t i = 1; i < count; i++) {
        const nest_axis *each = loops[i];
        if (each->size > loops[0]->size) {
            loops[i] = loops[0];
            loops[0] = each;
        }
    }
    return count;
}

/* The first loop is the step's batch, and `turn` counts through the others. */
static ck_status add_gemm(const nest *self, const nest_axis *const *loops, uint32_t loop_count,
                          int64_t turn, draft *plan, ck_error *err)
{
    view *views = draft_allocate(plan, self->count * sizeof *views);
    if (!views)
        return fail_no_host_memory(err);
    step gemm = {.op = self->op, .repeats = loop_count ? loops[0]->size - 1 : 0};
    for (uint32_t i = 0; i < self->count; i++) {
        const nest_tensor *tensor = &self->tensors[i];
        int64_t elements = 0, rest = turn;
        for (uint32_t loop = 1; loop < loop_count; rest /= loops[loop++]->size)
            elements += rest % loops[loop]->size * loops[loop]->strides[i];
        views[i] = tensor->matrix;
        views[i].address += (uint64_t)elements * ck_type_bits(views[i].type) / 8;
        views[i].batch_stride = loop_count ? loops[0]->strides[i] : 0;
        *(tensor->position == NEST_RESULT ? &gemm.result : &gemm.operands[tensor->position]) =
            (operand){&views[i], 1};
    }
    return draft_add(plan, &gemm, err);
}

ck_status nest_lower(nest *self, draft *plan, ck_error *err)
{
    const unsigned repacked = nest_arrange(self);
    nest_move operand_move, result_move;
    for (uint32_t i = 0; i < self->count; i++) {
        if (!(repacked >> i & 1u))
            continue;
        CK_TRY(nest_repack(self, i, plan, i == NEST_D ? &result_move : &operand_move, err));
        if (i != NEST_D)
            CK_TRY(nest_add_move(plan, &operand_move, true, err));
    }

    const nest_axis *loops[NEST_MAX_AXES];
    const uint32_t loop_count = settle_groups(self, loops);
    int64_t turns = 1;
    for (uint32_t i = 1; i < loop_count; i++)
        turns *= loops[i]->size;
    for (int64_t turn = 0; turn < turns; turn++)
        CK_TRY(add_gemm(self, loops, loop_count, turn, plan, err));
    return repacked >> NEST_D & 1u ? nest_add_move(plan, &result_move, false, err) : CK_OK;
}
