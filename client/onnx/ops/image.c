/* Convolution and pooling. */
#include "client/onnx/operators.h"

#include <sys/param.h>

#define MAX_ATTRIBUTE INT32_MAX /* so that sums and products of two fit 64 bits */

typedef enum auto_pad { PAD_AS_GIVEN, PAD_VALID, PAD_SAME_UPPER, PAD_SAME_LOWER } auto_pad;

/* What the operators that slide a window have in common. */
typedef struct window {
    uint32_t axes;
    auto_pad padding;
    int64_t size[CK_MAX_SPACE], stride[CK_MAX_SPACE], dilation[CK_MAX_SPACE];
    int64_t pads[2 * CK_MAX_SPACE]; /* those before each axis, then those after */
} window;

/* Leaves `out` alone if the attribute is absent. */
static bool read_numbers(onnx_importer *self, const char *name, uint32_t count, int64_t least,
                         int64_t *out)
{
    const onnx_list list = onnx_integers(self, name, ONNX_NO_INPUT);
    onnx_require_count(self, &list, name, count);
    for (size_t i = 0; i < list.count; i++) {
        out[i] = list.items[i].number;
        if (out[i] < least || out[i] > MAX_ATTRIBUTE)
            onnx_invalid(self, "%s has an item that is out of range", name);
    }
    return list.is_given;
}

/* `w` is NULL for a pool. */
static window read_window(onnx_importer *self, const onnx_value *x, const onnx_value *w)
{
    window read = {onnx_space(self, x),
                   ONNX_CHOICE(self, "auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"),
                   .stride = {1, 1, 1}, .dilation = {1, 1, 1}};
    if (!read_numbers(self, "kernel_shape", read.axes, 1, read.size) && !w)
        onnx_invalid(self, "it has no kernel_shape");
    for (uint32_t i = 0; w && i < read.axes; i++)
        read.size[i] = MIN(onnx_fixed(self, w->shape.dims[2 + i], "a filter"), MAX_ATTRIBUTE);
    read_numbers(self, "strides", read.axes, 1, read.stride);
    read_numbers(self, "dilations", read.axes, 1, read.dilation);
    read_numbers(self, "pads", 2 * read.axes, 0, read.pads);
    return read;
}

static int64_t reach_of(const window *self, uint32_t i)
{
    return (self->size[i] - 1) * self->dilation[i] + 1;
}

static void share_padding(window *self, uint32_t i, int64_t total)
{
    self->pads[i] = self->padding == PAD_SAME_UPPER ? total / 2 : total - total / 2;
    self->pads[self->axes + i] = total - self->pads[i];
}

/* Settles automatic padding, and gives the result's shape. */
static onnx_shape slide(onnx_importer *self, window *over, onnx_shape shape, bool rounds_up)
{
    for (uint32_t i = 0; i < over->axes; i++) {
        onnx_size *length = &shape.dims[2 + i];
        const int64_t stride = over->stride[i], reach = reach_of(over, i);
        if (over->padding >= PAD_SAME_UPPER) {
            const int64_t rest =
                stride == 1 ? 0 : onnx_fixed(self, *length, "SAME padding") % stride;
            share_padding(over, i, MAX(reach - (rest ? rest : stride), 0));
        }
        const int64_t before = over->pads[i], after = over->pads[over->axes + i];
        /* A partial window counts, unless it starts past the input. */
        const int64_t beyond = rounds_up ? MIN(after - reach + stride, 0) : after - reach + 1;
        *length = onnx_steps(self, onnx_number(-before),
                             onnx_plus(self, *length, onnx_number(beyond)), stride);
    }
    return shape;
}

