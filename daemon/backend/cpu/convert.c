#include "daemon/backend/cpu/convert.h"

#include "proto/number.h"

/* With few rows, widening the weights takes longer than multiplying by them. */
#ifdef __x86_64__
#define WIDEST_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDEST_VECTORS
#endif

/* The compiler makes a vectorised copy of each loop for a stride of 1. */
WIDEST_VECTORS static void load_halves(float *restrict to, const uint16_t *restrict from,
                                       ck_type type, int64_t stride, int64_t count)
{
    if (type == CK_F16)
        for (int64_t i = 0; i < count; i++)
            to[i] = number_from_f16(from[i * stride]);
    else
        for (int64_t i = 0; i < count; i++)
            to[i] = number_from_bf16(from[i * stride]);
}

WIDEST_VECTORS static void store_halves(uint16_t *restrict to, ck_type type, int64_t stride,
                                        const float *restrict from, int64_t count)
{
    if (type == CK_F16)
        for (int64_t i = 0; i < count; i++)
            to[i * stride] = number_to_f16(from[i]);
    else
        for (int64_t i = 0; i < count; i++)
            to[i * stride] = number_to_bf16(from[i]);
}

void convert_load(float *to, const void *from, ck_type type, int64_t stride, int64_t count)
{
    if (type == CK_F32)
        for (int64_t i = 0; i < count; i++)
            to[i] = ((const float *)from)[i * stride];
    else
        load_halves(to, from, type, stride, count);
}

void convert_store(void *to, ck_type type, int64_t stride, const float *from, int64_t count)
{
    if (type == CK_F32)
        for (int64_t i = 0; i < count; i++)
            ((float *)to)[i * stride] = from[i];
    else
        store_halves(to, type, stride, from, count);
}
