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

ck_status ck_convert(void *to, ck_type to_type, const void *from, ck_type from_type, size_t count,
                     ck_error *err)
{
    if (!ck_type_bits(to_type) || !ck_type_bits(from_type))
        return ck_fail(err, CK_ERR_INVALID, "cannot convert %s to %s", ck_type_name(from_type),
                       ck_type_name(to_type));
    if (count && (!to || !from))
        return ck_fail(err, CK_ERR_INVALID, "%s is NULL", to ? "from" : "to");
    for (size_t i = 0; i < count; i++)
        number_store(to, to_type, i, number_load(from, from_type, i));
    return CK_OK;
}
