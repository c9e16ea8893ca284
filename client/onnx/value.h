/* A tensor of the model. It reaches the builder only when an op needs it, so those that serve only
 * shape arithmetic leave no trace. */
#pragma once

#include "client/onnx/size.h"

#define ONNX_MAX_ITEMS 64 /* larger tensors are left for the daemon to fold */

typedef struct onnx_shape {
    uint32_t rank;
    onnx_size dims[CK_MAX_RANK];
} onnx_shape;

/* An element that is known while loading. A float is `real`, unless it follows from the sizes. */
typedef struct onnx_item {
    onnx_size size;
    double real;
} onnx_item;

struct onnx_value {
    ck_type type;
    onnx_shape shape;
    ck_value made; /* 0 until the builder has it */
    bool is_result, is_output;

    /* At most one of these. */
    onnx_item *items;
    const uint8_t *data; /* of any alignment */
    bool narrows;        /* the data is f32, but the value has the options' type */

    const struct onnx_ramp *ramp; /* or NULL */
    bool is_scanned;              /* for one */
    onnx_value **parts;           /* of a concat along the last axis, each of length 1 */
};

/* The product of dims[first] up to dims[end]. */
onnx_size onnx_elements(onnx_importer *self, const onnx_shape *shape, uint32_t first, uint32_t end);

/* The number of elements, or -1 if that varies or is more than ONNX_MAX_ITEMS. */
int64_t onnx_few(const onnx_shape *shape);

void onnx_append(onnx_importer *self, onnx_shape *shape, onnx_size dim);

/* Axis 1 is the last. A shape has size 1 on the axes that it lacks. */
static inline onnx_size onnx_from_end(const onnx_shape *shape, uint32_t axis)
{
    return axis <= shape->rank ? shape->dims[shape->rank - axis] : onnx_number(1);
}

onnx_shape onnx_broadcast(onnx_importer *self, const onnx_shape *one, const onnx_shape *other);

/* In one of `part`'s shape, the element that broadcasts to element `index` of `whole`. */
int64_t onnx_broadcast_index(const onnx_shape *part, const onnx_shape *whole, int64_t index);

onnx_value *onnx_value_of(onnx_importer *self, ck_type type, const onnx_shape *shape);

/* With items of 0, for a shape of few elements. */
onnx_value *onnx_known(onnx_importer *self, ck_type type, const onnx_shape *shape);

/* Of rank 0. */
onnx_value *onnx_scalar(onnx_importer *self, ck_type type, double number);
onnx_value *onnx_integer(onnx_importer *self, onnx_size size);

/* Gives it to the builder, if that has not happened yet. NULL gives 0. */
ck_value onnx_use(onnx_importer *self, onnx_value *value);
