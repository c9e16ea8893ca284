/* The element types, and conversion between them. */
#include "proto/error.h"
#include "proto/number.h"

static const struct {
    const char *name;
    size_t bits;
} types[] = {
    [0] = {"an unknown type", 0},
    [CK_F16] = {"f16", 16},
    [CK_BF16] = {"bf16", 16},
    [CK_F32] = {"f32", 32},
    [CK_U8] = {"u8", 8},
    [CK_F64] = {"f64", 64},
    [CK_I8] = {"i8", 8},
    [CK_I32] = {"i32", 32},
    [CK_E4M3] = {"e4m3", 8},
    [CK_E5M2] = {"e5m2", 8},
    [CK_E4M3_FNUZ] = {"e4m3fnuz", 8},
    [CK_E5M2_FNUZ] = {"e5m2fnuz", 8},
    [CK_I4] = {"i4", 4},
    [CK_I64] = {"i64", 64},
    [CK_BOOL] = {"bool", 8},
    [CK_I16] = {"i16", 16},
    [CK_U16] = {"u16", 16},
    [CK_U32] = {"u32", 32},
    [CK_U64] = {"u64", 64},
};

static size_t type_index(ck_type type)
{
    return (size_t)type < CK_COUNTOF(types) ? (size_t)type : 0;
}

size_t ck_type_bits(ck_type type)
{
    return types[type_index(type)].bits;
}

size_t ck_type_size(ck_type type)
{
    return ck_type_bits(type) / 8;
}

const char *ck_type_name(ck_type type)
{
    return types[type_index(type)].name;
}

/* A double does not hold every integer of 64 bits, so these take none on their way. */
static void convert_wide(void *to, ck_type to_type, const void *from, ck_type from_type, size_t at)
{
    const int64_t bits = number_load_integer(from, from_type, at);
    const bool huge = from_type == CK_U64 && bits < 0, negative = from_type == CK_I64 && bits < 0;
    if (to_type == CK_I64 || to_type == CK_U64) {
        const int64_t nearest = to_type == from_type ? bits
                                : huge               ? INT64_MAX
                                : negative           ? 0
                                                     : bits;
        number_store_integer(to, to_type, at, nearest);
        return;
    }
    /* Dropped bits are folded into the last one kept, so that the result is rounded once. */
    uint64_t size = negative ? -(uint64_t)bits : (uint64_t)bits;
    if (to_type != CK_F64 && size >> 53)
        size = (size | ((size & 0x7ff) + 0x7ff)) & ~UINT64_C(0x7ff);
    number_store(to, to_type, at, negative ? -(double)size : (double)size);
}

ck_status ck_convert(void *to, ck_type to_type, const void *from, ck_type from_type, size_t count,
                     ck_error *err)
{
    if (!ck_type_bits(to_type) || !ck_type_bits(from_type))
        return ck_fail(err, CK_ERR_INVALID, "cannot convert %s to %s", ck_type_name(from_type),
                       ck_type_name(to_type));
    if (count && (!to || !from))
        return ck_fail(err, CK_ERR_INVALID, "%s is NULL", to ? "from" : "to");
    for (size_t i = 0; i < count; i++) {
        if (from_type == CK_I64 || from_type == CK_U64)
            convert_wide(to, to_type, from, from_type, i);
        else
            number_store(to, to_type, i, number_load(from, from_type, i));
    }
    return CK_OK;
}
