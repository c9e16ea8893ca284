/* Resizing images. */
#include "client/onnx/operators.h"
#include "proto/number.h"

#define CUBIC (CK_RESIZE_LINEAR + 1) /* a mode that never reaches the builder */
#define CUBIC_TAPS 4

static ck_op read_resize(onnx_importer *self)
{
    static const ck_resize_rounding roundings[] = {CK_RESIZE_HALF_DOWN, CK_RESIZE_HALF_UP,
                                                   CK_RESIZE_FLOOR, CK_RESIZE_CEIL};
    ck_op op = ck_op_of(CK_OP_RESIZE);
    ck_resize_attributes *with = &op.with.resize;
    with->mode = ONNX_CHOICE(self, "mode", "nearest", "linear", "cubic");
    with->coordinates =
        ONNX_CHOICE(self, "coordinate_transformation_mode", "half_pixel", "asymmetric",
                    "align_corners", "pytorch_half_pixel", "half_pixel_symmetric");
    with->rounding = roundings[ONNX_CHOICE(self, "nearest_mode", "round_prefer_floor",
                                           "round_prefer_ceil", "floor", "ceil")];
    ONNX_CHOICE(self, "keep_aspect_ratio_policy", "stretch");
    if (onnx_int(self, "antialias", 0))
        onnx_unsupported(self, "antialiasing is not supported");
    /* These matter only to some modes. */
    onnx_attribute(self, "cubic_coeff_a");
    onnx_attribute(self, "exclude_outside");
    onnx_attribute(self, "extrapolation_value");
    return op;
}

/* A float is a whole number over a power of two. */
static onnx_size scaled(onnx_importer *self, onnx_size length, double scale)
{
    if (!(scale > 0x1p-16 && scale < 0x1p16))
        onnx_invalid(self, "a scale is %g", scale);
    int64_t over = 1;
    while (number_round(scale * (double)over) != scale * (double)over && over < INT64_C(1) << 40)
        over *= 2;
    const onnx_size times = onnx_number(number_to_i64(scale * (double)over));
    return onnx_over(self, onnx_times(self, length, times), onnx_number(over));
}

static onnx_value *real(onnx_importer *self, onnx_size size)
{
    return onnx_cast(self, onnx_integer(self, size), CK_F64);
}

/* Where each of the `to` elements of the result lies among x's `from`, as a column. */
static onnx_value *places_of(onnx_importer *self, ck_resize_coordinates coordinates, double scale,
                             onnx_size from, onnx_size to)
{
    onnx_value *index = onnx_cast(self, onnx_iota(self, to, 2), CK_F64);
    onnx_value *before = real(self, from), *after = real(self, to);
    if (coordinates == CK_RESIZE_ALIGN_CORNERS)
        return ONNX_FORMULA(self, "x y 1 subtract multiply z 1 subtract 1 max divide", index,
                            before, after);
    onnx_value *ratio =
        scale ? onnx_scalar(self, CK_F64, scale) : onnx_binary(self, CK_FN_DIVIDE, after, before);
    if (coordinates == CK_RESIZE_ASYMMETRIC)
        return onnx_binary(self, CK_FN_DIVIDE, index, ratio);
    onnx_value *places = ONNX_FORMULA(self, "x 0.5 add y divide 0.5 subtract", index, ratio);
    if (coordinates == CK_RESIZE_PYTORCH_HALF_PIXEL)
        return ONNX_FORMULA(self, "1 y less x 0 where", places, after);
    if (coordinates == CK_RESIZE_HALF_PIXEL_SYMMETRIC)
        return onnx_binary(
            self, CK_FN_ADD, places,
            ONNX_FORMULA(self, "x y z divide subtract 2 divide", before, after, ratio));
    return places;
}

