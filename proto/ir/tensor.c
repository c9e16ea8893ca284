#include "proto/ir/tensor.h"

#include "proto/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

tensor_text tensor_format(uint32_t rank, const int64_t *shape)
{
    tensor_text out = {"["};
    size_t at = 1;
    for (uint32_t axis = 0; axis < rank && axis < CK_MAX_RANK; axis++) {
        char size[21] = "?";
        if (shape[axis] >= 0)
            snprintf(size, sizeof size, "%" PRId64, shape[axis]);
        at += (size_t)snprintf(out.text + at, sizeof out.text - at, "%s%s", axis ? ", " : "", size);
    }
    out.text[at] = ']';
    return out;
}

uint64_t tensor_elements(uint32_t rank, const int64_t *shape)
{
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < rank; axis++)
        if (__builtin_mul_overflow(count, (uint64_t)shape[axis], &count))
            count = UINT64_MAX;
    return count;
}

ck_status tensor_check_kind(ck_type type, size_t rank, const char *name, ck_error *err)
{
    if (!ck_type_bits(type))
        return ck_fail(err, CK_ERR_INVALID, "%s has the unknown type %u", name, (unsigned)type);
    if (rank > CK_MAX_RANK)
        return ck_fail(err, CK_ERR_INVALID, "%s has rank %zu; the limit is %d", name, rank,
                       CK_MAX_RANK);
    return CK_OK;
}

static ck_status check_signs(uint32_t rank, const int64_t *values, const char *name,
                             const char *what, ck_error *err)
{
    for (uint32_t axis = 0; axis < rank; axis++)
        if (values[axis] < 0)
            return ck_fail(err, CK_ERR_INVALID, "%s has the negative %s %" PRId64 " on axis %u",
                           name, what, values[axis], axis);
    return CK_OK;
}

ck_status tensor_check_shape(ck_type type, uint32_t rank, const int64_t *shape, const char *name,
                             ck_error *err)
{
    CK_TRY(tensor_check_kind(type, rank, name, err));
    if (rank && !shape)
        return ck_fail(err, CK_ERR_INVALID, "%s has rank %u, but its shape is NULL", name, rank);
    return check_signs(rank, shape, name, "size", err);
}

static ck_status check_pairs(const ck_tensor *tensor, const char *name, ck_error *err)
{
    uint32_t odd = 0, ones = 0;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        odd += tensor->strides[axis] % 2 != 0;
        ones += tensor->strides[axis] == 1;
    }
    if (odd == 1 && ones == 1)
        return CK_OK;
    return ck_fail(err, CK_ERR_INVALID,
                   "%s is i4 with strides %s: one must be 1, and the others even", name,
                   tensor_format(tensor->rank, tensor->strides).text);
}

ck_status tensor_check_operand(const ck_tensor *tensor, const char *name, ck_error *err)
{
    if (tensor->type != CK_I4 || tensor->rank < 2 || tensor->strides[tensor->rank - 2] == 1)
        return CK_OK;
    return ck_fail(err, CK_ERR_INVALID,
                   "%s is i4 with strides %s: it must be contiguous along k, so store it as [n, k] "
                   "and pass it transposed",
                   name, tensor_format(tensor->rank, tensor->strides).text);
}

/* False if the extent overflows. */
static bool find_extent(const ck_tensor *tensor, int64_t *extent)
{
    *extent = 0;
    if (tensor_elements(tensor->rank, tensor->shape) == 0)
        return true;
    int64_t span = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        int64_t reach;
        if (__builtin_mul_overflow(tensor->shape[axis] - 1, tensor->strides[axis], &reach) ||
            __builtin_add_overflow(span, reach, &span))
            return false;
    }
    *extent = span - span / 2;
    return tensor->type == CK_I4 ||
           !__builtin_mul_overflow(span, (int64_t)ck_type_size(tensor->type), extent);
}

