#include "daemon/backend/cpu/totals.h"

#include "daemon/backend/cpu/convert.h"

#include <math.h>
#include <sys/param.h>

#define LANES 16
#define INLINED __attribute__((always_inline)) static inline /* to take its caller's width */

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

INLINED double sum(const void *x, ck_type type, int count)
{
    double sums[LANES] = {0};
    if (type == CK_F64)
        ADD_EACH(double, it);
    else
        ADD_EACH(float, it);
    return add_lanes(sums);
}

INLINED double squares(const void *x, ck_type type, int count, double centre)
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

INLINED double largest(const void *x, ck_type type, int count, double sign)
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

typedef enum total { SUM, SQUARES, LARGEST } total;

WIDEST_VECTORS static double total_of(total kind, const void *x, ck_type type, int count, double by)
{
    return kind == SUM       ? sum(x, type, count)
           : kind == SQUARES ? squares(x, type, count, by)
                             : largest(x, type, count, by);
}

double totals_sum(const void *x, ck_type type, int count)
{
    return total_of(SUM, x, type, count, 0);
}

double totals_squares(const void *x, ck_type type, int count, double centre)
{
    return total_of(SQUARES, x, type, count, centre);
}

double totals_largest(const void *x, ck_type type, int count, double sign)
{
    return total_of(LARGEST, x, type, count, sign);
}

WIDEST_VECTORS static void add_each(double *restrict to, const totals_rows *x,
                                    const double *centres)
{
    for (int row = 0; !centres && row < x->count; row++)
        to[row] = sum(x->first + row * x->pitch, CK_F32, x->length);
    for (int row = 0; centres && row < x->count; row++)
        to[row] = squares(x->first + row * x->pitch, CK_F32, x->length, centres[row]);
}

WIDEST_VECTORS static void compare_each(float *restrict to, const totals_rows *x, double sign)
{
    for (int row = 0; row < x->count; row++)
        to[row] = (float)largest(x->first + row * x->pitch, CK_F32, x->length, sign);
}

void totals_sum_each(double *to, const totals_rows *x)
{
    add_each(to, x, NULL);
}

void totals_squares_each(double *to, const totals_rows *x, const double *centres)
{
    add_each(to, x, centres);
}

void totals_largest_each(float *to, const totals_rows *x, double sign)
{
    compare_each(to, x, sign);
}
