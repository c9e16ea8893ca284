#include "daemon/backend/cpu/pixel.h"

#include "daemon/fail.h"

#include <stdlib.h>
#include <sys/param.h>

#define ELEMENT_COST 32                 /* roughly, in multiply-adds */
#define MOST_COPIED_ELEMENTS (1u << 26) /* more are read where they lie, slowly */

typedef struct filtering {
    const step *work;
    view x, result;
    pixel_filter *filter;
} filtering;

static void filter_share(void *context, share part)
{
    const filtering *job = context;
    pixel place = pixel_of(&job->result, (int64_t)part.first);
    for (uint64_t i = part.first; i < part.end; i++, pixel_advance(&job->result, &place))
        job->filter(job->work, &job->x, &job->result, &place);
}

void pixel_each(const step *work, pixel_filter *filter)
{
    filtering job = {work, image_view(work->operands[0].parts), image_view(work->result.parts),
                     filter};
    if (!view_is_empty(&job.result))
        spread_loop(filter_share, &job, (uint64_t)image_pixels(&job.result),
                    ELEMENT_COST * (uint64_t)job.x.shape[IR_IMAGE_CHANNELS]);
}

/* Gives `image` dense strides with the channels last, and returns its bytes; 0 if it will do. */
static size_t rearrange(view *image)
{
    const uint64_t elements = tensor_elements(image->rank, image->shape);
    if (image->strides[IR_IMAGE_CHANNELS] <= 1 || image->shape[IR_IMAGE_CHANNELS] == 1 ||
        elements == 0 || elements > MOST_COPIED_ELEMENTS)
        return 0;
    int64_t stride = image->shape[IR_IMAGE_CHANNELS];
    for (uint32_t axis = image->rank; axis-- > IR_IMAGE_SPACE; stride *= image->shape[axis])
        image->strides[axis] = stride;
    image->strides[IR_IMAGE_N] = stride;
    image->strides[IR_IMAGE_CHANNELS] = 1;
    return elements * ck_type_size(image->type);
}

ck_status pixel_channels_last(const step *work, cpu_op *op, ck_error *err)
{
    view x = *work->operands[0].parts, result = *work->result.parts;
    const size_t x_bytes = roundup(rearrange(&x), 64), result_bytes = rearrange(&result);
    if (x_bytes + result_bytes == 0)
        return op(work, err);
    char *room = malloc(x_bytes + result_bytes);
    if (!room)
        return fail_no_host_memory(err);
    step inner = *work;
    inner.operands[0].parts = &x;
    inner.result.parts = &result;
    if (x_bytes) {
        x.address = (uintptr_t)room;
        cpu_copy(work->operands[0].parts, &x);
    }
    if (result_bytes)
        result.address = (uintptr_t)(room + x_bytes);
    const ck_status status = op(&inner, err);
    if (status == CK_OK && result_bytes)
        cpu_copy(&result, work->result.parts);
    free(room);
    return status;
}