ck_status tensor_check(const ck_tensor *tensor, const char *name, uint64_t buffer_bytes,
                       uint64_t *extent, ck_error *err)
{
    CK_TRY(tensor_check_shape(tensor->type, tensor->rank, tensor->shape, name, err));
    CK_TRY(check_signs(tensor->rank, tensor->strides, name, "stride", err));
    const size_t element = ck_type_size(tensor->type);
    if (tensor->type == CK_I4)
        CK_TRY(check_pairs(tensor, name, err));
    else if (tensor->offset & (element - 1))
        return ck_fail(err, CK_ERR_INVALID,
                       "%s has offset %" PRIu64 ", which is not a multiple of %s's %zu bytes", name,
                       tensor->offset, ck_type_name(tensor->type), element);

    int64_t bytes;
    uint64_t end;
    if (!find_extent(tensor, &bytes) ||
        __builtin_add_overflow(tensor->offset, (uint64_t)bytes, &end))
        return ck_fail(err, CK_ERR_RANGE,
                       "%s overflows 64 bits: shape %s, strides %s, offset %" PRIu64, name,
                       tensor_format(tensor->rank, tensor->shape).text,
                       tensor_format(tensor->rank, tensor->strides).text, tensor->offset);
    if (end > buffer_bytes)
        return ck_fail(err, CK_ERR_RANGE,
                       "%s reaches past its %" PRIu64 "-byte buffer, to byte %" PRIu64
                       ": %s %s, strides %s, offset %" PRIu64,
                       name, buffer_bytes, end, ck_type_name(tensor->type),
                       tensor_format(tensor->rank, tensor->shape).text,
                       tensor_format(tensor->rank, tensor->strides).text, tensor->offset);
    *extent = (uint64_t)bytes;
    return CK_OK;
}

ck_status tensor_check_writable(const ck_tensor *tensor, const char *name, ck_error *err)
{
    if (tensor_elements(tensor->rank, tensor->shape) == 0)
        return CK_OK;
    /* Each axis must step over all that the axes with no longer a stride can reach. */
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        int64_t reach = 0;
        for (uint32_t inner = 0; inner < tensor->rank; inner++)
            if (inner != axis && tensor->strides[inner] <= tensor->strides[axis])
                reach += (tensor->shape[inner] - 1) * tensor->strides[inner];
        if (tensor->shape[axis] > 1 && tensor->strides[axis] <= reach)
            return ck_fail(err, CK_ERR_INVALID,
                           "%s is written, but its elements may overlap: shape %s, strides %s",
                           name, tensor_format(tensor->rank, tensor->shape).text,
                           tensor_format(tensor->rank, tensor->strides).text);
    }
    return CK_OK;
}

ck_status tensor_dense_bytes(ck_type type, uint32_t rank, const int64_t *shape, const char *name,
                             uint64_t *bytes, ck_error *err)
{
    CK_TRY(tensor_check_shape(type, rank, shape, name, err));
    const uint32_t outer = rank ? rank - 1 : 0;
    const int64_t row = rank ? shape[outer] : 1;
    const int64_t row_units = type == CK_I4 ? row - row / 2 : row;
    int64_t units, total;
    if (__builtin_mul_overflow(tensor_elements(outer, shape), row_units, &units) ||
        __builtin_mul_overflow(units, howmany(ck_type_bits(type), 8), &total))
        return ck_fail(err, CK_ERR_RANGE, "%s overflows 64 bits: %s %s", name, ck_type_name(type),
                       tensor_format(rank, shape).text);
    *bytes = (uint64_t)total;
    return CK_OK;
}

ck_tensor ck_tensor_view(ck_buffer buffer, uint64_t offset, ck_type type, uint32_t rank,
                         const int64_t *shape)
{
    ck_tensor view = {.buffer = buffer, .offset = offset, .type = type, .rank = rank};
    if (rank > CK_MAX_RANK)
        return view;
    int64_t stride = 1;
    for (uint32_t axis = rank; axis-- > 0;) {
        view.shape[axis] = shape ? shape[axis] : -1; /* refused when the view is used */
        view.strides[axis] = stride;
        if (view.shape[axis] > 0 && __builtin_mul_overflow(stride, view.shape[axis], &stride))
            stride = INT64_MAX;
        if (type == CK_I4 && stride < INT64_MAX)
            stride += stride % 2; /* each row starts on a byte */
    }
    return view;
}

ck_tensor ck_tensor_transposed(const ck_tensor *tensor)
{
    ck_tensor view = *tensor;
    if (view.rank < 2 || view.rank > CK_MAX_RANK)
        return view;
    const uint32_t last = view.rank - 1;
    view.shape[last] = tensor->shape[last - 1];
    view.shape[last - 1] = tensor->shape[last];
    view.strides[last] = tensor->strides[last - 1];
    view.strides[last - 1] = tensor->strides[last];
    return view;
}
