/* Sums and extremes of dense floats, or for f64 of doubles. Each keeps partial results in lanes, in
 * a fixed order, so that it vectorises and yet gives the same bits every time. */
#pragma once

#include <ckclient.h>
#include <stddef.h>

double totals_sum(const void *x, ck_type type, int count);

/* The sum of (x - centre)^2. */
double totals_squares(const void *x, ck_type type, int count, double centre);

/* The largest of sign * x, where `sign` is 1 or -1. NaN if any is NaN, and -infinity of none. */
double totals_largest(const void *x, ck_type type, int count, double sign);

/* Where `value` or a NaN first is. If nowhere, the last place. */
int totals_find(const void *x, ck_type type, int count, double value);

/* Rows of f32. If they are short, a call for each would cost more than its work. */
typedef struct totals_rows {
    const float *first;
    ptrdiff_t pitch;
    int count, length;
} totals_rows;

/* The first three again, for each row. */
void totals_sum_each(double *to, const totals_rows *x);
void totals_squares_each(double *to, const totals_rows *x, const double *centres);
void totals_largest_each(float *to, const totals_rows *x, double sign);
