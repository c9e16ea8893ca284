/* Nearest and linear resizing. */
#include "daemon/backend/cpu/pixel.h"

#include <math.h>
#include <sys/param.h>

#define PIXEL_RUN 256 /* channels that are filtered at once */

/* An element of x on one axis, and the share of the one after it. */
typedef struct source {
    int64_t index;
    double next;
} source;

static source source_of(const step *work, const view *x, int axis, int64_t place)
{
    const ck_resize_attributes *resize = &work->op->with.resize;
    const image_placement by = image_place(work, axis);
    const double scaled = ((double)place + by.shift) * by.times / by.over;
    const double at = fmin(fmax((resize->single_precision ? (float)scaled : scaled) + by.offset, 0),
                           (double)(x->shape[IR_IMAGE_SPACE + axis] - 1));
    if (resize->mode == CK_RESIZE_LINEAR)
        return (source){(int64_t)at, at - floor(at)};
    return (source){(int64_t)(resize->rounding == CK_RESIZE_HALF_UP     ? floor(at + 0.5)
                              : resize->rounding == CK_RESIZE_HALF_DOWN ? ceil(at - 0.5)
                              : resize->rounding == CK_RESIZE_FLOOR     ? floor(at)
                                                                        : ceil(at))};
}

WIDEST_VECTORS static void add_corner(double *restrict sums, const float *taps, int64_t count,
                                      double weight, bool is_first)
{
    for (int64_t i = 0; i < count; i++)
        sums[i] = is_first ? weight * taps[i] : sums[i] + weight * taps[i];
}

static void resize_pixel(const step *work, const view *x, const view *result, const pixel *place)
{
    source sources[CK_MAX_SPACE];
    for (int axis = 0; axis < CK_MAX_SPACE; axis++)
        sources[axis] = source_of(work, x, axis, place->at[axis]);
    const int64_t channels = x->shape[IR_IMAGE_CHANNELS];
    for (int64_t first = 0; first < channels; first += PIXEL_RUN) {
        const int64_t count = MIN(channels - first, PIXEL_RUN);
        double sums[PIXEL_RUN];
        float room[PIXEL_RUN];
        for (unsigned corner = 0; corner < 1u << CK_MAX_SPACE; corner++) {
            pixel from = {place->n};
            double weight = 1;
            for (int axis = 0; axis < CK_MAX_SPACE; axis++) {
                const bool next = corner >> axis & 1u;
                from.at[axis] = sources[axis].index + next;
                weight *= next ? sources[axis].next : 1 - sources[axis].next;
            }
            if (weight == 0) /* it may lie outside x */
                continue;
            add_corner(sums, convert_floats_of(pixel_channels(x, from, first), count, room), count,
                       weight, corner == 0);
        }
        convert_from_doubles(pixel_channels(result, *place, first), sums, count);
    }
}

static ck_status resize(const step *work, ck_error *err)
{
    (void)err;
    pixel_each(work, resize_pixel);
    return CK_OK;
}

ck_status cpu_resize(const step *work, ck_error *err)
{
    return pixel_channels_last(work, resize, err);
}
