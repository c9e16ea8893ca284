/* Tensors of indices that rise evenly along each axis, as exporters make from a Range to spell a
 * slice or a broadcast. Knowing them keeps a padding mask from becoming a matrix. */
#pragma once

#include "client/onnx/value.h"

/* An i64 tensor whose element is `first`, plus each of its indices times that axis's step. */
typedef struct onnx_ramp {
    onnx_size first, steps[CK_MAX_RANK];
} onnx_ramp;

/* Each notes the ramp of `result`, if that follows from its operands', and returns `result`. */
onnx_value *onnx_ramp_iota(onnx_importer *self, onnx_value *result);
onnx_value *onnx_ramp_reshape(onnx_importer *self, onnx_value *result, onnx_value *x);
onnx_value *onnx_ramp_expand(onnx_importer *self, onnx_value *result, onnx_value *x);
onnx_value *onnx_ramp_slice(onnx_importer *self, onnx_value *result, onnx_value *x, uint32_t axis,
                            onnx_size start, int64_t step);
onnx_value *onnx_ramp_function(onnx_importer *self, onnx_value *result, ck_function function,
                               onnx_value *const *operands);

/* Whether no element of `a` is ever above one of `b`. */
bool onnx_ramp_at_most(onnx_importer *self, onnx_value *a, onnx_value *b);

/* Whether the indices count up by one from *first in row-major order, but for axes along which they
 * repeat. Those have size 1 in *distinct. */
bool onnx_ramp_counts(onnx_importer *self, onnx_value *indices, onnx_size *first,
                      onnx_shape *distinct);
