/* Elements of every type, to and from float and double. All round to nearest even, and none needs
 * libm. */
#pragma once

#include <ckclient.h>

#include <math.h>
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

static inline bool number_is_fp8(ck_type type)
{
    return type == CK_E4M3 || type == CK_E5M2 || type == CK_E4M3_FNUZ || type == CK_E5M2_FNUZ;
}

static inline bool number_is_float(ck_type type)
{
    return type == CK_F16 || type == CK_BF16 || type == CK_F32 || type == CK_F64 ||
           number_is_fp8(type);
}

/* Not bool. */
static inline bool number_is_integer(ck_type type)
{
    return !number_is_float(type) && type != CK_BOOL;
}

static inline bool number_is_unsigned(ck_type type)
{
    return type == CK_U8 || type == CK_U16 || type == CK_U32 || type == CK_U64;
}

typedef struct number_fp8 {
    uint32_t fraction_bits, bias;
    uint32_t largest; /* the code of the largest finite value */
    bool fnuz;
} number_fp8;

static inline number_fp8 number_fp8_format(ck_type type)
{
    return type == CK_E4M3        ? (number_fp8){3, 7, 0x7e, false}
           : type == CK_E5M2      ? (number_fp8){2, 15, 0x7b, false}
           : type == CK_E4M3_FNUZ ? (number_fp8){3, 8, 0x7f, true}
                                  : (number_fp8){2, 16, 0x7f, true};
}

static inline float number_from_fp8(uint8_t code, ck_type type)
{
    const number_fp8 format = number_fp8_format(type);
    const uint32_t sign = (uint32_t)(code & 0x80u) << 24, rest = code & 0x7fu;
    if (format.fnuz ? code == 0x80 : rest > format.largest)
        return number_from_bits(sign | (type == CK_E5M2 && rest == 0x7c ? 0x7f800000u : ~0u >> 1));
    const float unscaled = number_from_bits(sign | rest << (23 - format.fraction_bits));
    return unscaled * number_from_bits((254 - format.bias) << 23); /* as for f16 */
}

/* Saturates, even infinity. */
static inline uint8_t number_to_fp8(float value, ck_type type)
{
    const number_fp8 format = number_fp8_format(type);
    const uint32_t sign = number_bits(value) >> 24 & 0x80u, rest = number_bits(value) & 0x7fffffffu;
    const uint32_t dropped = 23 - format.fraction_bits, rebias = (127 - format.bias) << 23;
    if (rest > 0x7f800000u)
        return format.fnuz ? 0x80 : (uint8_t)(sign | 0x7fu);
    uint32_t code;
    if (rest < rebias + (1u << 23)) {
        const uint32_t anchor = rebias + ((dropped + 1) << 23); /* has the subnormals' last place */
        code = number_bits(number_from_bits(rest) + number_from_bits(anchor)) - anchor;
    } else {
        code = (rest - rebias + (1u << (dropped - 1)) - 1 + (rest >> dropped & 1u)) >> dropped;
    }
    if (code == 0 && format.fnuz)
        return 0;
    return (uint8_t)(sign | (code < format.largest ? code : format.largest));
}

/* Saturates, and makes NaN 0. */
static inline int32_t number_to_integer(double value, int32_t least, int32_t most)
{
    if (isnan(value))
        return 0;
    const double inside = value < least ? least : value > most ? most : value;
    const double anchored = inside + 0x1.8p52; /* whose last place is 1 */
    return (int32_t)(anchored - 0x1.8p52);
}

/* To nearest even. NaN becomes 0. */
static inline double number_round(double value)
{
    const double anchor = value < 0 ? -0x1p52 : 0x1p52; /* whose last place is 1 */
    return isnan(value) ? 0 : value > -0x1p52 && value < 0x1p52 ? value + anchor - anchor : value;
}

/* Both saturate. */
static inline int64_t number_to_i64(double value)
{
    return value >= 0x1p63 ? INT64_MAX : value < -0x1p63 ? INT64_MIN : (int64_t)number_round(value);
}

static inline uint64_t number_to_unsigned(double value, uint64_t most)
{
    return value >= (double)most ? most : value < 0 ? 0 : (uint64_t)number_round(value);
}

/* Of the two floats around an inexact `value`, the odd one. Rounding that to a narrower type gives
 * what rounding `value` would, which is not so of the nearest. */
static inline float number_to_odd_float(double value)
{
    const float nearest = (float)value;
    if (nearest == value || isnan(value))
        return nearest;
    const bool outward = value > 0 ? nearest > value : nearest < value;
    return number_from_bits((number_bits(nearest) - outward) | 1u);
}

