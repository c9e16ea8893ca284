/* The inputs, attributes and outputs of the node that is being translated. */
#pragma once

#include "client/onnx/value.h"

typedef struct onnx_list {
    bool is_given;
    size_t count;
    onnx_size items[ONNX_MAX_ITEMS];
} onnx_list;

onnx_value *onnx_input(onnx_importer *self, size_t index);

/* NULL if it is absent. */
onnx_value *onnx_optional(onnx_importer *self, size_t index);

/* An input that decides a shape, and so must have items. NULL if it is absent. */
const onnx_value *onnx_known_input(onnx_importer *self, size_t index);

/* Such an input's one element, which may not follow from the sizes. */
double onnx_known_real(onnx_importer *self, size_t index, double absent);

/* Integers from the attribute `name`, or else from the input, as later opsets have them. `name` may
 * be NULL, and `index` ONNX_NO_INPUT. */
#define ONNX_NO_INPUT SIZE_MAX
onnx_list onnx_integers(onnx_importer *self, const char *name, size_t index);

/* Such an input, which must be there, as a shape. */
onnx_shape onnx_shape_input(onnx_importer *self, size_t index);

/* Refuses a list that is given with another number of items. */
void onnx_require_count(onnx_importer *self, const onnx_list *list, const char *name, size_t count);

/* Refuses a size that varies. */
int64_t onnx_fixed(onnx_importer *self, onnx_size size, const char *what);

/* The number of an image's axes of space. */
uint32_t onnx_space(onnx_importer *self, const onnx_value *x);

/* Counts from the end if it is negative. */
uint32_t onnx_axis(onnx_importer *self, int64_t axis, uint32_t rank);

/* Item i of a list of axes, which if it is not given counts from 0. */
uint32_t onnx_listed_axis(onnx_importer *self, const onnx_list *axes, size_t i, uint32_t rank);

/* Bit i stands for axis i. */
uint32_t onnx_axes(onnx_importer *self, const onnx_list *axes, uint32_t rank);

/* A node is refused if it has an attribute that its translator never asked for. */
const Onnx__AttributeProto *onnx_attribute(onnx_importer *self, const char *name);
int64_t onnx_int(onnx_importer *self, const char *name, int64_t absent);
double onnx_float(onnx_importer *self, const char *name, double absent);

/* The position of a string among `choices`, which end with NULL. The first is the default. */
int onnx_choice(onnx_importer *self, const char *name, const char *const *choices);
#define ONNX_CHOICE(self, name, ...) onnx_choice(self, name, (const char *[]){__VA_ARGS__, NULL})

bool onnx_wants(const onnx_importer *self, size_t output);
void onnx_give(onnx_importer *self, size_t output, onnx_value *value);

/* Afterwards: refuses a node whose attributes or outputs its translator did not all know. */
void onnx_check_node(onnx_importer *self);
