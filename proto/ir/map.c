/* Map: an expression of operands that broadcast. */
#include "proto/error.h"
#include "proto/ir/expression.h"
#include "proto/ir/rules.h"

#include <inttypes.h>

static void list_types(const ir_shape *const *operands, ck_type types[IR_MAX_OPERANDS])
{
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        types[i] = operands[i] ? operands[i]->type : 0;
}

static ck_status settle(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    ck_map_attributes *map = &op->with.map;
    if (map->rank < 0 || map->rank > CK_MAX_RANK)
        return ck_fail(err, CK_ERR_INVALID, "the shape has rank %" PRId64 ": it may have 0 to %d",
                       map->rank, CK_MAX_RANK);
    for (int64_t i = map->rank; i < CK_MAX_RANK; i++)
        map->shape[i] = 0;
    uint32_t rank = (uint32_t)map->rank;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        if (operands[i] && operands[i]->rank > rank)
            rank = operands[i]->rank;
    }

    ck_type types[IR_MAX_OPERANDS];
    ir_typing typing;
    list_types(operands, types);
    CK_TRY(ir_expression_settle(map, types, &typing, err));
    for (int64_t i = 0; i < map->count; i++)
        if (map->nodes[i].function == CK_FN_INDEX && map->nodes[i].a >= rank)
            return ck_fail(err, CK_ERR_INVALID,
                           "node %" PRId64 " (index) reads axis %u from the last, but the result "
                           "has rank %u",
                           i, map->nodes[i].a, rank);
    return CK_OK;
}

static bool broadcast(ir_shape *result, const ir_shape *with)
{
    ir_shape both = {result->type, result->rank > with->rank ? result->rank : with->rank};
    for (uint32_t i = 1; i <= both.rank; i++) {
        int64_t *size = &both.dims[both.rank - i];
        *size = i <= result->rank ? result->dims[result->rank - i] : 1;
        if (i <= with->rank && !ir_broadcast(size, with->dims[with->rank - i]))
            return false;
    }
    *result = both;
    return true;
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ck_map_attributes *map = &op->with.map;
    *result = (ir_shape){op->type, (uint32_t)map->rank};
    memcpy(result->dims, map->shape, sizeof result->dims);
    if (!op->type) {
        ck_type types[IR_MAX_OPERANDS];
        list_types(operands, types);
        result->type = ir_expression_typing(map, types).types[map->count - 1];
    }
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        if (operands[i] && !broadcast(result, operands[i]))
            return ck_fail(err, CK_ERR_INVALID,
                           "operand %u is %s, which does not broadcast with %s", i,
                           ir_format(operands[i]).text, ir_format(result).text);
    *depth = map->count;
    return CK_OK;
}

static bool splits(const ir_op *op, const ir_shape *const *operands, const ir_shape *result,
                   uint32_t axis, int along[IR_MAX_OPERANDS])
{
    const ck_map_attributes *map = &op->with.map;
    for (int64_t i = 0; i < map->count; i++)
        if (map->nodes[i].function == CK_FN_INDEX && map->nodes[i].a == result->rank - 1 - axis)
            return false;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        if (operands[i])
            along[i] = ir_axis_under(operands[i], result, axis);
    return true;
}

const ir_rules ir_map_rules = {
    .name = "map",
    .operand_names = {"operand 0", "operand 1", "operand 2", "operand 3", "operand 4", "operand 5",
                      "operand 6", "operand 7", "operand 8", "operand 9"},
    .operand_count = IR_MAX_OPERANDS,
    .in_place = (1u << IR_MAX_OPERANDS) - 1,
    .word_count = sizeof(ck_map_attributes) / sizeof(int64_t),
    .first_size = 1,
    .size_count = CK_MAX_RANK,
    .settle = settle,
    .infer = infer,
    .splits = splits,
};
