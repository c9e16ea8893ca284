#include "proto/ir/order.h"

#include "proto/error.h"

#include <inttypes.h>

ck_status ir_order_settle(const ir_shape *keys, const char *name, int64_t *axis,
                          ck_key_order *order, ck_error *err)
{
    if (keys->type == CK_BOOL)
        return ck_fail(err, CK_ERR_INVALID,
                       "%s is %s: keys must be floats, or integers of 8 to 64 bits", name,
                       ck_type_name(keys->type));
    CK_TRY(ir_settle_axis(axis, keys, name, err));
    order->descending = order->descending != 0;
    order->nan_is_largest = order->descending && order->nan_is_largest;
    return CK_OK;
}

ck_status ir_order_settle_index(int64_t *type, const char *name, ck_error *err)
{
    if (*type == 0)
        *type = CK_I64;
    if (*type != CK_I32 && *type != CK_I64)
        return ck_fail(err, CK_ERR_INVALID, "%s is %s: it must be i32 or i64", name,
                       ck_type_name(*type == (uint8_t)*type ? (ck_type)*type : 0));
    return CK_OK;
}

ck_status ir_order_check_reach(ck_type type, int64_t length, ck_error *err)
{
    if (type == CK_I32 && length > INT32_MAX)
        return ck_fail(err, CK_ERR_INVALID, "i32 cannot index an axis of %" PRId64 ": use i64",
                       length);
    return CK_OK;
}

bool ir_order_shapes_agree(const ir_shape *one, const ir_shape *other, int64_t free_axis)
{
    if (one->rank != other->rank)
        return false;
    for (uint32_t axis = 0; axis < one->rank; axis++)
        if (axis != free_axis && ir_sizes_differ(one->dims[axis], other->dims[axis]))
            return false;
    return true;
}

ck_status ir_order_check_values(const ir_shape *values, const char *name, const ir_shape *keys,
                                const char *keys_name, ck_error *err)
{
    if (!ir_order_shapes_agree(values, keys, IR_NO_AXIS))
        return ck_fail(err, CK_ERR_INVALID, "%s is %s and %s is %s: they must have one shape", name,
                       ir_format(values).text, keys_name, ir_format(keys).text);
    return CK_OK;
}

bool ir_order_splits(const ir_shape *const *operands, unsigned count, int64_t row_axis,
                     uint32_t axis, int along[IR_MAX_OPERANDS])
{
    if (axis == row_axis)
        return false;
    for (unsigned i = 0; i < count; i++)
        if (operands[i])
            along[i] = (int)axis;
    return true;
}
