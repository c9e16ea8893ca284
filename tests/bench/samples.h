/* A growing set of timings. Start from all zeros. */
#pragma once

#include <stddef.h>

typedef struct samples {
    float *values;
    size_t count;
} samples;

/* Adds `count` values, and returns them for the caller to fill in. */
float *samples_extend(samples *set, size_t count);

/* By nearest rank; 0 if there are none. It sorts the set. */
double samples_percentile(samples *set, double percent);

void samples_clear(samples *set);
