/* Slides a window over each channel of an image by itself, along its rows. That spares an image
 * whose channels lie apart from being transposed, and fills the vectors when they are few. */
#pragma once

#include "daemon/backend/cpu/values.h"

#define PLANES_RUN 64 /* windows whose totals stay in registers while the taps go by */

/* Some windows of one channel. Under tap t of window i lies corner[offsets[t] + i]. */
typedef struct plane_windows {
    int64_t channel;
    const float *corner;
    const int *offsets; /* and then -1 */
    int taps;
    int count; /* a multiple of PLANES_RUN, up to VALUES_COUNT */
} plane_windows;

/* Sets each to[i] to `result`, once `total` has gone from `start` through `next` for each `tap`,
 * which is number t. If GCC could count the taps, it would merge two turns and not vectorise. */
#define PLANES_FOLD(to, from, real, start, next, result)                                           \
    for (int first = 0; first < (from)->count; first += PLANES_RUN) {                              \
        real totals[PLANES_RUN], total;                                                            \
        for (int i = 0; i < PLANES_RUN; i++)                                                       \
            totals[i] = (start);                                                                   \
        for (int t = 0; (from)->offsets[t] >= 0; t++) {                                            \
            const float *taps = (from)->corner + (from)->offsets[t] + first;                       \
            for (int i = 0; i < PLANES_RUN; i++) {                                                 \
                const float tap = taps[i];                                                         \
                total = totals[i], totals[i] = (next);                                             \
            }                                                                                      \
        }                                                                                          \
        for (int i = 0; i < PLANES_RUN; i++)                                                       \
            total = totals[i], (to)[first + i] = (result);                                         \
    }

/* Gives a float for each window. */
typedef void plane_filter(const void *context, const plane_windows *from, values *to);

/* Whether a pool or a depthwise convolution can go this way, and is faster so. */
bool planes_suit(const step *work);

/* Computes its result, on several threads. `padding` lies all around x. */
void planes_filter(const step *work, float padding, plane_filter *filter, const void *context);
