#include "daemon/plan/placement.h"

#include "daemon/fail.h"
#include "daemon/plan/run.h"
#include "proto/ir/tensor.h"

#include <stdlib.h>
#include <sys/param.h>

static bool is_used(const program *code, uint32_t constant)
{
    const uint32_t index = code->ir->input_count + constant;
    return code->last_use[index] || code->output_tensor[index];
}

static int by_id(const void *a, const void *b)
{
    const uint64_t left = (*(buffer *const *)a)->id, right = (*(buffer *const *)b)->id;
    return (left > right) - (left < right);
}

ck_status placement_create(program *code, ck_error *err)
{
    placement *self = &code->placement;
    const size_t room = code->ir->constant_count + 1;
    self->buffers = calloc(room, sizeof(buffer *));
    self->bases = calloc(room, sizeof *self->bases);
    self->offsets = calloc(room, sizeof *self->offsets);
    if (!self->buffers || !self->bases || !self->offsets)
        return fail_no_host_memory(err);

    size_t used = 0;
    for (uint32_t i = 0; i < code->ir->constant_count; i++) {
        const view *whole = &code->constants[i].view;
        self->offsets[i] = whole->address;
        if (!is_used(code, i))
            continue;
        self->buffers[used++] = code->constants[i].buffer;
        const uint64_t elements = MIN(tensor_elements(whole->rank, whole->shape), RUN_MAX_COST);
        self->read_cost = MIN(self->read_cost + IR_READ_COST * elements, RUN_MAX_COST);
    }
    qsort((void *)self->buffers, used, sizeof(buffer *), by_id);
    for (size_t i = 0; i < used; i++)
        if (i == 0 || self->buffers[i] != self->buffers[self->count - 1])
            self->buffers[self->count++] = self->buffers[i];
    return CK_OK;
}

void placement_destroy(placement *self)
{
    free((void *)self->buffers);
    free(self->bases);
    free(self->offsets);
}

void placement_refresh(program *code)
{
    placement *self = &code->placement;
    bool moved = false;
    for (size_t i = 0; i < self->count; i++) {
        moved |= self->bases[i] != residency_address(self->buffers[i]);
        self->bases[i] = residency_address(self->buffers[i]);
    }
    if (!moved)
        return;
    program_forget_plans(code); /* a run in flight would have kept them all in place */
    for (uint32_t i = 0; i < code->ir->constant_count; i++)
        if (is_used(code, i))
            code->constants[i].view.address =
                residency_address(code->constants[i].buffer) + self->offsets[i];
}
