#include "client/onnx/ramp.h"

#define MAX_SCANNED (1 << 16) /* elements of a constant */
#define MAX_STEP (1 << 20)    /* so that sums and products stay far from overflowing */

static bool is_small(onnx_size size)
{
    for (unsigned i = 0; i < size.count; i++)
        if (size.terms[i].times < -MAX_STEP || size.terms[i].times > MAX_STEP)
            return false;
    return size.number >= -MAX_STEP && size.number <= MAX_STEP && size.count <= 2;
}

static onnx_value *note(onnx_importer *self, onnx_value *value, onnx_ramp ramp)
{
    bool is_kept = value->type == CK_I64 && is_small(ramp.first);
    for (uint32_t axis = 0; axis < value->shape.rank; axis++) {
        if (onnx_is(value->shape.dims[axis], 1))
            ramp.steps[axis] = onnx_number(0);
        is_kept &= is_small(ramp.steps[axis]);
    }
    if (is_kept)
        value->ramp = memcpy(onnx_allocate(self, 1, sizeof ramp), &ramp, sizeof ramp);
    return value;
}

static onnx_size element(const onnx_value *known, int64_t index)
{
    if (known->items)
        return known->items[index].size;
    onnx_size size = {0};
    memcpy(&size.number, known->data + (size_t)index * sizeof size.number, sizeof size.number);
    return size;
}

static void scan(onnx_importer *self, onnx_value *known)
{
    const onnx_shape *shape = &known->shape;
    const int64_t count = onnx_elements(self, shape, 0, shape->rank).number;
    if (count < 1 || count > MAX_SCANNED)
        return;
    for (int64_t i = 0; i < count; i++)
        if (!is_small(element(known, i)) || (count > 1 && element(known, i).count))
            return;
    onnx_ramp ramp = {element(known, 0)};
    int64_t inner = 1;
    for (uint32_t axis = shape->rank; axis-- > 0;) {
        const int64_t outer = inner * shape->dims[axis].number;
        if (outer > inner)
            ramp.steps[axis].number = element(known, inner).number - ramp.first.number;
        for (int64_t i = inner; i < outer; i++)
            if (element(known, i).number !=
                element(known, i - inner).number + ramp.steps[axis].number)
                return;
        inner = outer;
    }
    note(self, known, ramp);
}

static const onnx_ramp *ramp_of(onnx_importer *self, onnx_value *value)
{
    if (!value->is_scanned && value->type == CK_I64 && (value->items || value->data))
        scan(self, value);
    value->is_scanned = true;
    return value->ramp;
}

/* The steps of a value that is broadcast to this rank. */
static onnx_ramp widened(const onnx_value *value, uint32_t rank)
{
    onnx_ramp ramp = {value->ramp->first};
    memcpy(ramp.steps + rank - value->shape.rank, value->ramp->steps,
           value->shape.rank * sizeof *ramp.steps);
    return ramp;
}

/* A dynamic axis that broadcasts against another may be 1 in some runs, and not in others. */
static bool broadcasts_evenly(onnx_importer *self, onnx_value *x, const onnx_shape *to)
{
    for (uint32_t axis = 1; axis <= x->shape.rank; axis++)
        if (!onnx_is(onnx_from_end(&x->shape, axis), 1) &&
            !onnx_same(onnx_from_end(&x->shape, axis), onnx_from_end(to, axis)))
            return false;
    return ramp_of(self, x);
}

onnx_value *onnx_ramp_iota(onnx_importer *self, onnx_value *result)
{
    return note(self, result, (onnx_ramp){.steps = {{1}}});
}

onnx_value *onnx_ramp_reshape(onnx_importer *self, onnx_value *result, onnx_value *x)
{
    if (!ramp_of(self, x))
        return result;
    onnx_ramp ramp = {x->ramp->first};
    uint32_t from = 0;
    for (uint32_t axis = 0; axis < result->shape.rank; axis++) {
        if (onnx_is(result->shape.dims[axis], 1))
            continue;
        while (from < x->shape.rank && onnx_is(x->shape.dims[from], 1))
            from++;
        if (from == x->shape.rank || !onnx_same(x->shape.dims[from], result->shape.dims[axis]))
            return result;
        ramp.steps[axis] = x->ramp->steps[from++];
    }
    return note(self, result, ramp);
}

onnx_value *onnx_ramp_expand(onnx_importer *self, onnx_value *result, onnx_value *x)
{
    return broadcasts_evenly(self, x, &result->shape)
               ? note(self, result, widened(x, result->shape.rank))
               : result;
}

onnx_value *onnx_ramp_slice(onnx_importer *self, onnx_value *result, onnx_value *x, uint32_t axis,
                            onnx_size start, int64_t step)
{
    if (!ramp_of(self, x) || step != 1 || !is_small(start) || x->ramp->steps[axis].count)
        return result;
    onnx_ramp ramp = *x->ramp;
    ramp.first = onnx_plus(self, ramp.first, onnx_times(self, start, ramp.steps[axis]));
    return note(self, result, ramp);
}

static bool is_level(const onnx_value *value)
{
    for (uint32_t axis = 0; axis < value->shape.rank; axis++)
        if (!onnx_is(value->ramp->steps[axis], 0))
            return false;
    return true;
}

onnx_value *onnx_ramp_function(onnx_importer *self, onnx_value *result, ck_function function,
                               onnx_value *const *operands)
{
    const uint32_t rank = result->shape.rank;
    if (function < CK_FN_ADD || function > CK_FN_MULTIPLY ||
        !broadcasts_evenly(self, operands[0], &result->shape) ||
        !broadcasts_evenly(self, operands[1], &result->shape))
        return result;
    const bool multiplies = function == CK_FN_MULTIPLY, swaps = multiplies && is_level(operands[0]);
    if (multiplies && !is_level(operands[!swaps]))
        return result;
    onnx_size (*const combine)(onnx_importer *, onnx_size, onnx_size) = multiplies ? onnx_times
                                                                        : function == CK_FN_ADD
                                                                            ? onnx_plus
                                                                            : onnx_minus;
    onnx_ramp ramp = widened(operands[swaps], rank);
    const onnx_ramp other = widened(operands[!swaps], rank);
    ramp.first = combine(self, ramp.first, other.first);
    for (uint32_t axis = 0; axis < rank; axis++)
        ramp.steps[axis] =
            combine(self, ramp.steps[axis], multiplies ? other.first : other.steps[axis]);
    return note(self, result, ramp);
}

bool onnx_ramp_at_most(onnx_importer *self, onnx_value *a, onnx_value *b)
{
    if (!ramp_of(self, a) || !ramp_of(self, b) || !is_level(a))
        return false;
    for (uint32_t axis = 0; axis < b->shape.rank; axis++)
        if (!onnx_at_most(self, onnx_number(0), b->ramp->steps[axis]))
            return false;
    return onnx_at_most(self, a->ramp->first, b->ramp->first);
}

bool onnx_ramp_counts(onnx_importer *self, onnx_value *indices, onnx_size *first,
                      onnx_shape *distinct)
{
    if (!ramp_of(self, indices))
        return false;
    *first = indices->ramp->first;
    *distinct = indices->shape;
    onnx_size inner = onnx_number(1);
    for (uint32_t axis = distinct->rank; axis-- > 0;) {
        if (onnx_is(indices->ramp->steps[axis], 0))
            distinct->dims[axis] = onnx_number(1);
        else if (!onnx_same(indices->ramp->steps[axis], inner))
            return false;
        inner = onnx_times(self, inner, distinct->dims[axis]);
    }
    return onnx_at_most(self, onnx_number(0), *first);
}