/* Keys's kernel, of the distance from each tap. */
static onnx_value *weights_of(onnx_importer *self, onnx_value *places, onnx_value *taps,
                              onnx_value *last)
{
    onnx_value *a = onnx_scalar(self, CK_F64, onnx_float(self, "cubic_coeff_a", -0.75));
    onnx_value *distance = ONNX_FORMULA(self, "x y subtract abs", places, taps);
    onnx_value *near =
        ONNX_FORMULA(self, "y 2 add x multiply 1 subtract x multiply 1 subtract", distance, a);
    onnx_value *far = ONNX_FORMULA(self, "x 2 subtract 2 power y multiply", distance, a);
    onnx_value *weights =
        ONNX_FORMULA(self, "x 1 less y z where x 1 subtract multiply", distance, near, far);
    if (!onnx_int(self, "exclude_outside", 0))
        return weights;
    weights = ONNX_FORMULA(self, "y 0 less z y less or 0 x where", weights, taps, last);
    return onnx_binary(self, CK_FN_DIVIDE, weights,
                       onnx_reduce(self, weights, CK_FOLD_SUM, 2, true));
}

/* A gather and a sum for each axis. Models mostly apply it to a table of positions, which is
 * small, so it has no kernel of its own. */
static onnx_value *cubic(onnx_importer *self, const ck_resize_attributes *with, onnx_value *x,
                         const onnx_shape *shape)
{
    const ck_type type = x->type;
    if (!number_is_float(type))
        onnx_unsupported(self, "the mode \"cubic\" takes floats, not %s", ck_type_name(type));
    onnx_value *steps = onnx_cast(self, onnx_iota(self, onnx_number(CUBIC_TAPS), 1), CK_F64);
    x = type == CK_F64 ? x : onnx_cast(self, x, CK_F32);
    for (uint32_t axis = 2; axis < shape->rank; axis++) {
        const onnx_size from = x->shape.dims[axis], to = shape->dims[axis];
        const double scale = with->scale[axis - 2];
        if (onnx_same(from, to) && (!scale || scale == 1))
            continue; /* weights of 0 would spread an infinity */
        onnx_value *places = places_of(self, with->coordinates, scale, from, to);
        onnx_value *taps = ONNX_FORMULA(self, "x floor y add 1 subtract", places, steps);
        onnx_value *last = real(self, onnx_minus(self, from, onnx_number(1)));
        onnx_value *indices =
            onnx_cast(self, ONNX_FORMULA(self, "x 0 max y min", taps, last), CK_I64);
        onnx_value *weights = onnx_cast(self, weights_of(self, places, taps, last), x->type);
        weights = onnx_unsqueeze(self, weights, ((1u << (shape->rank - 1 - axis)) - 1) << 2);
        x = onnx_binary(self, CK_FN_MULTIPLY, onnx_gather(self, x, indices, axis), weights);
        x = onnx_reduce(self, x, CK_FOLD_SUM, 2u << axis, false);
    }
    return onnx_cast(self, x, type);
}

static void resize(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = onnx_input(self, 0);
    onnx_space(self, x);
    ck_op op = read_resize(self);
    const onnx_list axes = onnx_integers(self, "axes", ONNX_NO_INPUT);
    const onnx_list sizes = onnx_integers(self, NULL, 3);
    const onnx_value *scales = sizes.count ? NULL : onnx_known_input(self, 2);
    const size_t count = axes.is_given ? axes.count : x->shape.rank;
    if ((scales ? (size_t)onnx_few(&scales->shape) : sizes.count) != count)
        onnx_invalid(self, "it needs %zu scales or sizes", count);
    onnx_shape shape = x->shape;
    for (size_t i = 0; i < count; i++) {
        const uint32_t axis = onnx_listed_axis(self, &axes, i, shape.rank);
        const double scale = scales ? scales->items[i].real : 0;
        shape.dims[axis] = scales ? scaled(self, x->shape.dims[axis], scale) : sizes.items[i];
        if (axis >= 2)
            op.with.resize.scale[axis - 2] = scale;
        else if (!onnx_same(shape.dims[axis], x->shape.dims[axis]) || (scales && scale != 1))
            onnx_unsupported(self, "resizing the batch or the channels is not supported");
    }
    if (op.with.resize.mode == CUBIC) {
        onnx_give(self, 0, cubic(self, &op.with.resize, x, &shape));
        return;
    }
    for (uint32_t axis = 2; axis < shape.rank; axis++)
        op.with.resize.size[axis - 2] = onnx_builder_size(self, shape.dims[axis]);
    onnx_give(self, 0, ONNX_APPLY(self, &op, &shape, x));
}

const onnx_operator onnx_resize_operators[] = {
    {"Resize", resize},
    {0},
};
