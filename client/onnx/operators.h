/* The operators that are known. Each file of ops/ has a table of its own, which ends with a row of
 * no name. */
#pragma once

#include "client/onnx/emit.h"
#include "client/onnx/formula.h"
#include "client/onnx/node.h"

typedef struct onnx_operator {
    const char *name;
    void (*translate)(onnx_importer *self, const struct onnx_operator *row);
    /* For a translator that serves several rows. */
    int code;
    const char *formula, *after;
} onnx_operator;

extern const onnx_operator onnx_attention_operators[], onnx_constant_operators[],
    onnx_elementwise_operators[], onnx_image_operators[], onnx_index_operators[],
    onnx_norm_operators[], onnx_product_operators[], onnx_reduction_operators[],
    onnx_resize_operators[], onnx_shape_operators[], onnx_slice_operators[];

bool onnx_is_standard(const char *domain);

/* NULL if it is unknown. */
const onnx_operator *onnx_operator_of(const Onnx__NodeProto *node);

/* Refuses a graph that has unknown operators, and names them all. */
void onnx_check_operators(onnx_importer *self, const Onnx__GraphProto *graph);

/* Adds to a list with commas. If there is no room, the list ends with "...". */
void onnx_list_name(char *list, size_t room, const char *name);
