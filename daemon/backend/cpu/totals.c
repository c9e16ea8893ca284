#include "daemon/backend/cpu/totals.h"

#include "daemon/backend/cpu/convert.h"

#include <math.h>
#include <sys/param.h>

#define LANES 16

/* A loop over lanes that is unrolled first does not become one instruction. */
#define EACH_LANE(count) _Pragma("GCC unroll 1") for (int lane = 0; lane < (count); lane++)

/* Adds a term for each element `it` of x to `sums`. The last few are read under a mask. */
#define ADD_EACH(real, term)                                                                       \
    do {                                                                                           \
        const real *elements = x;                                                                  \
        real it;                                                                                   \
        for (; count >= LANES; count -= LANES, elements += LANES)                                  \
            EACH_LANE(LANES) it = elements[lane], sums[lane] += (term);                            \
        if (count > 0)                                                                             \
            EACH_LANE(LANES) sums[lane] += lane < count ? (it = elements[lane], (term)) : 0;       \
    } while (0)

static inline double add_lanes(double *sums)
{
    EACH_LANE(LANES / 2) sums[lane] += sums[lane + LANES / 2];
    EACH_LANE(LANES / 4) sums[lane] += sums[lane + LANES / 4];
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

WIDEST_VECTORS static double sum(const void *x, ck_type type, int count)
{
    double sums[LANES] = {0};
    if (type == CK_F64)
        ADD_EACH(double, it);
    else
        ADD_EACH(float, it);
    return add_lanes(sums);
}

WIDEST_VECTORS static double squares(const void *x, ck_type type, int count, double centre)
{
    double sums[LANES] = {0};
    if (type == CK_F64)
        ADD_EACH(double, (it - centre) * (it - centre));
    else
        ADD_EACH(float, (it - centre) * (it - centre));
    return add_lanes(sums);
}

/* Compares the bits, since a maximum of integers vectorises as it stands. Those of a negative float
 * run the wrong way, and a NaN has the largest magnitude. */
#define IN_ORDER(bits, magnitude) ((bits) < 0 ? (bits) ^ (magnitude) : (bits))
#define RETURN_LARGEST(real, whole, magnitude)                                                     \
    do {                                                                                           \
        union {                                                                                    \
            real value;                                                                            \
            whole bits;                                                                            \
        } it = {INFINITY};                                                                         \
        const whole infinity = it.bits, flip = sign < 0 ? ~(magnitude) : 0;                        \
        whole most = ~infinity, widest = 0;                                                        \
        for (int i = 0; i < count; i++) {                                                          \
            it.value = ((const real *)x)[i];                                                       \
            most = MAX(most, IN_ORDER(it.bits ^ flip, magnitude));                                 \
            widest = MAX(widest, it.bits & (magnitude));                                           \
        }                                                                                          \
        it.bits = IN_ORDER(most, magnitude);                                                       \
        return widest > infinity ? NAN : it.value;                                                 \
    } while (0)

WIDEST_VECTORS static double largest(const void *x, ck_type type, int count, double sign)
{
    if (type == CK_F64)
        RETURN_LARGEST(double, int64_t, INT64_MAX);
    RETURN_LARGEST(float, int32_t, INT32_MAX);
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
