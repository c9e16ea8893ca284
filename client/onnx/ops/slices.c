/* Operators that cut, join and pad along axes. */
#include "client/onnx/operators.h"
#include "proto/number.h"

#define PAST_ANY_AXIS INT32_MAX /* as some exporters write "to the end" */

/* An index of a slice, clamped from `least` (0 or -1) to the axis's length plus that.
 *
 * Clamping a size would make it one that no batch can vary. So where models do not rely on it, it
 * is left out, and a run that needed it is refused: a position table's first `length` rows, or an
 * axis's first or last element. */
static onnx_size place(onnx_importer *self, onnx_size index, onnx_size length, int64_t least)
{
    const onnx_size lowest = onnx_number(least), highest = onnx_plus(self, length, lowest);
    if (!index.count && length.count &&
        (index.number >= PAST_ANY_AXIS || index.number <= -PAST_ANY_AXIS))
        return index.number > 0 ? highest : lowest;
    const bool is_near =
        index.count ? !length.count : length.count && index.number >= -1 && index.number <= 1;
    if (!onnx_is(index, 0) && onnx_at_most(self, index, onnx_number(0))) {
        if (!index.count && !length.count)
            return onnx_greatest(self, onnx_plus(self, index, length), lowest);
        const onnx_size back = onnx_minus(self, onnx_number(0), index);
        /* 0 would count from the start instead, so a run in which it is 0 is refused. */
        if (!onnx_below(self, index, onnx_number(0)) && !onnx_same(back, length))
            onnx_builder_size(self, onnx_minus(self, back, onnx_number(1)));
        return onnx_minus(self, length,
                          is_near ? back
                                  : onnx_least(self, back, onnx_minus(self, length, lowest)));
    }
    return is_near ? index : onnx_least(self, index, highest);
}

static void slice(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = onnx_input(self, 0);
    onnx_input(self, 2);
    const onnx_list starts = onnx_integers(self, NULL, 1), ends = onnx_integers(self, NULL, 2);
    const onnx_list axes = onnx_integers(self, NULL, 3), steps = onnx_integers(self, NULL, 4);
    onnx_require_count(self, &ends, "ends", starts.count);
    onnx_require_count(self, &axes, "axes", starts.count);
    onnx_require_count(self, &steps, "steps", starts.count);
    for (size_t i = 0; i < starts.count; i++) {
        const uint32_t axis = onnx_listed_axis(self, &axes, i, x->shape.rank);
        const int64_t step = steps.is_given ? onnx_fixed(self, steps.items[i], "a step") : 1;
        if (step == 0)
            onnx_invalid(self, "a step is 0");
        const onnx_size length = x->shape.dims[axis];
        onnx_size start = place(self, starts.items[i], length, step < 0 ? -1 : 0);
        const onnx_size end = place(self, ends.items[i], length, step < 0 ? -1 : 0);
        if (onnx_is(start, -1) && !onnx_is(length, 0))
            start = onnx_number(0);
        x = onnx_slice(self, x, axis, start, onnx_steps(self, start, end, step), step);
    }
    onnx_give(self, 0, x);
}

static void split(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = onnx_input(self, 0);
    const uint32_t axis = onnx_axis(self, onnx_int(self, "axis", 0), x->shape.rank);
    const size_t count = self->node->n_output;
    const onnx_list lengths = onnx_integers(self, "split", 1);
    onnx_require_count(self, &lengths, "split", count);
    if (onnx_int(self, "num_outputs", (int64_t)count) != (int64_t)count)
        onnx_invalid(self, "num_outputs is not the number of its outputs");
    const onnx_size whole = x->shape.dims[axis];
    onnx_size start = onnx_number(0);
    for (size_t i = 0; i < count; i++) {
        const onnx_size length = lengths.is_given ? lengths.items[i]
                                 : i + 1 == count
                                     ? onnx_minus(self, whole, start)
                                     : onnx_steps(self, onnx_number(0), whole, (int64_t)count);
        onnx_give(self, i, onnx_slice(self, x, axis, start, length, 1));
        start = onnx_plus(self, start, length);
    }
}

static void concat(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    const size_t count = self->node->n_input;
    const uint32_t axis =
        onnx_axis(self, onnx_int(self, "axis", 0), onnx_input(self, 0)->shape.rank);
    onnx_value **parts = onnx_allocate(self, count, sizeof(onnx_value *));
    for (size_t i = 0; i < count; i++)
        parts[i] = onnx_input(self, i);
    onnx_give(self, 0, onnx_concat(self, parts, count, axis));
}

/* What is cropped past the far end of an axis comes out of the padding there. */
static void crop_padding(int64_t *before, int64_t *after, int64_t length)
{
    int64_t *crop = *before < *after ? before : after, *padding = crop == before ? after : before;
    if (*crop<-length && * padding> 0) {
        *padding += *crop + length;
        *crop = -length;
    }
}

static void pad(onnx_importer *self, const onnx_operator *row)
{
    (void)row;
    onnx_value *x = onnx_input(self, 0);
    onnx_input(self, 1);
    const onnx_list amounts = onnx_integers(self, NULL, 1), axes = onnx_integers(self, NULL, 3);
    const size_t count = axes.is_given ? axes.count : x->shape.rank;
    onnx_require_count(self, &amounts, "pads", 2 * count);
    onnx_axes(self, &axes, x->shape.rank);
    ck_op op = ck_op_of(CK_OP_PAD);
    op.with.pad.mode = ONNX_CHOICE(self, "mode", "constant", "reflect", "edge", "wrap");
    op.with.pad.value = onnx_known_real(self, 2, 0);
    onnx_shape shape = x->shape;
    for (size_t i = 0; i < count; i++) {
        const uint32_t axis = onnx_listed_axis(self, &axes, i, shape.rank);
        op.with.pad.before[axis] = onnx_fixed(self, amounts.items[i], "pads");
        op.with.pad.after[axis] = onnx_fixed(self, amounts.items[count + i], "pads");
        if (op.with.pad.mode == CK_PAD_CONSTANT && !shape.dims[axis].count)
            crop_padding(&op.with.pad.before[axis], &op.with.pad.after[axis],
                         shape.dims[axis].number);
        shape.dims[axis] = onnx_plus(self, shape.dims[axis],
                                     onnx_plus(self, amounts.items[i], amounts.items[count + i]));
    }
    onnx_give(self, 0, ONNX_APPLY(self, &op, &shape, x));
}

const onnx_operator onnx_slice_operators[] = {
    {"Concat", concat}, {"Pad", pad}, {"Slice", slice}, {"Split", split}, {0},
};
