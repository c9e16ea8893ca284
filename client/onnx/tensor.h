/* The tensors and types that a file holds. */
#pragma once

#include "client/onnx/value.h"

/* Refuses those that no ck_type stands for. */
ck_type onnx_type(onnx_importer *self, int64_t code);

onnx_value *onnx_tensor(onnx_importer *self, const Onnx__TensorProto *tensor);

/* `data` has all of the shape's elements, and lasts as long as the import. */
onnx_value *onnx_constant(onnx_importer *self, ck_type type, const onnx_shape *shape,
                          const void *data);
