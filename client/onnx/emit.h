/* The ops that translators are written in. Each gives items where its operands have them, and
 * otherwise adds an op to the builder. They keep their own shapes, because the builder cannot say
 * a sum of sizes. */
#pragma once

#include "client/onnx/value.h"

/* Wraps what the builder gave, or refuses with its mistake. `shape` is needed only on the axes
 * where the builder knows no number. */
onnx_value *onnx_result(onnx_importer *self, ck_value made, const onnx_shape *shape);

/* Any op. Operands may be NULL. */
onnx_value *onnx_apply(onnx_importer *self, const ck_op *op, onnx_value *const *operands,
                       size_t count, const onnx_shape *shape);
#define ONNX_APPLY(self, op, shape, ...)                                                           \
    onnx_apply(self, op, (onnx_value *[]){__VA_ARGS__},                                            \
               sizeof((onnx_value *[]){__VA_ARGS__}) / sizeof(onnx_value *), shape)

/* Where weights are converted, whatever is computed from a narrow value stays narrow. Masks and
 * angles, which come from integers, therefore stay f32. */
ck_type onnx_result_type(const onnx_importer *self, ck_type type, onnx_value *const *operands,
                         size_t count);

/* Casts those that are f32, if another is narrow. */
void onnx_unify(onnx_importer *self, onnx_value **operands, size_t count);

/* `op` is a map with no shape. Its type may be 0. */
onnx_value *onnx_map(onnx_importer *self, const ck_op *op, onnx_value *const *operands,
                     size_t count);
onnx_value *onnx_function(onnx_importer *self, ck_function function, onnx_value *const *operands);
onnx_value *onnx_binary(onnx_importer *self, ck_function function, onnx_value *a, onnx_value *b);
onnx_value *onnx_where(onnx_importer *self, onnx_value *condition, onnx_value *a, onnx_value *b);
onnx_value *onnx_cast(onnx_importer *self, onnx_value *x, ck_type type);

/* The i64 from 0 up to `length`, along the first of `rank` axes. */
onnx_value *onnx_iota(onnx_importer *self, onnx_size length, uint32_t rank);

onnx_value *onnx_reshape(onnx_importer *self, onnx_value *x, const onnx_shape *shape);
onnx_value *onnx_expand(onnx_importer *self, onnx_value *x, const onnx_shape *shape);
onnx_value *onnx_permute(onnx_importer *self, onnx_value *x, const int64_t *axes);
onnx_value *onnx_transposed(onnx_importer *self, onnx_value *x);

/* As a matrix, whose columns are the axes from this one on. */
onnx_value *onnx_flatten(onnx_importer *self, onnx_value *x, uint32_t axis);

/* Bit i stands for axis i of the longer shape. */
onnx_value *onnx_squeeze(onnx_importer *self, onnx_value *x, uint32_t axes);
onnx_value *onnx_unsqueeze(onnx_importer *self, onnx_value *x, uint32_t axes);

/* `step` may be negative. */
onnx_value *onnx_slice(onnx_importer *self, onnx_value *x, uint32_t axis, onnx_size start,
                       onnx_size length, int64_t step);

/* It may change `parts`. */
onnx_value *onnx_concat(onnx_importer *self, onnx_value **parts, size_t count, uint32_t axis);
onnx_value *onnx_gather(onnx_importer *self, onnx_value *x, onnx_value *indices, uint32_t axis);

/* The result has x's type, unless it is an index. */
onnx_value *onnx_reduce(onnx_importer *self, onnx_value *x, ck_fold fold, uint32_t axes,
                        bool keeps_axes);