static onnx_shape spread(onnx_importer *self, window *over, onnx_shape shape, int64_t *extra)
{
    int64_t wanted[CK_MAX_SPACE];
    const bool is_wanted = read_numbers(self, "output_shape", over->axes, 0, wanted);
    read_numbers(self, "output_padding", over->axes, 0, extra);
    for (uint32_t i = 0; i < over->axes; i++) {
        const int64_t overhang = reach_of(over, i) - over->stride[i] + extra[i];
        onnx_size full =
            onnx_plus(self, onnx_times(self, shape.dims[2 + i], onnx_number(over->stride[i])),
                      onnx_number(overhang));
        if (is_wanted || over->padding >= PAD_SAME_UPPER) {
            const int64_t total =
                is_wanted ? onnx_fixed(self, onnx_minus(self, full, onnx_number(wanted[i])),
                                       "output_shape")
                          : overhang;
            share_padding(over, i, MAX(total, 0));
            extra[i] -= MIN(total, 0);
            full = onnx_minus(self, full, onnx_number(MIN(total, 0)));
        }
        shape.dims[2 + i] =
            onnx_minus(self, full, onnx_number(over->pads[i] + over->pads[over->axes + i]));
    }
    return shape;
}

#define COPY_WINDOW(to, from)                                                                      \
    for (uint32_t i = 0; i < (from).axes; i++) {                                                   \
        (to).stride[i] = (from).stride[i];                                                         \
        (to).dilation[i] = (from).dilation[i];                                                     \
        (to).pad_before[i] = (from).pads[i];                                                       \
        (to).pad_after[i] = (from).pads[(from).axes + i];                                          \
    }

static void conv(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *factors[] = {onnx_input(self, 0), onnx_input(self, 1)};
    onnx_unify(self, factors, 2);
    onnx_value *x = factors[0], *w = factors[1];
    window over = read_window(self, x, w);
    ck_op op = ck_op_of(CK_OP_CONV);
    ck_conv_attributes *with = &op.with.conv;
    with->groups = onnx_int(self, "group", 1);
    with->transposed = row->code;
    onnx_shape shape = with->transposed ? spread(self, &over, x->shape, with->output_padding)
                                        : slide(self, &over, x->shape, false);
    shape.dims[1] = with->transposed ? onnx_times(self, w->shape.dims[1], onnx_number(with->groups))
                                     : w->shape.dims[0];
    COPY_WINDOW(*with, over)
    onnx_give(self, 0, ONNX_APPLY(self, &op, &shape, x, w, onnx_optional(self, 2)));
}

static void pool(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *x = onnx_input(self, 0);
    window over = read_window(self, x, NULL);
    onnx_attribute(self, "storage_order"); /* only for the indices, which are refused */
    ck_op op = ck_op_of(CK_OP_POOL);
    ck_pool_attributes *with = &op.with.pool;
    with->kind = row->code;
    with->rounds_up = onnx_int(self, "ceil_mode", 0) && over.padding == PAD_AS_GIVEN;
    with->counts_padding = onnx_int(self, "count_include_pad", 0) != 0;
    /* ONNX's tests count a partial window's overhang as padding only if it is dilated. */
    for (uint32_t i = 0; with->rounds_up && with->counts_padding && i < over.axes; i++)
        if (over.dilation[i] > 1)
            onnx_unsupported(
                self, "dilations with both ceil_mode and count_include_pad are not supported");
    const onnx_shape shape = slide(self, &over, x->shape, with->rounds_up);
    memcpy(with->window, over.size, sizeof with->window);
    COPY_WINDOW(*with, over)
    onnx_give(self, 0, ONNX_APPLY(self, &op, &shape, x));
}

static void global_pool(onnx_importer *self, const onnx_operator *row)
{
    onnx_value *x = onnx_input(self, 0);
    ck_op op = ck_op_of(CK_OP_POOL);
    op.with.pool.kind = row->code;
    onnx_shape shape = x->shape;
    for (uint32_t i = 0; i < onnx_space(self, x); i++)
        shape.dims[2 + i] = onnx_number(1);
    onnx_give(self, 0, ONNX_APPLY(self, &op, &shape, x));
}

const onnx_operator onnx_image_operators[] = {
    {"AveragePool", pool, CK_POOL_AVERAGE},
    {"Conv", conv, false},
    {"ConvTranspose", conv, true},
    {"GlobalAveragePool", global_pool, CK_POOL_AVERAGE},
    {"GlobalMaxPool", global_pool, CK_POOL_MAX},
    {"MaxPool", pool, CK_POOL_MAX},
    {0},
};
