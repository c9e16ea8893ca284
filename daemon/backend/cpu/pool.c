/* Max and average pooling. */
#include "daemon/backend/cpu/pixel.h"
#include "daemon/backend/cpu/planes.h"
#include "proto/number.h"

#include <math.h>
#include <sys/param.h>

/* The taps of one window, on one axis, that lie in x. */
typedef struct span {
    int64_t first, end, step;
    double counted; /* towards an average */
} span;

static int64_t taps_before(const ir_sweep *sweep, int64_t start, int64_t limit)
{
    const int64_t room = MAX(limit - start, 0);
    return MIN(sweep->dilation == 1 ? room : howmany(room, sweep->dilation), sweep->window);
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

static inline float larger(float best, float tap)
{
    return tap > best || isnan(tap) ? tap : best;
}

/* Sums are doubles, and maxima floats. */
WIDEST_VECTORS static void fold(values *restrict totals, const float *tap, int count, bool averages)
{
    for (int i = 0; averages && i < count; i++)
        totals->doubles[i] += tap[i];
    for (int i = 0; !averages && i < count; i++)
        totals->floats[i] = larger(totals->floats[i], tap[i]);
}

static void pool_pixel(const step *work, const view *x, const view *result, const pixel *place)
{
    const bool averages = work->op->with.pool.kind == CK_POOL_AVERAGE;
    const ck_type held = averages ? CK_F64 : CK_F32;
    span spans[CK_MAX_SPACE];
    for (int axis = 0; axis < CK_MAX_SPACE; axis++)
        spans[axis] = span_of(work, x, axis, place->at[axis]);
    const double counted = MAX(spans[0].counted * spans[1].counted * spans[2].counted, 1);
    const int64_t channels = x->shape[IR_IMAGE_CHANNELS];
    for (int64_t first = 0; first < channels; first += VALUES_COUNT) {
        const int count = (int)MIN(channels - first, VALUES_COUNT);
        values totals;
        float room[VALUES_COUNT];
        values_fill(&totals, held, averages ? 0 : -INFINITY, count);
        for (int64_t d = spans[0].first; d < spans[0].end; d += spans[0].step) {
            for (int64_t h = spans[1].first; h < spans[1].end; h += spans[1].step) {
                for (int64_t w = spans[2].first; w < spans[2].end; w += spans[2].step) {
                    const line tap = pixel_channels(x, (pixel){place->n, {d, h, w}}, first);
                    fold(&totals, convert_floats_of(tap, count, room), count, averages);
                }
            }
        }
        const line to = pixel_channels(result, *place, first);
        for (int i = 0; averages && i < count; i++)
            totals.doubles[i] /= counted;
        if (averages)
            convert_from_doubles(to, totals.doubles, count);
        else
            convert_from_floats(to, totals.floats, count);
    }
}

WIDEST_VECTORS static void find_maxima(const void *context, const plane_windows *from, values *to)
{
    (void)context;
    PLANES_FOLD(to->floats, from, float, -INFINITY, larger(total, tap), total);
}

WIDEST_VECTORS static void find_means(const void *context, const plane_windows *from, values *to)
{
    (void)context;
    const double counted = from->taps;
    PLANES_FOLD(to->floats, from, double, 0, total + tap, (float)(total / counted));
}

/* Whether every mean is over all the taps, and is rounded to a float first. */
static bool has_plain_means(const step *work)
{
    const view x = image_view(work->operands[0].parts), result = image_view(work->result.parts);
    bool is_so = number_is_float(result.type);
    for (int axis = 0; axis < CK_MAX_SPACE; axis++) {
        const int64_t last = result.shape[IR_IMAGE_SPACE + axis] - 1;
        is_so &= MIN(span_of(work, &x, axis, 0).counted, span_of(work, &x, axis, last).counted) ==
                 (double)image_sweep(work, axis).window;
    }
    return is_so;
}

static ck_status pool(const step *work, ck_error *err)
{
    (void)err;
    pixel_each(work, pool_pixel);
    return CK_OK;
}

/* Whether it takes the mean of each whole plane of floats. */
static bool is_global_average(const step *work)
{
    const view *x = work->operands[0].parts;
    bool is_global = work->op->with.pool.kind == CK_POOL_AVERAGE && number_is_float(x->type) &&
                     !view_is_empty(x);
    const view image = image_view(x);
    for (int axis = 0; axis < CK_MAX_SPACE; axis++) {
        const ir_sweep sweep = image_sweep(work, axis);
        is_global &= sweep.window == image.shape[IR_IMAGE_SPACE + axis] && sweep.dilation == 1 &&
                     sweep.before == 0 && sweep.after == 0;
    }
    return is_global;
}

ck_status cpu_pool(const step *work, ck_error *err)
{
    if (is_global_average(work)) {
        const int64_t space = (1 << work->result.parts->rank) - (1 << IR_IMAGE_SPACE);
        const ir_op mean = {.kind = CK_OP_REDUCE, .with.reduce = {CK_FOLD_MEAN, space, true}};
        return cpu_reduce(&(step){&mean, {work->operands[0]}, .result = work->result}, err);
    }
    const bool averages = work->op->with.pool.kind == CK_POOL_AVERAGE;
    if (!planes_suit(work) || (averages && !has_plain_means(work)))
        return pixel_channels_last(work, pool, err);
    planes_filter(work, averages ? 0 : -INFINITY, averages ? find_means : find_maxima, NULL);
    return CK_OK;
}
