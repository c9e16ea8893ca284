/* Elementwise functions of known values. */
#pragma once

#include "client/onnx/value.h"

/* The result, of this type and shape, or NULL if it has to be left to an op. */
onnx_value *onnx_compute(onnx_importer *self, ck_function function, ck_type type,
                         onnx_value *const *operands, const onnx_shape *shape);
