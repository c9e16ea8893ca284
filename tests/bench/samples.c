#include "tests/bench/samples.h"

#include <err.h>
#include <stdlib.h>

float *samples_extend(samples *set, size_t count)
{
    float *grown = reallocarray(set->values, set->count + count + 1, sizeof *grown);
    if (!grown)
        err(1, "%zu samples", set->count + count);
    set->values = grown;
    set->count += count;
    return grown + set->count - count;
}

static int ascending(const void *left, const void *right)
{
    const float x = *(const float *)left, y = *(const float *)right;
    return (x > y) - (x < y);
}

double samples_percentile(samples *set, double percent)
{
    if (set->count == 0)
        return 0;
    qsort(set->values, set->count, sizeof *set->values, ascending);
    const size_t rank = (size_t)(percent / 100 * (double)set->count);
    return set->values[rank < set->count ? rank : set->count - 1];
}

void samples_clear(samples *set)
{
    free(set->values);
    *set = (samples){0};
}
