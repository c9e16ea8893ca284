/* Softmax and the norms. */
#include "client/onnx/operators.h"

static void softmax(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *x = onnx_input(self, 0);
    const bool covers_rest = self->opset < 13; /* of the axes */
    const uint32_t axis =
        onnx_axis(self, onnx_int(self, "axis", covers_rest ? 1 : -1), x->shape.rank);
    onnx_value *rows = covers_rest && axis + 1 < x->shape.rank ? onnx_flatten(self, x, axis) : x;
    ck_op op = ck_op_of(CK_OP_SOFTMAX);
    op.with.softmax = (ck_softmax_attributes){covers_rest ? rows->shape.rank - 1 : axis, row->code};
    onnx_give(self, 0, onnx_reshape(self, ONNX_APPLY(self, &op, &rows->shape, rows), &x->shape));
}

static ck_op norm_of(onnx_importer *self, ck_norm_kind kind)
{
    onnx_attribute(self, "stash_type"); /* a norm computes in fp32 at least */
    ck_op op = ck_op_of(CK_OP_NORM);
    op.with.norm.kind = kind;
    op.with.norm.epsilon = onnx_float(self, "epsilon", 1e-5f);
    return op;
}

static void give_statistics(onnx_importer *self, onnx_value *x, uint32_t first_axis)
{
    const uint32_t axes = (1u << x->shape.rank) - (1u << first_axis);
    x = onnx_cast(self, x, CK_F32);
    onnx_value *mean = onnx_reduce(self, x, CK_FOLD_MEAN, axes, true);
    onnx_value *squares = ONNX_FORMULA(self, "x y subtract x y subtract multiply", x, mean);
    onnx_give(self, 1, mean);
    onnx_give(self, 2,
              ONNX_FORMULA(self, "x epsilon=0.00001 add rsqrt",
                           onnx_reduce(self, squares, CK_FOLD_MEAN, axes, true)));
}

static void row_norm(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *x = onnx_input(self, 0);
    ck_op op = norm_of(self, row->code);
    const uint32_t axis = onnx_axis(self, onnx_int(self, "axis", -1), x->shape.rank);
    op.with.norm.axis = axis;
    onnx_give(self, 0,
              ONNX_APPLY(self, &op, &x->shape, x, onnx_input(self, 1), onnx_optional(self, 2)));
    if (row->code == CK_NORM_LAYER && (onnx_wants(self, 1) || onnx_wants(self, 2)))
        give_statistics(self, x, axis);
}

static void group_norm(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *x = onnx_input(self, 0);
    ck_op op = norm_of(self, CK_NORM_GROUP);
    const onnx_size channels = x->shape.dims[onnx_axis(self, 1, x->shape.rank)];
    op.with.norm.groups =
        row->code ? onnx_fixed(self, channels, "the channels") : onnx_int(self, "num_groups", 0);
    onnx_give(self, 0,
              ONNX_APPLY(self, &op, &x->shape, x, onnx_input(self, 1), onnx_input(self, 2)));
}

static void batch_norm(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *x = onnx_input(self, 0);
    const ck_op op = norm_of(self, row->code);
    onnx_attribute(self, "momentum");
    if (onnx_int(self, "training_mode", 0))
        onnx_unsupported(self, "training is not supported");
    onnx_give(self, 0,
              ONNX_APPLY(self, &op, &x->shape, x, onnx_input(self, 1), onnx_input(self, 2), NULL,
                         onnx_input(self, 3), onnx_input(self, 4)));
}

static void unit_length(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = onnx_input(self, 0);
    const uint32_t axis = onnx_axis(self, onnx_int(self, "axis", -1), x->shape.rank);
    const int64_t p = onnx_int(self, "p", 2);
    if (p != 1 && p != 2)
        onnx_invalid(self, "p must be 1 or 2");
    onnx_value *sum = onnx_reduce(self, ONNX_FORMULA(self, p == 1 ? "x abs" : "x x multiply", x),
                                  CK_FOLD_SUM, 1u << axis, true);
    onnx_value *length = p == 1 ? sum : ONNX_FORMULA(self, "x sqrt", sum);
    onnx_give(self, 0, ONNX_FORMULA(self, "y 0 equal 0 x y divide where", x, length));
}

const onnx_operator onnx_norm_operators[] = {
    {"BatchNormalization", batch_norm, CK_NORM_BATCH},
    {"GroupNormalization", group_norm, false},
    {"InstanceNormalization", group_norm, true},
    {"LayerNormalization", row_norm, CK_NORM_LAYER},
    {"LogSoftmax", softmax, true},
    {"LpNormalization", unit_length},
    {"RMSNormalization", row_norm, CK_NORM_RMS},
    {"Softmax", softmax, false},
    {0},
};
