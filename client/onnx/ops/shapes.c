/* Operators that give all of a tensor another shape. */
#include "client/onnx/operators.h"

static void identity(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_give(self, 0, onnx_input(self, 0));
}

static void dropout(onnx_importer *self, const onnx_operator *row)
{
    onnx_attribute(self, "seed");
    onnx_attribute(self, "ratio");
    if (onnx_known_real(self, 2, 0) != 0)
        onnx_unsupported(self, "training is not supported");
    identity(self, row);
    if (onnx_wants(self, 1))
        onnx_give(self, 1,
                  onnx_expand(self, onnx_scalar(self, CK_BOOL, 1), &onnx_input(self, 0)->shape));
}

/* Axes that both shapes have cancel first, so that the rest stays as simple as it can. */
static onnx_size rest_of(onnx_importer *self, onnx_shape whole, onnx_shape part)
{
    for (onnx_size *one = whole.dims; one < whole.dims + whole.rank; one++)
        for (onnx_size *other = part.dims; one->count && other < part.dims + part.rank; other++)
            if (onnx_same(*one, *other))
                *one = *other = onnx_number(1);
    const onnx_size all = onnx_elements(self, &whole, 0, whole.rank);
    return onnx_over(self, all, onnx_elements(self, &part, 0, part.rank));
}

static void reshape(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = onnx_input(self, 0);
    const bool zero_copies = !onnx_int(self, "allowzero", 0);
    const onnx_list wanted = onnx_integers(self, NULL, 1);
    onnx_shape shape = {0};
    int open = -1;
    for (uint32_t axis = 0; axis < wanted.count; axis++) {
        onnx_size dim = wanted.items[axis];
        if (onnx_is(dim, -1) && open < 0) {
            open = (int)axis;
            dim = onnx_number(1);
        } else if (onnx_is(dim, 0) && zero_copies) {
            dim = x->shape.dims[onnx_axis(self, axis, x->shape.rank)];
        }
        onnx_append(self, &shape, dim);
    }
    if (open >= 0)
        shape.dims[open] = rest_of(self, x->shape, shape);
    onnx_give(self, 0, onnx_reshape(self, x, &shape));
}

static void flatten(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = onnx_input(self, 0);
    const int64_t axis = onnx_int(self, "axis", 1);
    onnx_give(
        self, 0,
        onnx_flatten(self, x,
                     axis == x->shape.rank ? x->shape.rank : onnx_axis(self, axis, x->shape.rank)));
}

static void squeeze(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = onnx_input(self, 0);
    const onnx_list listed = onnx_integers(self, "axes", 1);
    uint32_t axes = onnx_axes(self, &listed, x->shape.rank);
    for (uint32_t axis = 0; !listed.is_given && axis < x->shape.rank; axis++)
        axes |= (uint32_t)(onnx_fixed(self, x->shape.dims[axis], "the axes to squeeze") == 1)
                << axis;
    onnx_give(self, 0, onnx_squeeze(self, x, axes));
}

static void unsqueeze(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = onnx_input(self, 0);
    const onnx_list listed = onnx_integers(self, "axes", 1);
    const uint32_t axes = onnx_axes(self, &listed, x->shape.rank + (uint32_t)listed.count);
    onnx_give(self, 0, onnx_unsqueeze(self, x, axes));
}

static void transpose(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = onnx_input(self, 0);
    const uint32_t rank = x->shape.rank;
    const onnx_list order = onnx_integers(self, "perm", ONNX_NO_INPUT);
    onnx_require_count(self, &order, "perm", rank);
    onnx_axes(self, &order, rank);
    int64_t axes[CK_MAX_RANK];
    for (uint32_t i = 0; i < rank; i++)
        axes[i] = order.is_given ? onnx_axis(self, order.items[i].number, rank) : rank - 1 - i;
    onnx_give(self, 0, onnx_permute(self, x, axes));
}

static void expand(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    const onnx_shape shape = onnx_shape_input(self, 1);
    onnx_give(self, 0, onnx_expand(self, onnx_input(self, 0), &shape));
}

static void tile(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = onnx_input(self, 0);
    onnx_input(self, 1);
    const onnx_list repeats = onnx_integers(self, NULL, 1);
    onnx_require_count(self, &repeats, "repeats", x->shape.rank);
    for (uint32_t axis = 0; axis < repeats.count; axis++) {
        if (onnx_is(repeats.items[axis], 1))
            continue;
        onnx_shape tiled = x->shape;
        const bool is_one = onnx_is(tiled.dims[axis], 1);
        tiled.dims[axis] = onnx_times(self, tiled.dims[axis], repeats.items[axis]);
        x = is_one ? x : onnx_unsqueeze(self, x, 1u << axis);
        onnx_shape repeated = x->shape;
        repeated.dims[axis] = repeats.items[axis];
        x = onnx_reshape(self, onnx_expand(self, x, &repeated), &tiled);
    }
    onnx_give(self, 0, x);
}

static void move_blocks(onnx_importer *self, const onnx_operator *row)
{
    /* To depth or to space, and by mode. */
    static const int64_t orders[2][2][6] = {{{0, 3, 5, 1, 2, 4}, {0, 1, 3, 5, 2, 4}},
                                            {{0, 3, 4, 1, 5, 2}, {0, 1, 4, 2, 5, 3}}};
    onnx_value *x = onnx_input(self, 0);
    const int mode = ONNX_CHOICE(self, "mode", "DCR", "CRD");
    const onnx_size block = onnx_number(onnx_int(self, "blocksize", 0));
    if (x->shape.rank != 4 || block.number < 1)
        onnx_invalid(self, "it needs an input of rank 4, and a blocksize of at least 1");
    const onnx_size *dims = x->shape.dims, area = onnx_times(self, block, block);
    onnx_shape split = {6, {dims[0], block, block, block, dims[2], dims[3]}}, result = x->shape;
    result.dims[1] = (row->code ? onnx_over : onnx_times)(self, dims[1], area);
    for (uint32_t axis = 2; axis < 4; axis++)
        result.dims[axis] = (row->code ? onnx_times : onnx_over)(self, dims[axis], block);
    if (row->code)
        split.dims[mode ? 1 : 3] = result.dims[1];
    else
        split = (onnx_shape){6, {dims[0], dims[1], result.dims[2], block, result.dims[3], block}};
    x = onnx_permute(self, onnx_reshape(self, x, &split), orders[row->code][mode]);
    onnx_give(self, 0, onnx_reshape(self, x, &result));
}

const onnx_operator onnx_shape_operators[] = {
    {"DepthToSpace", move_blocks, true},
    {"Dropout", dropout},
    {"Expand", expand},
    {"Flatten", flatten},
    {"Identity", identity},
    {"Reshape", reshape},
    {"SpaceToDepth", move_blocks, false},
    {"Squeeze", squeeze},
    {"Tile", tile},
    {"Transpose", transpose},
    {"Unsqueeze", unsqueeze},
    {0},
};
