/* The element types, and conversion between them. */
#include "proto/error.h"
#include "proto/number.h"

static const struct {
    const char *name;
    size_t size;
} types[] = {
    [0] = {"an unknown type", 0}, [CK_F16] = {"f16", 2}, [CK_BF16] = {"bf16", 2},
    [CK_F32] = {"f32", 4},        [CK_U8] = {"u8", 1},
};

static size_t type_index(ck_type type)
{
    return (size_t)type < CK_COUNTOF(types) ? (size_t)type : 0;
}

size_t ck_type_size(ck_type type)
{
    return types[type_index(type)].size;
}

const char *ck_type_name(ck_type type)
{
    return types[type_index(type)].name;
}

ck_status ck_convert(void *to, ck_type to_type, const void *from, ck_type from_type, size_t count,
                     ck_error *err)
{
    if (!number_is_float(to_type) || !number_is_float(from_type))
        return ck_fail(err, CK_ERR_INVALID,
                       "cannot convert %s to %s: both must be f16, bf16 or f32",
                       ck_type_name(from_type), ck_type_name(to_type));
    if (count && (!to || !from))
        return ck_fail(err, CK_ERR_INVALID, "%s is NULL", to ? "from" : "to");
    for (size_t i = 0; i < count; i++)
        number_store(to, to_type, i, number_load(from, from_type, i));
    return CK_OK;
}
