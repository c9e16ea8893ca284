#include "daemon/backend/cpu/pixel.h"

#include "daemon/fail.h"

#include <stdlib.h>
#include <sys/param.h>

#define ELEMENT_COST 32                 /* roughly, in multiply-adds */
#define COPY_COST 2                     /* likewise */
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

typedef struct copying {
    const view *from, *to;
} copying;

static view band_of(const view *image, int64_t first, int64_t count)
{
    const int64_t height = image->shape[IR_IMAGE_SPACE];
    const int64_t offset = first / height * image->strides[IR_IMAGE_N] +
                           first % height * image->strides[IR_IMAGE_SPACE];
    view band = *image;
    band.address += (uint64_t)offset * ck_type_size(image->type);
    band.shape[IR_IMAGE_N] = 1;
    band.shape[IR_IMAGE_SPACE] = count;
    return band;
}

static void copy_bands(void *context, share part)
{
    const copying *job = context;
    const int64_t height = job->to->shape[IR_IMAGE_SPACE];
    for (int64_t row = (int64_t)part.first, count; row < (int64_t)part.end; row += count) {
        count = MIN(height - row % height, (int64_t)part.end - row);
        const view from = band_of(job->from, row, count), to = band_of(job->to, row, count);
        cpu_copy(&from, &to);
    }
}

/* Shared out by pixels, as the op is, so that each thread finds its part in its own cache. */
static void copy_image(const view *from, const view *to)
{
    const uint64_t rows = (uint64_t)(to->shape[IR_IMAGE_N] * to->shape[IR_IMAGE_SPACE]);
    spread_loop(copy_bands, &(copying){from, to}, rows,
                tensor_elements(to->rank, to->shape) / rows * COPY_COST);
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
        copy_image(work->operands[0].parts, &x);
    }
    if (result_bytes)
        result.address = (uintptr_t)(room + x_bytes);
    const ck_status status = op(&inner, err);
    if (status == CK_OK && result_bytes)
        copy_image(&result, work->result.parts);
    free(room);
    return status;
}
