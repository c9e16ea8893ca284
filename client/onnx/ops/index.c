/* Operators that read or write at indices. */
#include "client/onnx/operators.h"

static void gather(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *x = onnx_input(self, 0), *indices = onnx_input(self, 1);
    const uint32_t axis = onnx_axis(self, onnx_int(self, "axis", 0), x->shape.rank);
    ck_op op = ck_op_of(CK_OP_GATHER);
    op.with.gather = (ck_gather_attributes){axis, true};
    onnx_give(self, 0,
              row->code ? ONNX_APPLY(self, &op, &indices->shape, x, indices)
                        : onnx_gather(self, x, indices, axis));
}

/* Adds an axis to row-major indices. Looking an index up counts a negative one from the end, and
 * fails the run for one that is outside. */
static onnx_value *extend(onnx_importer *self, onnx_value *flat, onnx_value *index,
                          onnx_size length)
{
    onnx_value *checked = onnx_gather(self, onnx_iota(self, length, 1), index, 0);
    if (!flat)
        return checked;
    flat = onnx_binary(self, CK_FN_MULTIPLY, flat, onnx_integer(self, length));
    return onnx_binary(self, CK_FN_ADD, flat, checked);
}

/* Where tuples of indices point, among x's first *depth axes. */
static onnx_value *flatten_tuples(onnx_importer *self, const onnx_value *x, onnx_value *indices,
                                  int64_t batch_axes, uint32_t *depth)
{
    const uint32_t last = onnx_axis(self, -1, indices->shape.rank);
    const int64_t width = onnx_fixed(self, indices->shape.dims[last], "a tuple of indices");
    if (batch_axes < 0 || batch_axes > last || width < 1 || width > x->shape.rank - batch_axes)
        onnx_invalid(self, "its indices do not fit a tensor of rank %u", x->shape.rank);
    *depth = (uint32_t)(batch_axes + width);
    onnx_value *flat = NULL;
    for (uint32_t axis = 0; axis < *depth; axis++) {
        onnx_value *index =
            axis < batch_axes
                ? onnx_iota(self, indices->shape.dims[axis], last - axis)
                : onnx_gather(self, indices, onnx_integer(self, onnx_number(axis - batch_axes)),
                              last);
        flat = extend(self, flat, index, x->shape.dims[axis]);
    }
    return flat;
}

static onnx_value *merge_axes(onnx_importer *self, onnx_value *x, uint32_t count)
{
    onnx_shape shape = {1, {onnx_elements(self, &x->shape, 0, count)}};
    for (uint32_t axis = count; axis < x->shape.rank; axis++)
        onnx_append(self, &shape, x->shape.dims[axis]);
    return onnx_reshape(self, x, &shape);
}

static void gather_nd(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = onnx_input(self, 0);
    uint32_t depth;
    onnx_value *flat =
        flatten_tuples(self, x, onnx_input(self, 1), onnx_int(self, "batch_dims", 0), &depth);
    onnx_give(self, 0, onnx_gather(self, merge_axes(self, x, depth), flat, 0));
}

/* No op scatters, so each row of x searches the sorted indices for its own. */
static void scatter(onnx_importer *self, onnx_value *x, uint32_t depth, onnx_value *flat,
                    onnx_value *updates)
{
    ONNX_CHOICE(self, "reduction", "none");
    if (updates->shape.rank != flat->shape.rank + x->shape.rank - depth)
        onnx_invalid(self, "its updates have rank %u, which fits neither the indices nor the data",
                     updates->shape.rank);
    onnx_value *rows = merge_axes(self, x, depth);
    onnx_value *own = onnx_iota(self, rows->shape.dims[0], 1);
    /* Every row is also an update of itself, which sorts before the others. */
    onnx_value *keys =
        onnx_concat(self, (onnx_value *[]){own, merge_axes(self, flat, flat->shape.rank)}, 2, 0);
    onnx_value *choices = onnx_concat(
        self, (onnx_value *[]){rows, merge_axes(self, updates, flat->shape.rank)}, 2, 0);
    ck_op sort = ck_op_of(CK_OP_SORT), search = ck_op_of(CK_OP_SEARCH);
    sort.with.sort.results = CK_SORT_KEYS_AND_INDICES;
    search.with.search.right = true;
    onnx_value *sorted = ONNX_APPLY(self, &sort, &keys->shape, keys);
    onnx_value *order = onnx_result(self, sorted->made + 1, &keys->shape);
    onnx_value *last =
        ONNX_FORMULA(self, "x 1 subtract", ONNX_APPLY(self, &search, &own->shape, sorted, own));
    onnx_value *chosen = onnx_gather(self, choices, onnx_gather(self, order, last, 0), 0);
    onnx_give(self, 0, onnx_reshape(self, chosen, &x->shape));
}

static void scatter_nd(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = onnx_input(self, 0);
    uint32_t depth;
    onnx_value *flat = flatten_tuples(self, x, onnx_input(self, 1), 0, &depth);
    scatter(self, x, depth, flat, onnx_input(self, 2));
}

static void scatter_elements(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = onnx_input(self, 0), *indices = onnx_input(self, 1), *flat = NULL;
    const uint32_t rank = x->shape.rank, along = onnx_axis(self, onnx_int(self, "axis", 0), rank);
    if (indices->shape.rank != rank)
        onnx_invalid(self, "its indices have rank %u, not %u", indices->shape.rank, rank);
    uint32_t axis = 0;
    do {
        onnx_value *index =
            axis == along ? indices : onnx_iota(self, indices->shape.dims[axis], rank - axis);
        flat = extend(self, flat, index, x->shape.dims[axis]);
    } while (++axis < rank);
    scatter(self, x, rank, flat, onnx_input(self, 2));
}

static void one_hot(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *indices = onnx_cast(self, onnx_input(self, 0), CK_I64);
    onnx_value *depth =
        onnx_reshape(self, onnx_cast(self, onnx_input(self, 1), CK_I64), &(onnx_shape){0});
    onnx_known_input(self, 1);
    if (!depth->items)
        onnx_invalid(self, "its depth is not a number");
    const uint32_t rank = indices->shape.rank + 1;
    const uint32_t axis = onnx_axis(self, onnx_int(self, "axis", -1), rank);
    indices = ONNX_FORMULA(self, "x 0 less x y add x where",
                           onnx_unsqueeze(self, indices, 1u << axis), depth);
    onnx_value *is_hot =
        onnx_binary(self, CK_FN_EQUAL, indices, onnx_iota(self, depth->items->size, rank - axis));
    onnx_value *values = onnx_reshape(self, onnx_input(self, 2), &(onnx_shape){1, {{2}}});
    onnx_value *off = onnx_slice(self, values, 0, onnx_number(0), onnx_number(1), 1);
    onnx_value *on = onnx_slice(self, values, 0, onnx_number(1), onnx_number(1), 1);
    onnx_give(self, 0, onnx_where(self, is_hot, on, off));
}

const onnx_operator onnx_index_operators[] = {
    {"Gather", gather, false},
    {"GatherElements", gather, true},
    {"GatherND", gather_nd},
    {"OneHot", one_hot},
    {"ScatterElements", scatter_elements},
    {"ScatterND", scatter_nd},
    {0},
};
