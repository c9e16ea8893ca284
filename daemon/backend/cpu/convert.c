#include "daemon/backend/cpu/convert.h"

#include "proto/number.h"

#include <sys/param.h>

#define FLOATS_AT_ONCE 256

/* Dense f16 goes eight at a time where the processor converts it, as all do that have AVX2. Each of
 * these returns how many it has done. */
#ifdef __x86_64__
#include <immintrin.h>
#define CONVERTS_F16 __builtin_cpu_supports("avx2")

__attribute__((target("f16c"))) static int64_t widen_f16(float *to, const uint16_t *from,
                                                         int64_t count)
{
    int64_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(from + i))));
    return i;
}

__attribute__((target("f16c"))) static int64_t narrow_f16(uint16_t *to, const float *from,
                                                          int64_t count)
{
    int64_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm_storeu_si128((void *)(to + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
    return i;
}
#else
#define CONVERTS_F16 false
#define widen_f16(to, from, count) ((void)(from), 0)
#define narrow_f16(to, from, count) 0
#endif

/* Given a constant type, the compiler makes a vectorised copy of the loop for a stride of 1. */
static inline void widen(float *restrict to, line from, ck_type type, int64_t done, int64_t count)
{
    for (int64_t i = done; i < count; i++)
        to[i] = (float)number_load(from.array, type, (size_t)(from.first + i * from.stride));
}

WIDEST_VECTORS static void widen_any(float *restrict to, void *array, ck_type type, int64_t start,
                                     int64_t stride, int64_t count)
{
    const line from = {array, type, start, stride};
    if (from.stride == 0 && count > 0) {
        const float all = (float)number_load(from.array, from.type, (size_t)from.first);
        for (int64_t i = 0; i < count; i++)
            to[i] = all;
    } else if (from.type == CK_F32) {
        widen(to, from, CK_F32, 0, count);
    } else if (from.type == CK_F16) {
        const uint16_t *first = (const uint16_t *)from.array + from.first;
        widen(to, from, CK_F16, from.stride == 1 && CONVERTS_F16 ? widen_f16(to, first, count) : 0,
              count);
    } else if (from.type == CK_BF16) {
        widen(to, from, CK_BF16, 0, count);
    } else if (from.type == CK_I8) {
        widen(to, from, CK_I8, 0, count);
    } else if (number_is_fp8(from.type)) {
        const uint8_t *first = (const uint8_t *)from.array + from.first;
        for (int64_t i = 0; i < count; i++)
            to[i] = number_from_fp8(first[i * from.stride], from.type);
    } else {
        widen(to, from, from.type, 0, count);
    }
}

WIDEST_VECTORS static void narrow_any(void *array, ck_type type, int64_t start, int64_t stride,
                                      const float *restrict from, int64_t count)
{
    const line to = {array, type, start, stride};
    if (to.type == CK_F32) {
        float *first = (float *)to.array + to.first;
        for (int64_t i = 0; i < count; i++)
            first[i * to.stride] = from[i];
    } else if (to.type == CK_F16) {
        uint16_t *first = (uint16_t *)to.array + to.first;
        const int64_t done = to.stride == 1 && CONVERTS_F16 ? narrow_f16(first, from, count) : 0;
        for (int64_t i = done; i < count; i++)
            first[i * to.stride] = number_to_f16(from[i]);
    } else if (to.type == CK_BF16) {
        uint16_t *first = (uint16_t *)to.array + to.first;
        for (int64_t i = 0; i < count; i++)
            first[i * to.stride] = number_to_bf16(from[i]);
    } else if (number_is_fp8(to.type)) {
        uint8_t *first = (uint8_t *)to.array + to.first;
        for (int64_t i = 0; i < count; i++)
            first[i * to.stride] = number_to_fp8(from[i], to.type);
    } else {
        for (int64_t i = 0; i < count; i++)
            number_store(to.array, to.type, (size_t)(to.first + i * to.stride), from[i]);
    }
}

WIDEST_VECTORS static void round_doubles(float *restrict to, const double *restrict from,
                                         int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = (float)from[i];
}

void convert_widen(float *to, void *array, ck_type type, int64_t first, int64_t stride,
                   int64_t count)
{
    widen_any(to, array, type, first, stride, count);
}

void convert_narrow(void *array, ck_type type, int64_t first, int64_t stride, const float *from,
                    int64_t count)
{
    narrow_any(array, type, first, stride, from, count);
}

void convert_to_doubles(double *to, line from, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = number_load(from.array, from.type, (size_t)(from.first + i * from.stride));
}

void convert_from_doubles(line to, const double *from, int64_t count)
{
    if (to.type != CK_F16 && to.type != CK_BF16 && to.type != CK_F32) {
        for (int64_t i = 0; i < count; i++)
            number_store(to.array, to.type, (size_t)(to.first + i * to.stride), from[i]);
        return;
    }
    for (int64_t done = 0; done < count; done += FLOATS_AT_ONCE) {
        float floats[FLOATS_AT_ONCE];
        const int64_t length = MIN(count - done, FLOATS_AT_ONCE);
        round_doubles(floats, from + done, length);
        narrow_any(to.array, to.type, to.first + done * to.stride, to.stride, floats, length);
    }
}
