/* Operators whose results follow from attributes and shapes, and the choice of a branch. */
#include "client/onnx/graph.h"
#include "client/onnx/operators.h"
#include "client/onnx/tensor.h"
#include "proto/number.h"

static onnx_value *attribute_value(onnx_importer *self)
{
    const Onnx__AttributeProto *found = onnx_attribute(self, "value");
    if (found && found->t)
        return onnx_tensor(self, found->t);
    if ((found = onnx_attribute(self, "value_float")))
        return onnx_scalar(self, CK_F32, found->f);
    if ((found = onnx_attribute(self, "value_int")))
        return onnx_integer(self, onnx_number(found->i));
    if ((found = onnx_attribute(self, "value_floats")))
        return onnx_constant(self, CK_F32, &(onnx_shape){1, {{(int64_t)found->n_floats}}},
                             found->floats);
    if ((found = onnx_attribute(self, "value_ints")))
        return onnx_constant(self, CK_I64, &(onnx_shape){1, {{(int64_t)found->n_ints}}},
                             found->ints);
    return NULL;
}

static void constant(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *value = attribute_value(self);
    if (!value)
        onnx_unsupported(self, "its value must be dense, and of numbers");
    onnx_give(self, 0, value);
}

static void constant_of_shape(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *fill = attribute_value(self);
    fill = fill ? onnx_reshape(self, fill, &(onnx_shape){0}) : onnx_scalar(self, CK_F32, 0);
    const onnx_shape shape = onnx_shape_input(self, 0);
    onnx_give(self, 0, onnx_expand(self, fill, &shape));
}

static int64_t clamped_axis(int64_t axis, int64_t rank)
{
    return axis < -rank ? 0 : axis < 0 ? axis + rank : axis > rank ? rank : axis;
}

static void shape_of(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    const onnx_shape *shape = &onnx_input(self, 0)->shape;
    const int64_t start = clamped_axis(onnx_int(self, "start", 0), shape->rank);
    const int64_t end = clamped_axis(onnx_int(self, "end", shape->rank), shape->rank);
    onnx_value *known =
        onnx_known(self, CK_I64, &(onnx_shape){1, {{end > start ? end - start : 0}}});
    for (int64_t axis = start; axis < end; axis++)
        known->items[axis - start].size = shape->dims[axis];
    onnx_give(self, 0, known);
}

static void size_of(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    const onnx_shape *shape = &onnx_input(self, 0)->shape;
    onnx_give(self, 0, onnx_integer(self, onnx_elements(self, shape, 0, shape->rank)));
}

static bool is_real(const onnx_value *value)
{
    return number_is_float(value->type) && !value->items->size.count;
}

static onnx_size whole_of(const onnx_value *value)
{
    return is_real(value) ? onnx_number(number_to_i64(value->items->real)) : value->items->size;
}

static onnx_size range_length(onnx_importer *self, onnx_value *const *bounds)
{
    const double delta = onnx_known_real(self, 2, 1);
    if (delta == 0)
        onnx_invalid(self, "its delta is 0");
    bool has_fraction = false;
    for (size_t i = 0; i < 3; i++)
        has_fraction |=
            is_real(bounds[i]) && bounds[i]->items->real != (double)whole_of(bounds[i]).number;
    if (!has_fraction)
        return onnx_steps(self, whole_of(bounds[0]), whole_of(bounds[1]), number_to_i64(delta));
    const double steps = (onnx_known_real(self, 1, 0) - onnx_known_real(self, 0, 0)) / delta;
    const double nearest = number_round(steps);
    return onnx_number(steps > 0 ? number_to_i64(nearest + (nearest < steps)) : 0);
}

static void range(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_attribute(self, "stash_type"); /* a map computes in fp32 at least */
    onnx_value *bounds[3];
    for (size_t i = 0; i < 3; i++) {
        bounds[i] = onnx_reshape(self, onnx_input(self, i), &(onnx_shape){0});
        onnx_known_input(self, i);
    }
    const onnx_size length = range_length(self, bounds), start = whole_of(bounds[0]);
    const ck_type type = bounds[0]->type;
    onnx_value *result;
    if (number_is_float(type)) {
        result = ONNX_FORMULA(self, "x y z multiply add", bounds[0], bounds[2],
                              onnx_iota(self, length, 1));
    } else if (onnx_is(bounds[2]->items->size, 1) && onnx_at_most(self, onnx_number(0), start) &&
               (start.count || !start.number)) {
        /* Positions after a cache: as a view, they need no size as a tensor. */
        result = onnx_iota(self, onnx_plus(self, start, length), 1);
        result = onnx_slice(self, result, 0, start, length, 1);
    } else {
        result = onnx_binary(self, CK_FN_MULTIPLY, onnx_iota(self, length, 1), bounds[2]);
        result = onnx_binary(self, CK_FN_ADD, result, bounds[0]);
    }
    onnx_give(self, 0, onnx_cast(self, result, type));
}

/* Compares each element's column with its row plus k. */
static onnx_value *by_diagonal(onnx_importer *self, const onnx_value *x, onnx_value *k,
                               ck_function compare, bool is_upper)
{
    const uint32_t rows = onnx_axis(self, -2, x->shape.rank);
    onnx_value *column = onnx_iota(self, x->shape.dims[rows + 1], 1);
    onnx_value *diagonal = onnx_iota(self, x->shape.dims[rows], 2);
    if (k)
        diagonal = onnx_binary(self, CK_FN_ADD, diagonal, k);
    return onnx_binary(self, compare, is_upper ? diagonal : column, is_upper ? column : diagonal);
}

static void triangle(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *x = onnx_input(self, 0);
    onnx_value *kept =
        by_diagonal(self, x, onnx_optional(self, 1), row->code, onnx_int(self, "upper", 1));
    onnx_give(self, 0, onnx_where(self, kept, x, onnx_scalar(self, x->type, 0)));
}

static void eye_like(onnx_importer *self, const onnx_operator *row)
{
    const onnx_value *x = onnx_input(self, 0);
    if (x->shape.rank != 2)
        onnx_invalid(self, "its input has %u axes, not 2", x->shape.rank);
    const int64_t type = onnx_int(self, "dtype", 0);
    onnx_value *k = onnx_integer(self, onnx_number(onnx_int(self, "k", 0)));
    onnx_give(self, 0,
              onnx_cast(self, by_diagonal(self, x, k, row->code, false),
                        type ? onnx_type(self, type) : x->type));
}

static void choose_branch(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    const Onnx__AttributeProto *branches[] = {onnx_attribute(self, "else_branch"),
                                              onnx_attribute(self, "then_branch")};
    onnx_input(self, 0);
    const Onnx__AttributeProto *taken = branches[onnx_known_real(self, 0, 0) != 0];
    if (!taken || !taken->g)
        onnx_invalid(self, "it lacks a branch");
    onnx_translate_graph(self, taken->g);
    for (size_t i = 0; i < taken->g->n_output; i++)
        onnx_give(self, i, onnx_find(self, taken->g->output[i]->name));
}

const onnx_operator onnx_constant_operators[] = {
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape},
    {"EyeLike", eye_like, CK_FN_EQUAL},
    {"If", choose_branch},
    {"Range", range},
    {"Shape", shape_of},
    {"Size", size_of},
    {"Trilu", triangle, CK_FN_LESS_EQUAL},
    {0},
};
