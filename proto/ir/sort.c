/* Sort: keys, pairs or indices, along an axis or within its segments. */
#include "proto/error.h"
#include "proto/ir/order.h"
#include "proto/number.h"

#include <inttypes.h>

static ck_status settle_bits(ck_sort_attributes *with, ck_type type, ck_error *err)
{
    const int64_t width = (int64_t)ck_type_bits(type);
    if (with->end_bit == 0)
        with->end_bit = width;
    if (with->begin_bit < 0 || with->begin_bit >= with->end_bit || with->end_bit > width)
        return ck_fail(err, CK_ERR_INVALID, "bits [%" PRId64 ", %" PRId64 ") are no range of %s",
                       with->begin_bit, with->end_bit, ck_type_name(type));
    if (number_is_float(type) && with->end_bit - with->begin_bit != width)
        return ck_fail(err, CK_ERR_INVALID, "keys is %s: a range of bits needs integers",
                       ck_type_name(type));
    return CK_OK;
}

static ck_status settle(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    ck_sort_attributes *with = &op->with.sort;
    const ir_shape *keys = operands[IR_SORT_KEYS], *offsets = operands[IR_SORT_OFFSETS];
    CK_TRY(ir_order_settle(keys, "keys", &with->axis, &with->order, err));
    CK_TRY(ir_order_settle_index(&with->index_type, "index_type", err));
    CK_TRY(ir_check_choice(with->results, CK_SORT_KEYS_AND_INDICES, "choice of results", err));
    if (with->results != CK_SORT_KEYS && operands[IR_SORT_VALUES])
        return ck_fail(err, CK_ERR_INVALID, "a sort gives values or indices, not both");
    if (offsets && (offsets->rank != 1 || (offsets->type != CK_I32 && offsets->type != CK_I64)))
        return ck_fail(err, CK_ERR_INVALID,
                       "offsets is %s of rank %" PRIu32 ": it must be a vector of i32 or i64",
                       ck_type_name(offsets->type), offsets->rank);
    return settle_bits(with, keys->type, err);
}

static unsigned result_count(const ir_op *op)
{
    return op->with.sort.results == CK_SORT_KEYS_AND_INDICES || op->operands[IR_SORT_VALUES] ? 2
                                                                                             : 1;
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ck_sort_attributes *with = &op->with.sort;
    const ir_shape *keys = operands[IR_SORT_KEYS], *values = operands[IR_SORT_VALUES],
                   *offsets = operands[IR_SORT_OFFSETS];
    const int64_t length = keys->dims[with->axis];
    *depth = IR_ORDER_DEPTH;
    result[0] = *keys;
    if (values) {
        CK_TRY(ir_order_check_values(values, "values", keys, "keys", err));
        result[1] = *keys;
        result[1].type = values->type;
    }
    if (with->results != CK_SORT_KEYS) {
        ir_shape *indices = &result[with->results == CK_SORT_KEYS_AND_INDICES];
        *indices = *keys;
        indices->type = (ck_type)with->index_type;
        CK_TRY(ir_order_check_reach(indices->type, length, err));
    }
    if (offsets) {
        CK_TRY(ir_order_check_reach(offsets->type, length, err));
        if (offsets->dims[0] > INT32_MAX)
            return ck_fail(err, CK_ERR_LIMIT, "offsets has %" PRId64 " elements; the most is %d",
                           offsets->dims[0], INT32_MAX);
    }
    return CK_OK;
}

static bool splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                   uint32_t axis, int along[IR_MAX_OPERANDS])
{
    (void)result;
    return ir_order_splits(operands, IR_SORT_OFFSETS, op->with.sort.axis, axis, along);
}

const ir_rules ir_sort_rules = {
    .name = "sort",
    .operand_names = {"keys", "values", "offsets"},
    .operand_count = 3,
    .required_count = 1,
    .word_count = sizeof(ck_sort_attributes) / sizeof(int64_t),
    .defaults = {.sort = {.axis = -1}},
    .settle = settle,
    .result_count = result_count,
    .infer = infer,
    .splits = splits,
};
