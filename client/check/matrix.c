#include "client/check/check.h"

/* Of the axis that lies `back` from the last. */
static int64_t stride_of(const ck_tensor *tensor, uint32_t back)
{
    const uint32_t axis = tensor->rank - 1 - back;
    return back < tensor->rank && tensor->shape[axis] != 1 ? tensor->strides[axis] : 0;
}

check_matrix check_matrix_of(const ck_tensor *tensor, const void *data)
{
    if (!tensor)
        return (check_matrix){0};
    return (check_matrix){data, tensor->type, stride_of(tensor, 1), stride_of(tensor, 0),
                          stride_of(tensor, 2)};
}

static int64_t block_length(const ck_tensor *scale, uint32_t back, int64_t length, int64_t stated)
{
    const int64_t blocks = back < scale->rank ? scale->shape[scale->rank - 1 - back] : 1;
    return stated ? stated : blocks && length ? length / blocks : 1;
}

check_scale check_scale_of(const ck_tensor *scale, const void *data, int64_t rows, int64_t columns,
                           const int64_t block[2])
{
    if (!scale)
        return (check_scale){0};
    return (check_scale){check_matrix_of(scale, data),
                         block_length(scale, 1, rows, block ? block[0] : 0),
                         block_length(scale, 0, columns, block ? block[1] : 0)};
}
