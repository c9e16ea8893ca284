/* Copies between strided arrays in host memory. */
#pragma once

#include <ckclient.h>

typedef struct strided_array {
    char *data;
    int64_t strides[CK_MAX_RANK]; /* in bytes, of either sign */
} strided_array;

/* The arrays need no alignment, and must not overlap. `element_bytes` is 1, 2, 4 or 8. */
void strided_copy(const strided_array *to, const strided_array *from, uint32_t rank,
                  const int64_t *shape, size_t element_bytes);
