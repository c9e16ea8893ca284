#include "daemon/backend/cpu/convert.h"

#include "proto/number.h"

/* Given a constant type, the compiler makes a vectorised copy of the loop for a stride of 1. */
static inline void widen(float *restrict to, line from, ck_type type, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = (float)number_load(from.array, type, (size_t)(from.first + i * from.stride));
}

WIDEST_VECTORS static void widen_any(float *to, line from, int64_t count)
{
    if (from.type == CK_F32)
        widen(to, from, CK_F32, count);
    else if (from.type == CK_F16)
        widen(to, from, CK_F16, count);
    else if (from.type == CK_BF16)
        widen(to, from, CK_BF16, count);
    else if (from.type == CK_I8)
        widen(to, from, CK_I8, count);
    else
        widen(to, from, from.type, count);
}

WIDEST_VECTORS static void store_halves(uint16_t *restrict to, ck_type type, int64_t stride,
                                        const double *restrict from, int64_t count)
{
    if (type == CK_F16)
        for (int64_t i = 0; i < count; i++)
            to[i * stride] = number_to_f16((float)from[i]);
    else
        for (int64_t i = 0; i < count; i++)
            to[i * stride] = number_to_bf16((float)from[i]);
}

WIDEST_VECTORS static void store_floats(float *restrict to, int64_t stride,
                                        const double *restrict from, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        to[i * stride] = (float)from[i];
}

void convert_to_floats(float *to, line from, int64_t count)
{
    widen_any(to, from, count);
}

void convert_to_doubles(double *to, line from, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = number_load(from.array, from.type, (size_t)(from.first + i * from.stride));
}

void convert_from_doubles(line to, const double *from, int64_t count)
{
    if (to.type == CK_F16 || to.type == CK_BF16)
        store_halves((uint16_t *)to.array + to.first, to.type, to.stride, from, count);
    else if (to.type == CK_F32)
        store_floats((float *)to.array + to.first, to.stride, from, count);
    else
        for (int64_t i = 0; i < count; i++)
            number_store(to.array, to.type, (size_t)(to.first + i * to.stride), from[i]);
}
