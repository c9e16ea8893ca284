#include "daemon/backend/loops.h"

#include <sys/param.h>

void loops_begin(loops *self, uint32_t rank, const int64_t *shape)
{
    self->rank = rank;
    self->tensors = 0;
    for (uint32_t i = 0; i < rank; i++)
        self->axes[i].length = shape[rank - 1 - i];
}

/* An axis that never moves may have any stride, even one that overflows in bytes. */
static int64_t stride_bytes(const view *tensor, uint32_t axis)
{
    for (uint32_t i = 0; i < tensor->rank; i++)
        if (tensor->shape[i] == 0)
            return 0;
    return tensor->shape[axis] > 1 ? tensor->strides[axis] * (int64_t)ck_type_size(tensor->type)
                                   : 0;
}

void loops_add(loops *self, const view *tensor)
{
    for (uint32_t i = 0; i < self->rank; i++)
        self->axes[i].strides[self->tensors] =
            i < tensor->rank ? stride_bytes(tensor, tensor->rank - 1 - i) : 0;
    self->addresses[self->tensors++] = tensor->address;
}

void loops_add_counter(loops *self, uint32_t axis, int64_t first)
{
    for (uint32_t i = 0; i < self->rank; i++)
        self->axes[i].strides[self->tensors] = i == axis;
    self->addresses[self->tensors++] = (uint64_t)first;
}

static bool chains(const loops *self, const loops_axis *inner, const loops_axis *outer)
{
    for (uint32_t i = 0; i < self->tensors; i++)
        if (outer->strides[i] != inner->strides[i] * inner->length)
            return false;
    return true;
}

void loops_simplify(loops *self)
{
    uint32_t sorted = 0, merged = 0;
    for (uint32_t i = 0; i < self->rank; i++) {
        if (self->axes[i].length == 1)
            continue;
        const loops_axis moved = self->axes[i];
        uint32_t at = sorted++;
        for (; at > 0 && self->axes[at - 1].strides[0] > moved.strides[0]; at--)
            self->axes[at] = self->axes[at - 1];
        self->axes[at] = moved;
    }
    if (sorted == 0)
        self->axes[0] = (loops_axis){.length = 1};
    for (uint32_t i = 1; i < sorted; i++) {
        if (chains(self, &self->axes[merged], &self->axes[i]))
            self->axes[merged].length *= self->axes[i].length;
        else
            self->axes[++merged] = self->axes[i];
    }
    self->rank = merged + 1;
}

void loops_step_by(loops *self, uint32_t axis, int64_t count)
{
    loops_axis *along = &self->axes[axis];
    along->length = howmany(along->length, count);
    for (uint32_t i = 0; i < self->tensors; i++)
        along->strides[i] *= count;
}

int64_t loops_elements(const loops *self)
{
    int64_t elements = 1;
    for (uint32_t i = 0; i < self->rank; i++)
        elements *= self->axes[i].length;
    return elements;
}

void loops_locate(const loops *self, int64_t element, uint64_t *addresses)
{
    int64_t places[CK_MAX_RANK];
    uint32_t moved = 0;
    for (; element; element /= self->axes[moved++].length)
        places[moved] = element % self->axes[moved].length;
    for (uint32_t i = 0; i < self->tensors; i++) {
        uint64_t address = self->addresses[i];
        for (uint32_t axis = 0; axis < moved; axis++)
            address += (uint64_t)(places[axis] * self->axes[axis].strides[i]);
        addresses[i] = address;
    }
}

uint64_t loops_offset_bits(const loops *self, uint32_t tensor, uint32_t first_axis)
{
    uint64_t bits = self->addresses[tensor];
    for (uint32_t i = first_axis; i < self->rank; i++)
        bits |= (uint64_t)self->axes[i].strides[tensor];
    return bits;
}

static const view *begin_with_result(loops *self, const step *work, uint32_t part)
{
    const view *result = operand_part(&work->result, part);
    loops_begin(self, result->rank, result->shape);
    loops_add(self, result);
    return result;
}

void loops_of_map(loops *self, const step *work, uint32_t part, uint8_t tensors[CK_MAP_NODES])
{
    const ck_map_attributes *map = &work->op->with.map;
    uint8_t operands[IR_MAX_OPERANDS] = {0}, counters[CK_MAX_RANK] = {0};
    begin_with_result(self, work, part);
    for (int64_t i = 0; i < map->count; i++) {
        const ck_map_node *node = &map->nodes[i];
        if (node->function != CK_FN_OPERAND && node->function != CK_FN_INDEX)
            continue;
        uint8_t *known = node->function == CK_FN_OPERAND ? &operands[node->a] : &counters[node->a];
        if (!*known) {
            *known = (uint8_t)self->tensors;
            if (node->function == CK_FN_OPERAND)
                loops_add(self, operand_part(&work->operands[node->a], part));
            else
                loops_add_counter(self, node->a, 0);
        }
        tensors[i] = *known;
    }
    loops_simplify(self);
}

/* Makes the latest tensor stand still along an axis of the shape. */
static void hold(loops *self, uint32_t axis)
{
    self->axes[self->rank - 1 - axis].strides[self->tensors - 1] = 0;
}

/* Puts `count` axes of one element in place of `removed` axes. */
static view spliced(const view *tensor, uint32_t at, uint32_t removed, uint32_t count)
{
    view out = *tensor;
    out.rank = tensor->rank - removed + count;
    for (uint32_t i = at; i < out.rank; i++) {
        const bool is_new = i < at + count;
        out.shape[i] = is_new ? 1 : tensor->shape[i - count + removed];
        out.strides[i] = is_new ? 0 : tensor->strides[i - count + removed];
    }
    return out;
}

loops_source loops_of_gather(loops *self, const step *work, uint32_t part)
{
    const ck_gather_attributes *gather = &work->op->with.gather;
    const uint32_t axis = (uint32_t)gather->axis;
    const view *x = operand_part(&work->operands[0], part);
    const view *indices = operand_part(&work->operands[1], part);
    begin_with_result(self, work, part);

    const view rest = spliced(x, axis, 1, gather->by_element ? 1 : indices->rank);
    const view picks =
        spliced(indices, indices->rank, 0, gather->by_element ? 0 : x->rank - 1 - axis);
    loops_add(self, x->shape[axis] ? &rest : &(view){0});
    loops_add(self, &picks);
    loops_simplify(self);
    return (loops_source){x->shape[axis], stride_bytes(x, axis)};
}

void loops_of_pad(loops *self, const step *work, uint32_t part, loops_source padded[CK_MAX_RANK])
{
    const ck_pad_attributes *pad = &work->op->with.pad;
    const view *x = operand_part(&work->operands[0], part);
    begin_with_result(self, work, part);
    loops_add(self, x);
    for (uint32_t i = 0; i < x->rank; i++)
        if (pad->before[i] || pad->after[i])
            hold(self, i);
    for (uint32_t i = 0; i < x->rank; i++) {
        if (!pad->before[i] && !pad->after[i])
            continue;
        const int64_t cropped = -MIN(pad->before[i], 0);
        *padded = (loops_source){x->shape[i] - cropped + MIN(pad->after[i], 0), stride_bytes(x, i)};
        self->addresses[LOOPS_X] += (uint64_t)(cropped * padded++->stride);
        loops_add_counter(self, x->rank - 1 - i, -MAX(pad->before[i], 0));
    }
    loops_simplify(self);
}