/* Element `index` of an array: exactly, but for integers past 2^53. A bool is 0 or 1. */
static inline double number_load(const void *array, ck_type type, size_t index)
{
    const uint8_t *bytes = array;
    switch (type) {
    case CK_F16:
        return number_from_f16(((const uint16_t *)array)[index]);
    case CK_BF16:
        return number_from_bf16(((const uint16_t *)array)[index]);
    case CK_F32:
        return ((const float *)array)[index];
    case CK_F64:
        return ((const double *)array)[index];
    case CK_I32:
        return ((const int32_t *)array)[index];
    case CK_I8:
        return ((const int8_t *)array)[index];
    case CK_U8:
        return bytes[index];
    case CK_BOOL:
        return bytes[index] != 0;
    case CK_I16:
        return ((const int16_t *)array)[index];
    case CK_U16:
        return ((const uint16_t *)array)[index];
    case CK_U32:
        return ((const uint32_t *)array)[index];
    case CK_I64:
        return (double)((const int64_t *)array)[index];
    case CK_U64:
        return (double)((const uint64_t *)array)[index];
    case CK_I4:
        return ((bytes[index / 2] >> index % 2 * 4 & 15) ^ 8) - 8;
    default:
        return number_from_fp8(bytes[index], type);
    }
}

/* Rounds once. Integers and fp8 saturate. An i4 leaves the other half of its byte alone. */
static inline void number_store(void *array, ck_type type, size_t index, double value)
{
    uint8_t *bytes = array;
    switch (type) {
    case CK_F16:
        ((uint16_t *)array)[index] = number_to_f16(number_to_odd_float(value));
        break;
    case CK_BF16:
        ((uint16_t *)array)[index] = number_to_bf16(number_to_odd_float(value));
        break;
    case CK_F32:
        ((float *)array)[index] = (float)value;
        break;
    case CK_F64:
        ((double *)array)[index] = value;
        break;
    case CK_I32:
        ((int32_t *)array)[index] = number_to_integer(value, INT32_MIN, INT32_MAX);
        break;
    case CK_I8:
        bytes[index] = (uint8_t)number_to_integer(value, INT8_MIN, INT8_MAX);
        break;
    case CK_U8:
        bytes[index] = (uint8_t)number_to_integer(value, 0, UINT8_MAX);
        break;
    case CK_BOOL:
        bytes[index] = value != 0;
        break;
    case CK_I16:
        ((int16_t *)array)[index] = (int16_t)number_to_integer(value, INT16_MIN, INT16_MAX);
        break;
    case CK_U16:
        ((uint16_t *)array)[index] = (uint16_t)number_to_unsigned(value, UINT16_MAX);
        break;
    case CK_U32:
        ((uint32_t *)array)[index] = (uint32_t)number_to_unsigned(value, UINT32_MAX);
        break;
    case CK_I64:
        ((int64_t *)array)[index] = number_to_i64(value);
        break;
    case CK_U64:
        ((uint64_t *)array)[index] = number_to_unsigned(value, UINT64_MAX);
        break;
    case CK_I4: {
        const unsigned half = (unsigned)number_to_integer(value, -8, 7) & 15u;
        const unsigned byte = bytes[index / 2];
        bytes[index / 2] = (uint8_t)(index % 2 ? (byte & 15u) | half << 4 : (byte & 0xf0u) | half);
        break;
    }
    default:
        bytes[index] = number_to_fp8(number_to_odd_float(value), type);
    }
}

/* An element of an integer type or bool, exactly. A u64 gives its bits. */
static inline int64_t number_load_integer(const void *array, ck_type type, size_t index)
{
    return type == CK_I64 || type == CK_U64 ? ((const int64_t *)array)[index]
                                            : (int64_t)number_load(array, type, index);
}

/* Keeps the low bits, in an integer type other than i4. A bool is true unless `value` is 0. */
static inline void number_store_integer(void *array, ck_type type, size_t index, int64_t value)
{
    switch (type) {
    case CK_I64:
    case CK_U64:
        ((int64_t *)array)[index] = value;
        break;
    case CK_I32:
    case CK_U32:
        ((uint32_t *)array)[index] = (uint32_t)value;
        break;
    case CK_I16:
    case CK_U16:
        ((uint16_t *)array)[index] = (uint16_t)value;
        break;
    default:
        ((uint8_t *)array)[index] = type == CK_BOOL ? value != 0 : (uint8_t)value;
    }
}
