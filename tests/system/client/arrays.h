/* Small shared tensors in random layouts. Their values are whole, so results are exact. */
#pragma once

#include "proto/ir/tensor.h"
#include "proto/number.h"
#include "tests/system/client/fixture.h"

#include <assert.h>

typedef struct array {
    ck_tensor tensor; /* absent if its buffer is 0 */
    void *data;
} array;

static unsigned random_state = 1;

static inline uint32_t below(uint32_t limit)
{
    return (uint32_t)rand_r(&random_state) % limit;
}

/* Half are dense. The others have their axes in any order, and gaps between some. */
static inline array array_create(ck_type type, uint32_t rank, const int64_t *shape)
{
    array self = {ck_tensor_view(0, 0, type, rank, shape)};
    const bool dense = below(2);
    uint32_t order[CK_MAX_RANK] = {0};
    for (uint32_t i = 0; i < rank; i++) {
        const uint32_t other = dense || type == CK_I4 ? i : below(i + 1);
        order[i] = order[other];
        order[other] = rank - 1 - (type == CK_I4 && i < 2 ? 1 - i : i);
    }
    int64_t count = 1;
    for (uint32_t i = 0; i < rank; i++) {
        self.tensor.strides[order[i]] = count;
        count = count * (shape[order[i]] ? shape[order[i]] : 1) + (!dense && below(3) == 0);
        count += type == CK_I4 && count % 2;
    }
    EXPECT_OK(ck_buffer_create(client, CK_SHARED, (uint64_t)count * ck_type_bits(type) / 8,
                               &self.tensor.buffer, &last_error));
    self.data = ck_tensor_data(client, &self.tensor);
    for (int64_t i = 0; i < count; i++)
        number_store(self.data, type, (size_t)i, (int)below(7) - 3);
    return self;
}

static inline const ck_tensor *given(const array *self)
{
    return self->tensor.buffer ? &self->tensor : NULL;
}

static inline void array_free(const array *self)
{
    if (given(self))
        EXPECT_OK(ck_buffer_free(client, self->tensor.buffer, &last_error));
}

/* The element at an index of this rank, with broadcasting. */
static inline double array_at(const array *self, uint32_t rank, const int64_t *index)
{
    const ck_tensor *tensor = &self->tensor;
    assert(self->data);
    int64_t offset = 0;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        if (tensor->shape[axis] > 1)
            offset += index[rank - tensor->rank + axis] * tensor->strides[axis];
    return number_load(self->data, tensor->type, (size_t)offset);
}

static inline void unravel(uint64_t position, uint32_t rank, const int64_t *shape, int64_t *index)
{
    for (uint32_t axis = rank; axis-- > 0; position /= (uint64_t)shape[axis])
        index[axis] = (int64_t)(position % (uint64_t)shape[axis]);
}
