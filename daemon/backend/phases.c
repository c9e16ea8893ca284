#include "daemon/backend/phases.h"

#include "daemon/backend/image.h"
#include "proto/ir/tensor.h"

#include <sys/param.h>

int64_t phases_count(const step *work, double cost)
{
    const ck_conv_attributes *conv = &work->op->with.conv;
    const view *w = work->operands[CK_CONV_W].parts, *result = work->result.parts;
    if (!conv->transposed || view_is_empty(w) || view_is_empty(result))
        return 1;
    int64_t count = 1;
    for (uint32_t axis = IR_IMAGE_SPACE; axis < result->rank; axis++) {
        const int64_t stride = conv->stride[axis - IR_IMAGE_SPACE];
        if (stride > MIN(w->shape[axis], result->shape[axis]) ||
            (stride > 1 && conv->dilation[axis - IR_IMAGE_SPACE] > 1))
            return 1;
        count *= stride;
    }
    const view image = image_view(result);
    const double all = (double)image_pixels(&image) * (double)tensor_elements(w->rank, w->shape);
    return all - all / (double)count < (double)count * cost ? 1 : count;
}

static void take_every(view *tensor, uint32_t axis, int64_t first, int64_t apart)
{
    tensor->address += (uint64_t)(first * tensor->strides[axis]) * ck_type_size(tensor->type);
    tensor->shape[axis] = howmany(tensor->shape[axis] - first, apart);
    tensor->strides[axis] *= tensor->shape[axis] > 1 ? apart : 1;
}

const step *phases_step(const step *work, int64_t count, int64_t number, phase *out)
{
    if (count == 1)
        return work;
    const operand *residual = &work->operands[CK_CONV_RESIDUAL];
    *out = (phase){*work, *work->op, *work->operands[CK_CONV_W].parts,
                   *(residual->count ? residual : &work->result)->parts, *work->result.parts};
    out->step.op = &out->op;
    out->step.operands[CK_CONV_W].parts = &out->w;
    out->step.operands[CK_CONV_RESIDUAL].parts = &out->residual;
    out->step.result.parts = &out->result;

    ck_conv_attributes *conv = &out->op.with.conv;
    for (uint32_t axis = IR_IMAGE_SPACE; axis < out->result.rank; axis++) {
        const uint32_t i = axis - IR_IMAGE_SPACE;
        const int64_t stride = conv->stride[i], first = number % stride;
        const int64_t uncropped = first + conv->pad_before[i];
        number /= stride;
        take_every(&out->result, axis, first, stride);
        take_every(&out->residual, axis, first, stride);
        take_every(&out->w, axis, uncropped % stride, stride);
        conv->pad_before[i] = uncropped / stride;
        conv->stride[i] = 1;
    }
    return &out->step;
}
