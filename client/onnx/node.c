#include "client/onnx/node.h"

#include "proto/number.h"

#include <inttypes.h>

#define MAX_ATTRIBUTES 64

onnx_value *onnx_optional(onnx_importer *self, size_t index)
{
    const char *name = index < self->node->n_input ? self->node->input[index] : "";
    onnx_value *value = *name ? onnx_find(self, name) : NULL;
    if (*name && !value)
        onnx_invalid(self, "nothing before it gives its input %s", name);
    return value;
}

onnx_value *onnx_input(onnx_importer *self, size_t index)
{
    onnx_value *value = onnx_optional(self, index);
    if (!value)
        onnx_invalid(self, "its input number %zu is absent", index);
    return value;
}

const onnx_value *onnx_known_input(onnx_importer *self, size_t index)
{
    const onnx_value *value = onnx_optional(self, index);
    if (value && !value->items)
        onnx_unsupported(self,
                         "its input %s must follow from constants and shapes alone, and have at "
                         "most %d elements",
                         self->node->input[index], ONNX_MAX_ITEMS);
    return value;
}

double onnx_known_real(onnx_importer *self, size_t index, double absent)
{
    const onnx_value *value = onnx_known_input(self, index);
    if (!value)
        return absent;
    if (onnx_few(&value->shape) != 1)
        onnx_invalid(self, "its input %s must have one element", self->node->input[index]);
    const int64_t whole = onnx_fixed(self, value->items->size, self->node->input[index]);
    return number_is_float(value->type) ? value->items->real : (double)whole;
}

onnx_list onnx_integers(onnx_importer *self, const char *name, size_t index)
{
    const Onnx__AttributeProto *attribute = name ? onnx_attribute(self, name) : NULL;
    const onnx_value *input = attribute ? NULL : onnx_known_input(self, index);
    onnx_list list = {attribute || input};
    if (attribute && attribute->n_ints > ONNX_MAX_ITEMS)
        onnx_unsupported(self, "%s has more than %d items", name, ONNX_MAX_ITEMS);
    if (input && number_is_float(input->type))
        onnx_invalid(self, "its input %s must hold integers", self->node->input[index]);
    for (; attribute && list.count < attribute->n_ints; list.count++)
        list.items[list.count] = onnx_number(attribute->ints[list.count]);
    for (; input && (int64_t)list.count < onnx_few(&input->shape); list.count++)
        list.items[list.count] = input->items[list.count].size;
    return list;
}

onnx_shape onnx_shape_input(onnx_importer *self, size_t index)
{
    onnx_input(self, index);
    const onnx_list dims = onnx_integers(self, NULL, index);
    onnx_shape shape = {0};
    for (size_t axis = 0; axis < dims.count; axis++)
        onnx_append(self, &shape, dims.items[axis]);
    return shape;
}

void onnx_require_count(onnx_importer *self, const onnx_list *list, const char *name, size_t count)
{
    if (list->is_given && list->count != count)
        onnx_invalid(self, "%s has %zu items, but needs %zu", name, list->count, count);
}

int64_t onnx_fixed(onnx_importer *self, onnx_size size, const char *what)
{
    if (size.count)
        onnx_unsupported(self, "%s may not follow from a dynamic axis: fix that axis's length",
                         what);
    return size.number;
}

uint32_t onnx_space(onnx_importer *self, const onnx_value *x)
{
    if (x->shape.rank < 3 || x->shape.rank > 2 + CK_MAX_SPACE)
        onnx_unsupported(self, "its input has rank %u, but an image has 3 to %d", x->shape.rank,
                         2 + CK_MAX_SPACE);
    return x->shape.rank - 2;
}

uint32_t onnx_axis(onnx_importer *self, int64_t axis, uint32_t rank)
{
    if (axis < -(int64_t)rank || axis >= rank)
        onnx_invalid(self, "axis %" PRId64 " is outside a rank of %u", axis, rank);
    return (uint32_t)(axis < 0 ? axis + rank : axis);
}

uint32_t onnx_listed_axis(onnx_importer *self, const onnx_list *axes, size_t i, uint32_t rank)
{
    return onnx_axis(
        self, axes->is_given ? onnx_fixed(self, axes->items[i], "an axis") : (int64_t)i, rank);
}

uint32_t onnx_axes(onnx_importer *self, const onnx_list *axes, uint32_t rank)
{
    if (rank > CK_MAX_RANK)
        onnx_unsupported(self, "a tensor has more than %d axes", CK_MAX_RANK);
    uint32_t chosen = 0;
    for (size_t i = 0; i < axes->count; i++) {
        const uint32_t axis = onnx_listed_axis(self, axes, i, rank);
        if (chosen >> axis & 1u)
            onnx_invalid(self, "it names axis %u twice", axis);
        chosen |= 1u << axis;
    }
    return chosen;
}

const Onnx__AttributeProto *onnx_attribute(onnx_importer *self, const char *name)
{
    for (size_t i = 0; i < self->node->n_attribute && i < MAX_ATTRIBUTES; i++) {
        if (strcmp(onnx_text(self->node->attribute[i]->name), name) == 0) {
            self->attributes_read |= UINT64_C(1) << i;
            return self->node->attribute[i];
        }
    }
    return NULL;
}

int64_t onnx_int(onnx_importer *self, const char *name, int64_t absent)
{
    const Onnx__AttributeProto *attribute = onnx_attribute(self, name);
    return attribute ? attribute->i : absent;
}

double onnx_float(onnx_importer *self, const char *name, double absent)
{
    const Onnx__AttributeProto *attribute = onnx_attribute(self, name);
    return attribute ? attribute->f : absent;
}

int onnx_choice(onnx_importer *self, const char *name, const char *const *choices)
{
    const Onnx__AttributeProto *attribute = onnx_attribute(self, name);
    if (!attribute || !attribute->s.len)
        return 0;
    const ProtobufCBinaryData *text = &attribute->s;
    for (int i = 0; choices[i]; i++)
        if (strlen(choices[i]) == text->len && memcmp(choices[i], text->data, text->len) == 0)
            return i;
    onnx_unsupported(self, "the %s \"%.*s\" is not supported", name, (int)text->len, text->data);
}

bool onnx_wants(const onnx_importer *self, size_t output)
{
    return output < self->node->n_output && *self->node->output[output];
}

void onnx_give(onnx_importer *self, size_t output, onnx_value *value)
{
    if (onnx_wants(self, output))
        onnx_define(self, self->node->output[output], value);
}

void onnx_check_node(onnx_importer *self)
{
    const Onnx__NodeProto *node = self->node;
    for (size_t i = 0; i < node->n_attribute; i++)
        if (i >= MAX_ATTRIBUTES || !(self->attributes_read >> i & 1u))
            onnx_unsupported(self, "its attribute %s is not supported",
                             onnx_text(node->attribute[i]->name));
    for (size_t i = 0; i < node->n_output; i++)
        if (onnx_wants(self, i) && !onnx_find(self, node->output[i]))
            onnx_unsupported(self, "its output number %zu, %s, is not supported", i,
                             node->output[i]);
}
