#include "daemon/backend/cpu/totals.h"

#include "daemon/backend/cpu/convert.h"

#include <math.h>

#define LANES 16

/* Runs a statement for each element `it` of x, with its `lane`. */
#define EACH_OF(real, statement)                                                                   \
    do {                                                                                           \
        const real *elements = x;                                                                  \
        real it;                                                                                   \
        for (; count >= LANES; count -= LANES, elements += LANES)                                  \
            _Pragma("GCC unroll 1") for (int lane = 0; lane < LANES; lane++) it = elements[lane],  \
                                                                             (statement);          \
        for (int lane = 0; lane < count; lane++)                                                   \
            it = elements[lane], (statement);                                                      \
    } while (0)

static inline double add_lanes(double *sums)
{
    for (int half = LANES / 2; half; half /= 2)
        for (int lane = 0; lane < half; lane++)
            sums[lane] += sums[lane + half];
    return sums[0];
}

WIDEST_VECTORS static double sum(const void *x, ck_type type, int count)
{
    double sums[LANES] = {0};
    if (type == CK_F64)
        EACH_OF(double, sums[lane] += it);
    else
        EACH_OF(float, sums[lane] += it);
    return add_lanes(sums);
}

WIDEST_VECTORS static double squares(const void *x, ck_type type, int count, double centre)
{
    double sums[LANES] = {0};
    if (type == CK_F64)
        EACH_OF(double, sums[lane] += (it - centre) * (it - centre));
    else
        EACH_OF(float, sums[lane] += (it - centre) * (it - centre));
    return add_lanes(sums);
}

#define KEEP_LARGER(most, next) ((most) = (next) > (most) || isnan(next) ? (next) : (most))
#define RETURN_LARGEST(real)                                                                       \
    do {                                                                                           \
        real most[LANES];                                                                          \
        for (int lane = 0; lane < LANES; lane++)                                                   \
            most[lane] = -INFINITY;                                                                \
        EACH_OF(real, (it *= (real)sign, KEEP_LARGER(most[lane], it)));                            \
        for (int half = LANES / 2; half; half /= 2)                                                \
            for (int lane = 0; lane < half; lane++)                                                \
                KEEP_LARGER(most[lane], most[lane + half]);                                        \
        return most[0];                                                                            \
    } while (0)

WIDEST_VECTORS static double largest(const void *x, ck_type type, int count, double sign)
{
    if (type == CK_F64)
        RETURN_LARGEST(double);
    RETURN_LARGEST(float);
}

#define RETURN_PLACE(real)                                                                         \
    do {                                                                                           \
        const real *elements = x, sought = (real)value;                                            \
        int first = count - 1;                                                                     \
        for (int i = 0; i < count; i++) {                                                          \
            const int place = elements[i] == sought || isnan(elements[i]) ? i : count;             \
            first = place < first ? place : first;                                                 \
        }                                                                                          \
        return first;                                                                              \
    } while (0)

WIDEST_VECTORS static int find(const void *x, ck_type type, int count, double value)
{
    if (type == CK_F64)
        RETURN_PLACE(double);
    RETURN_PLACE(float);
}

int totals_find(const void *x, ck_type type, int count, double value)
{
    return find(x, type, count, value);
}

double totals_sum(const void *x, ck_type type, int count)
{
    return sum(x, type, count);
}

double totals_squares(const void *x, ck_type type, int count, double centre)
{
    return squares(x, type, count, centre);
}

double totals_largest(const void *x, ck_type type, int count, double sign)
{
    return largest(x, type, count, sign);
}
