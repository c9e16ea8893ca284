#include "daemon/backend/cpu/ops.h"
#include "proto/ir/tensor.h"
#include "proto/strided.h"

#define ELEMENT_COST 2 /* in multiply-adds */

typedef struct copying {
    const view *from, *to;
    uint32_t axis; /* that the threads divide */
} copying;

/* An axis that never moves may have any stride, even one that overflows in bytes. */
static strided_array array_of(const view *self, uint32_t moved_axis, uint64_t first)
{
    strided_array array = {cpu_pointer(self->address)};
    for (uint32_t axis = 0; axis < self->rank; axis++)
        if (self->shape[axis] > 1)
            array.strides[axis] = self->strides[axis] * (int64_t)ck_type_size(self->type);
    array.data += (int64_t)first * array.strides[moved_axis];
    return array;
}

static void copy_share(void *context, share part)
{
    const copying *job = context;
    const strided_array source = array_of(job->from, job->axis, part.first);
    const strided_array target = array_of(job->to, job->axis, part.first);
    view piece = *job->to;
    piece.shape[job->axis] = (int64_t)(part.end - part.first);
    strided_copy(&target, &source, piece.rank, piece.shape, ck_type_size(piece.type));
}

void cpu_copy(const view *from, const view *to)
{
    const uint64_t elements = tensor_elements(to->rank, to->shape);
    if (elements == 0)
        return;
    /* The destination's outermost axis that is long enough, or else its longest. */
    const int64_t enough = 8 * (int64_t)spread_shares(elements, ELEMENT_COST);
    copying job = {from, to};
    for (uint32_t axis = 1; axis < to->rank; axis++)
        if (to->shape[axis] >= enough && to->shape[job.axis] >= enough
                ? to->strides[axis] > to->strides[job.axis]
                : to->shape[axis] > to->shape[job.axis])
            job.axis = axis;
    const uint64_t length = to->rank ? (uint64_t)to->shape[job.axis] : 1;
    spread_loop(copy_share, &job, length, elements / length * ELEMENT_COST);
}

ck_status cpu_copy_step(const step *work, ck_error *err)
{
    (void)err;
    cpu_copy(work->operands[IR_COPY_FROM].parts, work->result.parts);
    return CK_OK;
}
