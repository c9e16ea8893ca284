/* Any op, and those that compute. views.c has the ones that only move elements. */
#include "client/onnx/emit.h"

#include "client/onnx/arithmetic.h"
#include "client/onnx/ramp.h"
#include "proto/ir/expression.h"

onnx_value *onnx_result(onnx_importer *self, ck_value made, const onnx_shape *shape)
{
    ck_tensor inferred;
    onnx_check(self, ck_builder_shape(self->builder, made, &inferred, &self->error));
    onnx_value *value = onnx_value_of(self, inferred.type, shape);
    value->made = made;
    value->is_result = true;
    value->shape.rank = inferred.rank;
    for (uint32_t axis = 0; axis < inferred.rank; axis++)
        if (inferred.shape[axis] >= 0)
            value->shape.dims[axis] = onnx_number(inferred.shape[axis]);
    return value;
}

onnx_value *onnx_apply(onnx_importer *self, const ck_op *op, onnx_value *const *operands,
                       size_t count, const onnx_shape *shape)
{
    ck_value used[CK_MAX_OPERANDS];
    for (size_t i = 0; i < count; i++)
        used[i] = onnx_use(self, operands[i]);
    return onnx_result(self, ck_builder_op(self->builder, op, used, count), shape);
}

ck_type onnx_result_type(const onnx_importer *self, ck_type type, onnx_value *const *operands,
                         size_t count)
{
    for (size_t i = 0; type == CK_F32 && i < count; i++)
        if (operands[i] && operands[i]->type == self->options.float_type)
            return self->options.float_type;
    return type;
}

void onnx_unify(onnx_importer *self, onnx_value **operands, size_t count)
{
    const ck_type type = onnx_result_type(self, CK_F32, operands, count);
    for (size_t i = 0; i < count; i++)
        if (operands[i] && operands[i]->type == CK_F32)
            operands[i] = onnx_cast(self, operands[i], type);
}

static onnx_shape broadcast_all(onnx_importer *self, onnx_value *const *operands, size_t count)
{
    onnx_shape shape = {0};
    for (size_t i = 0; i < count; i++)
        shape = onnx_broadcast(self, &shape, &operands[i]->shape);
    return shape;
}

onnx_value *onnx_map(onnx_importer *self, const ck_op *op, onnx_value *const *operands,
                     size_t count)
{
    const onnx_shape shape = broadcast_all(self, operands, count);
    return onnx_apply(self, op, operands, count, &shape);
}

static onnx_value *fold_or_map(onnx_importer *self, ck_function function, const ck_op *op,
                               onnx_value *const *operands, size_t count)
{
    const onnx_shape shape = broadcast_all(self, operands, count);
    onnx_value *known = onnx_compute(self, function, op->type, operands, &shape);
    if (known)
        return known;
    if (function == CK_FN_LESS_EQUAL && onnx_ramp_at_most(self, operands[0], operands[1]))
        return onnx_expand(self, onnx_scalar(self, CK_BOOL, true), &shape);
    return onnx_ramp_function(self, onnx_apply(self, op, operands, count, &shape), function,
                              operands);
}

onnx_value *onnx_function(onnx_importer *self, ck_function function, onnx_value *const *operands)
{
    ck_op op = ck_op_map(function);
    const size_t count = (size_t)ck_function_arity(function);
    ck_type types[CK_MAX_OPERANDS] = {0};
    for (size_t i = 0; i < count; i++)
        types[i] = operands[i]->type;
    op.type = onnx_result_type(self, ir_expression_typing(&op.with.map, types).types[count],
                               operands, count);
    return fold_or_map(self, function, &op, operands, count);
}

onnx_value *onnx_binary(onnx_importer *self, ck_function function, onnx_value *a, onnx_value *b)
{
    return onnx_function(self, function, (onnx_value *[]){a, b, b});
}

onnx_value *onnx_where(onnx_importer *self, onnx_value *condition, onnx_value *a, onnx_value *b)
{
    return onnx_function(self, CK_FN_WHERE, (onnx_value *[]){condition, a, b});
}

onnx_value *onnx_cast(onnx_importer *self, onnx_value *x, ck_type type)
{
    const ck_op op = ck_op_cast(type);
    return x->type == type ? x : fold_or_map(self, CK_FN_CAST, &op, &x, 1);
}

onnx_value *onnx_iota(onnx_importer *self, onnx_size length, uint32_t rank)
{
    onnx_shape shape = {0};
    for (uint32_t axis = 0; axis < rank; axis++)
        onnx_append(self, &shape, axis ? onnx_number(1) : length);
    if (onnx_few(&shape) >= 0) {
        onnx_value *known = onnx_known(self, CK_I64, &shape);
        for (int64_t i = 0; i < length.number; i++)
            known->items[i].size.number = i;
        return known;
    }
    ck_op op = ck_op_of(CK_OP_MAP);
    op.with.map.rank = rank;
    for (uint32_t axis = 0; axis < rank; axis++)
        op.with.map.shape[axis] = onnx_builder_size(self, shape.dims[axis]);
    ck_map_append(&op.with.map, CK_FN_INDEX, (int)rank - 1, 0, 0);
    return onnx_ramp_iota(self, onnx_apply(self, &op, NULL, 0, &shape));
}

/* Of all of a vector of sizes, as when a model counts a shape's elements. */
static onnx_value *reduce_items(onnx_importer *self, onnx_value *x, ck_fold fold)
{
    static const ck_function functions[] = {[CK_FOLD_SUM] = CK_FN_ADD,
                                            [CK_FOLD_PRODUCT] = CK_FN_MULTIPLY,
                                            [CK_FOLD_MIN] = CK_FN_MIN,
                                            [CK_FOLD_MAX] = CK_FN_MAX};
    onnx_value *folded = onnx_integer(self, x->items->size);
    for (int64_t i = 1; i < onnx_few(&x->shape); i++)
        folded = onnx_binary(self, functions[fold], folded, onnx_integer(self, x->items[i].size));
    return folded;
}

onnx_value *onnx_reduce(onnx_importer *self, onnx_value *x, ck_fold fold, uint32_t axes,
                        bool keeps_axes)
{
    onnx_shape shape = {0};
    for (uint32_t axis = 0; axis < x->shape.rank; axis++)
        if (keeps_axes || !(axes >> axis & 1u))
            onnx_append(self, &shape, axes >> axis & 1u ? onnx_number(1) : x->shape.dims[axis]);
    if (x->items && x->type == CK_I64 && fold <= CK_FOLD_MAX && onnx_few(&x->shape) > 0 &&
        onnx_few(&shape) == 1)
        return onnx_reshape(self, reduce_items(self, x, fold), &shape);
    ck_op op = ck_op_of(CK_OP_REDUCE);
    op.type = fold >= CK_FOLD_ARG_MIN ? CK_I64 : x->type;
    op.with.reduce = (ck_reduce_attributes){fold, axes, keeps_axes};
    return ONNX_APPLY(self, &op, &shape, x);
}
