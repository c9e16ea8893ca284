/* Maps, written in postfix. */
#pragma once

#include "client/onnx/value.h"

/* A formula's words are x, y and z for the operands, numbers, the names of a map's functions, and
 * name=default for an attribute that is a float. The result has the first operand's type. */
onnx_value *onnx_formula(onnx_importer *self, const char *formula, onnx_value *const *operands,
                         size_t count);
#define ONNX_FORMULA(self, formula, ...)                                                           \
    onnx_formula(self, formula, (onnx_value *[]){__VA_ARGS__},                                     \
                 sizeof((onnx_value *[]){__VA_ARGS__}) / sizeof(onnx_value *))
