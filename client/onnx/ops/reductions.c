/* Reductions, scans and top-k. */
#include "client/onnx/operators.h"

static uint32_t reduced_axes(onnx_importer *self, const onnx_value *x)
{
    const onnx_list axes = onnx_integers(self, "axes", 1);
    const bool empty_means_all = !onnx_int(self, "noop_with_empty_axes", 0);
    return !axes.count && empty_means_all ? (1u << x->shape.rank) - 1
                                          : onnx_axes(self, &axes, x->shape.rank);
}

/* Sums of 16-bit floats, and their terms, could overflow. */
static onnx_value *widened(onnx_importer *self, onnx_value *x)
{
    return x->type == CK_F16 || x->type == CK_BF16 ? onnx_cast(self, x, CK_F32) : x;
}

/* With the row's formulas before and after. */
static void reduce(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *x = onnx_input(self, 0);
    const uint32_t axes = reduced_axes(self, x);
    const ck_type type = x->type;
    x = row->after ? widened(self, x) : x;
    x = row->formula ? ONNX_FORMULA(self, row->formula, x) : x;
    x = onnx_reduce(self, x, row->code, axes, onnx_int(self, "keepdims", 1));
    onnx_give(self, 0, row->after ? onnx_cast(self, ONNX_FORMULA(self, row->after, x), type) : x);
}

static void log_sum_exp(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = widened(self, onnx_input(self, 0));
    const uint32_t axes = reduced_axes(self, x);
    onnx_value *level = ONNX_FORMULA(self, "x is_infinite 0 x where",
                                     onnx_reduce(self, x, CK_FOLD_MAX, axes, true));
    onnx_value *sum = onnx_reduce(self, ONNX_FORMULA(self, "x y subtract exp", x, level),
                                  CK_FOLD_SUM, axes, true);
    onnx_value *result =
        onnx_cast(self, ONNX_FORMULA(self, "x log y add", sum, level), onnx_input(self, 0)->type);
    onnx_give(self, 0, onnx_squeeze(self, result, onnx_int(self, "keepdims", 1) ? 0 : axes));
}

static onnx_value *reversed(onnx_importer *self, onnx_value *x, uint32_t axis)
{
    const onnx_size length = x->shape.dims[axis];
    return onnx_slice(self, x, axis, onnx_minus(self, length, onnx_number(1)), length, -1);
}

static void arg_reduce(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *x = onnx_input(self, 0);
    const uint32_t axis = onnx_axis(self, onnx_int(self, "axis", 0), x->shape.rank);
    const bool from_end = onnx_int(self, "select_last_index", 0);
    onnx_value *index = onnx_reduce(self, from_end ? reversed(self, x, axis) : x, row->code,
                                    1u << axis, onnx_int(self, "keepdims", 1));
    if (from_end)
        index = ONNX_FORMULA(self, "y x subtract 1 subtract", index,
                             onnx_integer(self, x->shape.dims[axis]));
    onnx_give(self, 0, index);
}

static void cumulate(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *x = onnx_input(self, 0);
    onnx_input(self, 1);
    const onnx_list axes = onnx_integers(self, NULL, 1);
    onnx_require_count(self, &axes, "axis", 1);
    const uint32_t axis = onnx_listed_axis(self, &axes, 0, x->shape.rank);
    const bool backward = onnx_int(self, "reverse", 0);
    ck_op op = ck_op_of(CK_OP_SCAN);
    op.type = x->type;
    op.with.scan = (ck_scan_attributes){axis, row->code, onnx_int(self, "exclusive", 0) != 0};
    x = ONNX_APPLY(self, &op, &x->shape, backward ? reversed(self, x, axis) : x);
    onnx_give(self, 0, backward ? reversed(self, x, axis) : x);
}

static void top_k(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = onnx_input(self, 0);
    onnx_input(self, 1);
    const onnx_list k = onnx_integers(self, NULL, 1);
    onnx_require_count(self, &k, "K", 1);
    onnx_attribute(self, "sorted"); /* they always are */
    ck_op op = ck_op_of(CK_OP_TOP_K);
    op.with.top_k.axis = onnx_axis(self, onnx_int(self, "axis", -1), x->shape.rank);
    op.with.top_k.order = (ck_key_order){onnx_int(self, "largest", 1) != 0, true};
    op.with.top_k.k = onnx_builder_size(self, k.items[0]);
    onnx_shape shape = x->shape;
    shape.dims[op.with.top_k.axis] = k.items[0];
    onnx_value *values = ONNX_APPLY(self, &op, &shape, x);
    onnx_give(self, 0, values);
    onnx_give(self, 1, onnx_result(self, values->made + 1, &shape));
}

const onnx_operator onnx_reduction_operators[] = {
    {"ArgMax", arg_reduce, CK_FOLD_ARG_MAX},
    {"ArgMin", arg_reduce, CK_FOLD_ARG_MIN},
    {"CumProd", cumulate, CK_FOLD_PRODUCT},
    {"CumSum", cumulate, CK_FOLD_SUM},
    {"ReduceL1", reduce, CK_FOLD_SUM, "x abs"},
    {"ReduceL2", reduce, CK_FOLD_SUM, "x x multiply", "x sqrt"},
    {"ReduceLogSum", reduce, CK_FOLD_SUM, NULL, "x log"},
    {"ReduceLogSumExp", log_sum_exp},
    {"ReduceMax", reduce, CK_FOLD_MAX},
    {"ReduceMean", reduce, CK_FOLD_MEAN},
    {"ReduceMin", reduce, CK_FOLD_MIN},
    {"ReduceProd", reduce, CK_FOLD_PRODUCT},
    {"ReduceSum", reduce, CK_FOLD_SUM},
    {"ReduceSumSquare", reduce, CK_FOLD_SUM, "x x multiply"},
    {"TopK", top_k},
    {0},
};
