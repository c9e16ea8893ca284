/* Conversions between float and the 16-bit types, rounding to nearest even. */
#pragma once

#include <ckclient.h>

#include <stdint.h>
#include <string.h>

static inline float number_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t number_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float number_from_bf16(uint16_t bits)
{
    return number_from_bits((uint32_t)bits << 16);
}

static inline uint16_t number_to_bf16(float value)
{
    const uint32_t bits = number_bits(value);
    if ((bits & 0x7fffffffu) > 0x7f800000u)
        return (uint16_t)(bits >> 16 | 0x40u); /* rounding could turn a NaN into infinity */
    return (uint16_t)((bits + 0x7fffu + (bits >> 16 & 1u)) >> 16);
}

static inline float number_from_f16(uint16_t bits)
{
    const uint32_t sign = (uint32_t)(bits & 0x8000u) << 16, rest = (bits & 0x7fffu) << 13;
    if (rest >= 0x7c00u << 13)
        return number_from_bits(sign | rest | 0x7f800000u);
    /* Scaling moves the exponent's bias, and normalises subnormals. */
    return number_from_bits(sign | number_bits(number_from_bits(rest) * 0x1p112f));
}

static inline uint16_t number_to_f16(float value)
{
    const uint32_t sign = number_bits(value) >> 16 & 0x8000u;
    const uint32_t rest = number_bits(value) & 0x7fffffffu;
    if (rest >= number_bits(0x1p16f))
        return (uint16_t)(sign | (rest > 0x7f800000u ? 0x7e00u : 0x7c00u));
    if (rest < number_bits(0x1p-14f)) /* adding a half rounds at the subnormals' last place */
        return (uint16_t)(sign | (number_bits(number_from_bits(rest) + 0.5f) - number_bits(0.5f)));
    return (uint16_t)(sign | (rest - (112u << 23) + 0xfffu + (rest >> 13 & 1u)) >> 13);
}

static inline bool number_is_float(ck_type type)
{
    return type == CK_F16 || type == CK_BF16 || type == CK_F32;
}

/* Element `index` of an array of a floating-point type. */
static inline float number_load(const void *array, ck_type type, size_t index)
{
    if (type == CK_F32)
        return ((const float *)array)[index];
    const uint16_t bits = ((const uint16_t *)array)[index];
    return type == CK_F16 ? number_from_f16(bits) : number_from_bf16(bits);
}

static inline void number_store(void *array, ck_type type, size_t index, float value)
{
    if (type == CK_F32)
        ((float *)array)[index] = value;
    else
        ((uint16_t *)array)[index] = type == CK_F16 ? number_to_f16(value) : number_to_bf16(value);
}
