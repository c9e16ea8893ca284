/* The types in a map's expression. */
#pragma once

#include <ckclient.h>

typedef struct ir_typing {
    /* Each node's. The last is the result's, by default. A float narrower than f32 is held in f32,
     * and only a cast rounds it. */
    ck_type types[CK_MAP_NODES];
    /* What each node's arguments become before it works on them; not so a WHERE's condition. */
    ck_type computes[CK_MAP_NODES];
} ir_typing;

/* Checks the nodes, zeroes what does not apply, and fixes the types of constants that adapt.
 * `operands` is 0 where one is absent. */
ck_status ir_expression_settle(ck_map_attributes *map, const ck_type operands[CK_MAX_OPERANDS],
                               ir_typing *out, ck_error *err);

/* Of an expression that has been settled for these operands. */
ir_typing ir_expression_typing(const ck_map_attributes *map,
                               const ck_type operands[CK_MAX_OPERANDS]);

/* "add", "gelu_tanh" and so on. NULL for an unknown function. */
const char *ir_function_name(ck_function function);

/* For any activation but the identity. */
static inline ck_function ir_activation_function(ck_activation activation)
{
    return (ck_function)(CK_FN_RELU + (int)activation - CK_RELU);
}

static inline bool ir_type_is_signed(ck_type type)
{
    return type == CK_I8 || type == CK_I16 || type == CK_I32 || type == CK_I64;
}

/* An integer as a type holds it, extended to 64 bits again. */
static inline int64_t ir_wrapped(int64_t value, ck_type type)
{
    switch (type) {
    case CK_BOOL:
        return value != 0;
    case CK_I8:
        return (int8_t)value;
    case CK_U8:
        return (uint8_t)value;
    case CK_I16:
        return (int16_t)value;
    case CK_U16:
        return (uint16_t)value;
    case CK_I32:
        return (int32_t)value;
    case CK_U32:
        return (uint32_t)value;
    default:
        return value;
    }
}
