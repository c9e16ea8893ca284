/* Depthwise convolution, along the channels of each pixel or the rows of each channel. */
#include "daemon/backend/cpu/planes.h"
#include "daemon/backend/cpu/window.h"
#include "daemon/fail.h"
#include "proto/ir/expression.h"

#include <stdlib.h>
#include <sys/param.h>

#define TAPS_AT_ONCE 3

typedef struct depthwise {
    const window *conv;
    float *bank;      /* [taps, channels], and then the bias */
    int64_t *offsets; /* of each tap from the first, if x is dense floats that a window fits */
} depthwise;

static const float zeros[VALUES_COUNT];

/* For some pixels of a row, whose taps lie `apart`, but for padding. */
static inline void add_taps(float *restrict sums, const float *const *taps,
                            const float *const *weights, int count, int pixels, int64_t apart)
{
    const float *u = weights[0], *v = weights[1], *w = weights[2];
    for (int64_t at = 0; pixels-- > 0; at += apart, sums += count) {
        const float *a = taps[0] + (taps[0] == zeros ? 0 : at),
                    *b = taps[1] + (taps[1] == zeros ? 0 : at),
                    *c = taps[2] + (taps[2] == zeros ? 0 : at);
        for (int i = 0; i < count; i++)
            sums[i] += a[i] * u[i] + b[i] * v[i] + c[i] * w[i];
    }
}

/* A tap's place in the window, on one axis. */
static int64_t tap_along(const window *it, int64_t tap, int axis)
{
    for (int inner = CK_MAX_SPACE - 1; inner > axis; inner--)
        tap /= it->filters.shape[2 + inner];
    return tap % it->filters.shape[2 + axis];
}

/* The channels under the first tap, if the others are at their offsets from there; else NULL. */
static inline const float *whole_window(const depthwise *job, const pixel *place, int64_t first)
{
    const window *it = job->conv;
    pixel corner = {place->n};
    for (int axis = 0; axis < CK_MAX_SPACE; axis++) {
        corner.at[axis] = window_source(it, axis, place->at[axis], 0);
        if (corner.at[axis] < 0 ||
            window_source(it, axis, place->at[axis], it->filters.shape[2 + axis] - 1) < 0)
            return NULL;
    }
    const line channels = pixel_channels(&it->x, corner, first);
    return (const float *)channels.array + channels.first;
}

/* The channels under the tap at `*at` in the window, which it moves on to the next. */
static inline const float *next_tap(const window *it, const pixel *place, int64_t *at,
                                    int64_t first, int count, float *room)
{
    pixel from = {place->n};
    for (int axis = 0; axis < CK_MAX_SPACE; axis++)
        from.at[axis] = window_source(it, axis, place->at[axis], at[axis]);
    for (int axis = CK_MAX_SPACE - 1; axis >= 0 && ++at[axis] == it->filters.shape[2 + axis];
         axis--)
        at[axis] = 0;
    return (from.at[0] | from.at[1] | from.at[2]) < 0
               ? zeros
               : convert_floats_of(pixel_channels(&it->x, from, first), count, room);
}

WIDEST_VECTORS static void filter_channels(const depthwise *job, const pixel *place, int64_t first,
                                           int count, int pixels)
{
    const window *it = job->conv;
    const int64_t channels = it->filters.shape[0];
    values sums, activated;
    for (ptrdiff_t i = 0; i < pixels; i++)
        memcpy(sums.floats + i * count, job->bank + it->taps * channels + first,
               (size_t)count * sizeof(float));

    const float *corner = job->offsets ? whole_window(job, place, first) : NULL;
    const int64_t apart = pixels > 1 ? it->sweeps[2].stride * it->x.strides[4] : 0;
    int64_t at[CK_MAX_SPACE] = {0};
    for (int64_t tap = 0; tap < it->taps;) {
        float rooms[TAPS_AT_ONCE][VALUES_COUNT];
        const float *taps[] = {zeros, zeros, zeros}, *weights[] = {zeros, zeros, zeros};
        for (int i = 0; i < TAPS_AT_ONCE && tap < it->taps; i++, tap++) {
            taps[i] = corner ? corner + job->offsets[tap]
                             : next_tap(it, place, at, first, count, rooms[i]);
            weights[i] = job->bank + tap * channels + first;
        }
        add_taps(sums.floats, taps, weights, count, pixels, apart);
    }

    const ck_activation activation = (ck_activation)it->work->op->with.conv.activation;
    if (activation != CK_IDENTITY)
        values_apply(&activated, ir_activation_function(activation), CK_F32, &sums, &sums,
                     count * pixels);
    values_store(values_run_of(pixel_channels(&it->result, *place, first), count * pixels),
                 activation != CK_IDENTITY ? &activated : &sums, 0);
}

