#include "daemon/backend/hip/tuner/sketch.h"

#include <stdlib.h>

static operand *operand_at(step *work, unsigned index)
{
    return index >= SKETCH_RESULT ? &work->results[index - SKETCH_RESULT] : &work->operands[index];
}

sketch *sketch_of(const step *original)
{
    step copy = *original;
    uint32_t count = 0;
    for (unsigned i = 0; i < SKETCH_TENSORS; i++)
        count += operand_at(&copy, i)->count;
    sketch *self = malloc(sizeof *self + count * sizeof(view));
    if (!self)
        return NULL;
    *self = (sketch){.step = copy, .op = *original->op};
    self->step.op = &self->op;
    self->step.faults = NULL;
    for (unsigned i = 0; i < SKETCH_TENSORS; i++) {
        operand *whole = operand_at(&self->step, i);
        const view *parts = whole->parts;
        whole->parts = &self->views[self->view_count];
        for (uint32_t part = 0; part < whole->count; part++)
            self->views[self->view_count++] = parts[part];
    }
    return self;
}

view *sketch_parts(sketch *self, unsigned index, uint32_t *count)
{
    const operand *whole = operand_at(&self->step, index);
    *count = whole->count;
    return &self->views[whole->parts - self->views];
}

uint64_t sketch_extent(const sketch *self, const view *part)
{
    uint64_t last = (uint64_t)self->step.repeats * (uint64_t)part->batch_stride;
    for (uint32_t axis = 0; axis < part->rank; axis++) {
        if (part->shape[axis] == 0)
            return 0;
        last += (uint64_t)(part->shape[axis] - 1) * (uint64_t)part->strides[axis];
    }
    return part->type == CK_I4 ? last / 2 + 1 : (last + 1) * ck_type_size(part->type);
}
