/* Depthwise convolution, along the channels of each pixel. */
#include "daemon/backend/cpu/values.h"
#include "daemon/backend/cpu/window.h"
#include "daemon/fail.h"
#include "proto/ir/expression.h"

#include <stdlib.h>
#include <sys/param.h>

#define TAPS_AT_ONCE 3

typedef struct depthwise {
    const window *conv;
    float *bank; /* [taps, channels], and then the bias */
} depthwise;

WIDEST_VECTORS static void add_taps(float *restrict sums, const float *const *taps,
                                    const float *const *weights, int count)
{
    const float *a = taps[0], *b = taps[1], *c = taps[2];
    const float *u = weights[0], *v = weights[1], *w = weights[2];
    for (int i = 0; i < count; i++)
        sums[i] += a[i] * u[i] + b[i] * v[i] + c[i] * w[i];
}

static void filter_channels(const depthwise *job, const pixel *place, int64_t first, int count)
{
    static const float zeros[VALUES_COUNT];
    const window *it = job->conv;
    const int64_t *shape = it->filters.shape;
    values sums, activated;
    memcpy(sums.floats, job->bank + it->taps * shape[0] + first, (size_t)count * sizeof(float));

    float rooms[TAPS_AT_ONCE][VALUES_COUNT];
    const float *taps[TAPS_AT_ONCE], *weights[TAPS_AT_ONCE], *next = job->bank + first;
    int held = 0;
    pixel from = {place->n};
    for (int64_t d = 0; d < shape[2]; d++) {
        from.at[0] = window_source(it, 0, place->at[0], d);
        for (int64_t h = 0; h < shape[3]; h++) {
            from.at[1] = window_source(it, 1, place->at[1], h);
            for (int64_t w = 0; w < shape[4]; w++, next += shape[0]) {
                from.at[2] = window_source(it, 2, place->at[2], w);
                taps[held] = (from.at[0] | from.at[1] | from.at[2]) < 0
                                 ? zeros
                                 : convert_floats_of(pixel_channels(&it->x, from, first), count,
                                                     rooms[held]);
                weights[held++] = next;
                if (held == TAPS_AT_ONCE) {
                    add_taps(sums.floats, taps, weights, count);
                    held = 0;
                }
            }
        }
    }
    for (int i = held; i < TAPS_AT_ONCE; i++)
        taps[i] = weights[i] = zeros;
    if (held)
        add_taps(sums.floats, taps, weights, count);

    const ck_activation activation = (ck_activation)it->work->op->with.conv.activation;
    if (activation != CK_IDENTITY)
        values_apply(&activated, ir_activation_function(activation), CK_F32, &sums, &sums, count);
    values_store(values_run_of(pixel_channels(&it->result, *place, first), count),
                 activation != CK_IDENTITY ? &activated : &sums, 0);
}

static void filter_pixels(void *context, share part)
{
    const depthwise *job = context;
    const view *result = &job->conv->result;
    const int64_t channels = result->shape[IR_IMAGE_CHANNELS];
    pixel place = pixel_of(result, (int64_t)part.first);
    for (uint64_t index = part.first; index < part.end; index++, pixel_advance(result, &place))
        for (int64_t first = 0; first < channels; first += VALUES_COUNT)
            filter_channels(job, &place, first, (int)MIN(channels - first, VALUES_COUNT));
}

ck_status depthwise_convolve(const window *it, ck_error *err)
{
    const view *w = &it->filters, *bias = operand_view(&it->work->operands[CK_CONV_BIAS]);
    const int64_t channels = w->shape[0];
    CK_TRY(cpu_check_room((uint64_t)it->taps + 1, (uint64_t)channels * sizeof(float), err));
    depthwise job = {it, calloc((size_t)(it->taps + 1), (size_t)channels * sizeof(float))};
    if (!job.bank)
        return fail_no_host_memory(err);
    for (int64_t tap = 0; tap < it->taps; tap++) {
        const int64_t at = tap / w->shape[4] / w->shape[3] * w->strides[2] +
                           tap / w->shape[4] % w->shape[3] * w->strides[3] +
                           tap % w->shape[4] * w->strides[4];
        convert_to_floats(job.bank + tap * channels, line_of(w, at, 0), channels);
    }
    if (bias)
        convert_to_floats(job.bank + it->taps * channels, line_of(bias, 0, 0), channels);
    spread_loop(filter_pixels, &job, (uint64_t)image_pixels(&it->result),
                (uint64_t)(channels * it->taps));
    free(job.bank);
    return CK_OK;
}
