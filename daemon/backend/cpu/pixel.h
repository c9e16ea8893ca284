/* The pixels of an image_view(), which are numbered across the batch with the last axis fastest. */
#pragma once

#include "daemon/backend/cpu/convert.h"
#include "daemon/backend/cpu/ops.h"
#include "daemon/backend/image.h"

typedef struct pixel {
    int64_t n, at[CK_MAX_SPACE];
} pixel;

static inline pixel pixel_of(const view *image, int64_t index)
{
    pixel found;
    for (int axis = CK_MAX_SPACE - 1; axis >= 0; axis--) {
        found.at[axis] = index % image->shape[IR_IMAGE_SPACE + axis];
        index /= image->shape[IR_IMAGE_SPACE + axis];
    }
    found.n = index;
    return found;
}

static inline void pixel_advance(const view *image, pixel *place)
{
    for (int axis = CK_MAX_SPACE - 1; axis >= 0; axis--) {
        if (++place->at[axis] < image->shape[IR_IMAGE_SPACE + axis])
            return;
        place->at[axis] = 0;
    }
    place->n++;
}

/* A pixel's channels, from this one on. */
static inline line pixel_channels(const view *image, pixel place, int64_t channel)
{
    const int64_t *strides = image->strides;
    return (line){cpu_pointer(image->address), image->type,
                  place.n * strides[0] + channel * strides[1] + place.at[0] * strides[2] +
                      place.at[1] * strides[3] + place.at[2] * strides[4],
                  strides[1]};
}

/* One channel of the pixels along the last axis, from this one on. */
static inline line pixel_row(const view *image, pixel place, int64_t channel)
{
    return line_of(image, pixel_channels(image, place, channel).first, IMAGE_RANK - 1);
}

/* Computes each pixel of a pool's or a resize's result, on several threads. */
typedef void pixel_filter(const step *work, const view *x, const view *result, const pixel *place);
void pixel_each(const step *work, pixel_filter *filter);

/* These ops work along channels. If x or the result has its channels apart, this runs `op` on a
 * copy that has them together. */
ck_status pixel_channels_last(const step *work, cpu_op *op, ck_error *err);