/* Pixels of few channels go several at a time, if they adjoin in the result and no window passes
 * an end of x's row. */
static int pixels_at_once(const depthwise *job, const pixel *place, int64_t left)
{
    const window *it = job->conv;
    const int64_t channels = it->filters.shape[0], at = place->at[2];
    if (!job->offsets || it->result.strides[IR_IMAGE_CHANNELS] != 1 ||
        it->result.strides[4] != channels || window_source(it, 2, at, 0) < 0)
        return 1;
    int64_t pixels = MIN(MIN(VALUES_COUNT / channels, left), it->result.shape[4] - at);
    while (pixels > 1 && window_source(it, 2, at + pixels - 1, it->filters.shape[4] - 1) < 0)
        pixels--;
    return (int)MAX(pixels, 1);
}

static void filter_pixels(void *context, share part)
{
    const depthwise *job = context;
    const view *result = &job->conv->result;
    const int64_t channels = result->shape[IR_IMAGE_CHANNELS];
    pixel place = pixel_of(result, (int64_t)part.first);
    for (int64_t left = (int64_t)(part.end - part.first); left > 0; pixel_advance(result, &place)) {
        const int pixels = pixels_at_once(job, &place, left);
        for (int64_t first = 0; first < channels; first += VALUES_COUNT)
            filter_channels(job, &place, first, (int)MIN(channels - first, VALUES_COUNT), pixels);
        place.at[2] += pixels - 1;
        left -= pixels;
    }
}

WIDEST_VECTORS static void filter_windows(const void *context, const plane_windows *from,
                                          values *to)
{
    const depthwise *job = context;
    const ck_activation activation = (ck_activation)job->conv->work->op->with.conv.activation;
    const int64_t channels = job->conv->filters.shape[0];
    const float *bank = job->bank + from->channel, bias = bank[from->taps * channels];
    _Alignas(64) values room;
    values *sums = activation == CK_IDENTITY ? to : &room;
    PLANES_FOLD(sums->floats, from, float, bias, total + tap * bank[t * channels], total);
    if (activation != CK_IDENTITY)
        values_apply(to, ir_activation_function(activation), CK_F32, sums, sums, from->count);
}

static bool has_even_taps(const window *it)
{
    bool is_so = it->x.type == CK_F32 && it->x.strides[IR_IMAGE_CHANNELS] == 1 &&
                 !it->work->op->with.conv.transposed;
    for (int axis = 0; axis < CK_MAX_SPACE; axis++)
        is_so &= (it->filters.shape[2 + axis] - 1) * it->sweeps[axis].dilation <
                 it->x.shape[IR_IMAGE_SPACE + axis];
    return is_so;
}

ck_status depthwise_convolve(const window *it, ck_error *err)
{
    const view *w = &it->filters, *bias = operand_view(&it->work->operands[CK_CONV_BIAS]);
    const int64_t channels = w->shape[0];
    const size_t rows = (size_t)it->taps + 1, row_bytes = (size_t)channels * sizeof(float);
    CK_TRY(cpu_check_room(rows, row_bytes + sizeof(int64_t), err));
    int64_t *room = calloc(rows, row_bytes + sizeof(int64_t));
    if (!room)
        return fail_no_host_memory(err);
    depthwise job = {it, (float *)(room + rows), has_even_taps(it) ? room : NULL};
    for (int64_t tap = 0; tap < it->taps; tap++) {
        int64_t at = 0;
        for (int axis = 0; axis < CK_MAX_SPACE; axis++) {
            const int64_t along = tap_along(it, tap, axis);
            at += along * w->strides[2 + axis];
            if (job.offsets)
                job.offsets[tap] +=
                    along * it->sweeps[axis].dilation * it->x.strides[IR_IMAGE_SPACE + axis];
        }
        convert_to_floats(job.bank + tap * channels, line_of(w, at, 0), channels);
    }
    if (bias)
        convert_to_floats(job.bank + it->taps * channels, line_of(bias, 0, 0), channels);
    if (planes_suit(it->work))
        planes_filter(it->work, 0, filter_windows, &job);
    else
        spread_loop(filter_pixels, &job, (uint64_t)image_pixels(&it->result),
                    (uint64_t)(channels * it->taps));
    free(room);
    return CK_OK;
}
