#include "client/onnx/value.h"

#include "client/onnx/emit.h"
#include "client/onnx/weights.h"
#include "proto/number.h"

#include <inttypes.h>
#include <sys/param.h>

onnx_size onnx_elements(onnx_importer *self, const onnx_shape *shape, uint32_t first, uint32_t end)
{
    onnx_size product = onnx_number(1);
    for (uint32_t axis = first; axis < end; axis++)
        product = onnx_times(self, product, shape->dims[axis]);
    return product;
}

int64_t onnx_few(const onnx_shape *shape)
{
    int64_t count = 1;
    for (const onnx_size *dim = shape->dims; dim < shape->dims + shape->rank; dim++) {
        if (dim->count || dim->number < 0 || dim->number > ONNX_MAX_ITEMS)
            return -1;
        count *= dim->number;
    }
    return count <= ONNX_MAX_ITEMS ? count : -1;
}

void onnx_append(onnx_importer *self, onnx_shape *shape, onnx_size dim)
{
    if (shape->rank == CK_MAX_RANK)
        onnx_unsupported(self, "a tensor has more than %d axes", CK_MAX_RANK);
    if (!dim.count && dim.number < 0)
        onnx_invalid(self, "an axis has the negative length %" PRId64, dim.number);
    shape->dims[shape->rank++] = dim;
}

static onnx_size meet(onnx_importer *self, onnx_size one, onnx_size other)
{
    if (onnx_is(one, 1) || onnx_is(other, 1))
        return onnx_is(one, 1) ? other : one;
    if (!one.count && !other.count && one.number != other.number)
        onnx_invalid(self, "axes of %" PRId64 " and %" PRId64 " do not broadcast", one.number,
                     other.number);
    return !one.count ? one : !other.count ? other : onnx_greatest(self, one, other);
}

onnx_shape onnx_broadcast(onnx_importer *self, const onnx_shape *one, const onnx_shape *other)
{
    onnx_shape both = {0};
    for (uint32_t axis = MAX(one->rank, other->rank); axis > 0; axis--)
        onnx_append(self, &both, meet(self, onnx_from_end(one, axis), onnx_from_end(other, axis)));
    return both;
}

int64_t onnx_broadcast_index(const onnx_shape *part, const onnx_shape *whole, int64_t index)
{
    int64_t found = 0, stride = 1;
    for (uint32_t axis = 1; axis <= part->rank; axis++) {
        const int64_t length = onnx_from_end(part, axis).number;
        found += index % length * stride;
        stride *= length;
        index /= onnx_from_end(whole, axis).number;
    }
    return found;
}

onnx_value *onnx_value_of(onnx_importer *self, ck_type type, const onnx_shape *shape)
{
    onnx_value *value = onnx_allocate(self, 1, sizeof *value);
    value->type = type;
    value->shape = *shape;
    return value;
}

onnx_value *onnx_known(onnx_importer *self, ck_type type, const onnx_shape *shape)
{
    onnx_value *value = onnx_value_of(self, type, shape);
    value->items = onnx_allocate(self, (size_t)onnx_few(shape), sizeof *value->items);
    return value;
}

onnx_value *onnx_scalar(onnx_importer *self, ck_type type, double number)
{
    onnx_value *value = onnx_known(self, type, &(onnx_shape){0});
    if (number_is_float(type))
        value->items->real = number;
    else
        value->items->size.number = number_to_i64(number);
    return value;
}

onnx_value *onnx_integer(onnx_importer *self, onnx_size size)
{
    onnx_value *value = onnx_known(self, CK_I64, &(onnx_shape){0});
    value->items->size = size;
    return value;
}

static ck_value store_items(onnx_importer *self, const onnx_value *value)
{
    void *elements = onnx_allocate(self, ONNX_MAX_ITEMS, ck_type_size(value->type));
    for (int64_t i = 0; i < onnx_few(&value->shape); i++) {
        if (number_is_float(value->type))
            number_store(elements, value->type, (size_t)i, value->items[i].real);
        else
            number_store_integer(elements, value->type, (size_t)i, value->items[i].size.number);
    }
    return onnx_store_weight(self, value, elements);
}

// NOLINTBEGIN(misc-no-recursion): what these build holds no size, so it goes one level deep.

/* No op reads a size, but a sum of that many ones is one. */
static onnx_value *count_out(onnx_importer *self, onnx_size size)
{
    onnx_value *sum = onnx_integer(self, onnx_number(size.number));
    for (const struct onnx_term *term = size.terms; term < size.terms + size.count; term++) {
        const onnx_shape line = {1, {{0, 1, {{1, term->size}}}}};
        onnx_value *each = onnx_expand(self, onnx_integer(self, onnx_number(term->times)), &line);
        sum = onnx_binary(self, CK_FN_ADD, sum, onnx_reduce(self, each, CK_FOLD_SUM, 1, false));
    }
    return sum;
}

static ck_value compute_items(onnx_importer *self, const onnx_value *value)
{
    onnx_value *parts[ONNX_MAX_ITEMS];
    const size_t count = (size_t)onnx_few(&value->shape);
    for (size_t i = 0; i < count; i++) {
        onnx_value *item = onnx_known(self, value->type, &(onnx_shape){0});
        *item->items = value->items[i];
        if (item->items->size.count)
            item = onnx_cast(self, count_out(self, item->items->size), value->type);
        parts[i] = onnx_reshape(self, item, &(onnx_shape){1, {{1}}});
    }
    return onnx_use(self, onnx_reshape(self, onnx_concat(self, parts, count, 0), &value->shape));
}

ck_value onnx_use(onnx_importer *self, onnx_value *value)
{
    if (!value || value->made)
        return value ? value->made : 0;
    if (!value->items)
        return value->made = onnx_store_weight(self, value, value->data);
    bool varies = false;
    for (int64_t i = 0; i < onnx_few(&value->shape); i++)
        varies |= value->items[i].size.count > 0;
    return value->made = varies ? compute_items(self, value) : store_items(self, value);
}

// NOLINTEND(misc-no-recursion)
