#include "client/onnx/graph.h"

#include "client/onnx/emit.h"
#include "client/onnx/node.h"
#include "client/onnx/operators.h"
#include "client/onnx/tensor.h"

#include <inttypes.h>
#include <stdio.h>

#define FIRST_OPSET 11
#define LAST_OPSET 29

typedef struct dynamic_axes {
    unsigned count;
    struct {
        char name[IR_NAME_SIZE];
        onnx_size size;
    } items[IR_MAX_SIZES];
} dynamic_axes;

static void read_opset(onnx_importer *self, const Onnx__ModelProto *model)
{
    for (size_t i = 0; i < model->n_opset_import; i++)
        if (onnx_is_standard(model->opset_import[i]->domain))
            self->opset = model->opset_import[i]->version;
    if (!model->n_opset_import)
        onnx_invalid(self, "it names no opset: it is truncated, or not an ONNX model");
}

static const ck_onnx_axis *find_option(const onnx_importer *self, const char *name)
{
    for (size_t i = 0; i < self->options.axis_count; i++)
        if (strcmp(self->options.axes[i].name, name) == 0)
            return &self->options.axes[i];
    return NULL;
}

static unsigned find_axis(const dynamic_axes *axes, const char *name)
{
    unsigned at = 0;
    while (at < axes->count && strcmp(axes->items[at].name, name) != 0)
        at++;
    return at;
}

static onnx_size read_axis(onnx_importer *self, dynamic_axes *axes, const char *input, size_t index,
                           const Onnx__TensorShapeProto__Dimension *dim)
{
    if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE &&
        dim->dim_value >= 0)
        return onnx_number(dim->dim_value);
    char name[IR_NAME_SIZE];
    if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
        *dim->dim_param && strcmp(dim->dim_param, "?") != 0)
        onnx_check(self, ir_copy_name(name, dim->dim_param, "an axis", &self->error));
    else
        snprintf(name, sizeof name, "%.100s.%zu", input, index);
    const unsigned at = find_axis(axes, name);
    if (at == IR_MAX_SIZES)
        onnx_refuse(self, CK_ERR_LIMIT, "it has more than %d dynamic axes", IR_MAX_SIZES);
    if (at == axes->count) {
        const ck_onnx_axis *option = find_option(self, name);
        const int64_t length = option ? option->length : CK_ONNX_DEFAULT_MAX;
        memcpy(axes->items[axes->count++].name, name, sizeof name);
        axes->items[at].size =
            option && option->is_fixed ? onnx_number(length) : onnx_free_size(self, name, length);
    }
    return axes->items[at].size;
}

static const Onnx__TypeProto__Tensor *tensor_type_of(const Onnx__ValueInfoProto *port)
{
    const bool is_tensor =
        port->type && port->type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    return is_tensor ? port->type->tensor_type : NULL;
}

static void declare_input(onnx_importer *self, dynamic_axes *axes, const Onnx__ValueInfoProto *port)
{
    const char *name = onnx_text(port->name);
    const Onnx__TypeProto__Tensor *declared = tensor_type_of(port);
    if (!declared || !declared->shape)
        onnx_unsupported(self, "input %s is not a tensor of a known rank", name);
    onnx_shape shape = {0};
    int64_t dims[CK_MAX_RANK];
    for (size_t axis = 0; axis < declared->shape->n_dim; axis++) {
        onnx_append(self, &shape, read_axis(self, axes, name, axis, declared->shape->dim[axis]));
        dims[axis] = onnx_builder_size(self, shape.dims[axis]);
    }
    const ck_type type = onnx_type(self, declared->elem_type);
    onnx_value *value =
        onnx_result(self, ck_builder_input(self->builder, name, type, shape.rank, dims), &shape);
    value->is_result = false;
    onnx_define(self, name, value);
}

static void check_options(onnx_importer *self, const dynamic_axes *axes)
{
    for (size_t i = 0; i < self->options.axis_count; i++) {
        if (find_axis(axes, self->options.axes[i].name) < axes->count)
            continue;
        char names[CK_MESSAGE_SIZE / 2] = "";
        for (unsigned at = 0; at < axes->count; at++)
            onnx_list_name(names, sizeof names, axes->items[at].name);
        onnx_invalid(self, "it has no dynamic axis named %s; it has %s", self->options.axes[i].name,
                     axes->count ? names : "none");
    }
}

static void declare_output(onnx_importer *self, const Onnx__ValueInfoProto *port)
{
    const char *name = onnx_text(port->name);
    onnx_value *value = onnx_find(self, name);
    if (!value)
        onnx_invalid(self, "no node gives the output %s", name);
    const Onnx__TypeProto__Tensor *declared = tensor_type_of(port);
    if (declared && declared->elem_type)
        value = onnx_cast(self, value, onnx_type(self, declared->elem_type));
    if (!value->is_result || value->is_output)
        value =
            onnx_result(self, ck_builder_copy(self->builder, onnx_use(self, value)), &value->shape);
    value->is_output = true;
    ck_builder_output(self->builder, name, value->made);
}

static void define_initializers(onnx_importer *self, const Onnx__GraphProto *graph)
{
    if (graph->n_sparse_initializer)
        onnx_unsupported(self, "sparse initializers are not supported");
    for (size_t i = 0; i < graph->n_initializer; i++)
        onnx_define(self, graph->initializer[i]->name, onnx_tensor(self, graph->initializer[i]));
}

static void translate_nodes(onnx_importer *self, const Onnx__GraphProto *graph)
{
    const Onnx__NodeProto *outer = self->node;
    const uint64_t read = self->attributes_read;
    for (size_t i = 0; i < graph->n_node; i++) {
        self->node = graph->node[i];
        self->attributes_read = 0;
        const onnx_operator *known = onnx_operator_of(self->node);
        known->translate(self, known);
        onnx_check_node(self);
    }
    self->node = outer;
    self->attributes_read = read;
}

void onnx_translate_graph(onnx_importer *self, const Onnx__GraphProto *graph)
{
    define_initializers(self, graph);
    translate_nodes(self, graph);
}

void onnx_translate_model(onnx_importer *self, const Onnx__ModelProto *model)
{
    const Onnx__GraphProto *graph = model->graph;
    read_opset(self, model);
    onnx_check_operators(self, graph);
    if (self->opset < FIRST_OPSET || self->opset > LAST_OPSET)
        onnx_unsupported(self,
                         "its opset is %" PRId64 ", and only %d to %d are supported: "
                         "onnx.version_converter can change it",
                         self->opset, FIRST_OPSET, LAST_OPSET);
    define_initializers(self, graph);

    /* No size is derived before all the free ones exist, since only the first get symbols. */
    dynamic_axes *axes = onnx_allocate(self, 1, sizeof *axes);
    for (size_t i = 0; i < graph->n_input; i++)
        if (!onnx_find(self, graph->input[i]->name))
            declare_input(self, axes, graph->input[i]);
    check_options(self, axes);

    translate_nodes(self, graph);
    for (size_t i = 0; i < graph->n_output; i++)
        declare_output(self, graph->output[i]);
}
