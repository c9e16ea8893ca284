#include "daemon/backend/cpu/ops.h"
#include "proto/ir/tensor.h"
#include "proto/strided.h"

/* An axis that never moves may have any stride, even one that overflows in bytes. */
static strided_array array_of(const view *self)
{
    strided_array array = {cpu_pointer(self->address)};
    for (uint32_t axis = 0; axis < self->rank; axis++)
        if (self->shape[axis] > 1)
            array.strides[axis] = self->strides[axis] * (int64_t)ck_type_size(self->type);
    return array;
}

void cpu_copy(const view *from, const view *to)
{
    if (tensor_elements(to->rank, to->shape) == 0)
        return;
    const strided_array source = array_of(from), target = array_of(to);
    strided_copy(&target, &source, to->rank, to->shape, ck_type_size(to->type));
}

ck_status cpu_copy_step(const step *work, ck_error *err)
{
    (void)err;
    cpu_copy(work->operands[IR_COPY_FROM].parts, work->result.parts);
    return CK_OK;
}
