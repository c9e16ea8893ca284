/* Max and average pooling. */
#include "daemon/backend/cpu/pixel.h"

#include <math.h>
#include <sys/param.h>

/* The taps of one window, on one axis, that lie in x. */
typedef struct span {
    int64_t first, end, step;
    double counted; /* towards an average */
} span;

static int64_t taps_before(const ir_sweep *sweep, int64_t start, int64_t limit)
{
    return MIN(howmany(MAX(limit - start, 0), sweep->dilation), sweep->window);
}

static span span_of(const step *work, const view *x, int axis, int64_t place)
{
    const ir_sweep sweep = image_sweep(work, axis);
    const int64_t start = place * sweep.stride - sweep.before;
    const int64_t size = x->shape[IR_IMAGE_SPACE + axis];
    const int64_t first = taps_before(&sweep, start, 0), end = taps_before(&sweep, start, size);
    return (span){start + first * sweep.dilation, start + end * sweep.dilation, sweep.dilation,
                  (double)(work->op->with.pool.counts_padding
                               ? taps_before(&sweep, start, size + sweep.after)
                               : end - first)};
}

static void fold(double *values, line from, int64_t count, bool averages)
{
    float tap[PIXEL_RUN];
    convert_to_floats(tap, from, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = averages                              ? values[i] + tap[i]
                    : tap[i] > values[i] || isnan(tap[i]) ? tap[i]
                                                          : values[i];
}

static void pool_pixel(const step *work, const view *x, const view *result, pixel place)
{
    const bool averages = work->op->with.pool.kind == CK_POOL_AVERAGE;
    span spans[CK_MAX_SPACE];
    for (int axis = 0; axis < CK_MAX_SPACE; axis++)
        spans[axis] = span_of(work, x, axis, place.at[axis]);
    const double counted = MAX(spans[0].counted * spans[1].counted * spans[2].counted, 1);
    const int64_t channels = x->shape[IR_IMAGE_CHANNELS];
    for (int64_t first = 0; first < channels; first += PIXEL_RUN) {
        const int64_t count = MIN(channels - first, PIXEL_RUN);
        double values[PIXEL_RUN];
        for (int64_t i = 0; i < count; i++)
            values[i] = averages ? 0 : -INFINITY;
        for (int64_t d = spans[0].first; d < spans[0].end; d += spans[0].step)
            for (int64_t h = spans[1].first; h < spans[1].end; h += spans[1].step)
                for (int64_t w = spans[2].first; w < spans[2].end; w += spans[2].step)
                    fold(values, pixel_channels(x, (pixel){place.n, {d, h, w}}, first), count,
                         averages);
        for (int64_t i = 0; averages && i < count; i++)
            values[i] /= counted;
        convert_from_doubles(pixel_channels(result, place, first), values, count);
    }
}

ck_status cpu_pool(const step *work, ck_error *err)
{
    (void)err;
    pixel_each(work, pool_pixel);
    return CK_OK;
}
