/* Moves a strided line of elements to and from a dense array. */
#pragma once

#include "daemon/backend/cpu/ops.h"

/* For loops that are worth compiling for each width. */
#ifdef __x86_64__
#define WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define WIDEST_VECTORS
#endif

typedef struct line {
    void *array;
    ck_type type;
    int64_t first, stride; /* in elements, as an i4 has no address */
} line;

/* From the element at `offset` on, along `axis`. */
static inline line line_of(const view *tensor, int64_t offset, uint32_t axis)
{
    return (line){cpu_pointer(tensor->address), tensor->type, offset, tensor->strides[axis]};
}

void convert_to_doubles(double *to, line from, int64_t count);
void convert_from_doubles(line to, const double *from, int64_t count);

/* These take a line's fields in registers. Copying it whole to the stack, just after it was filled
 * in, waits for every earlier store, and so for the last line's cache misses. */
void convert_widen(float *to, void *array, ck_type type, int64_t first, int64_t stride,
                   int64_t count);
void convert_narrow(void *array, ck_type type, int64_t first, int64_t stride, const float *from,
                    int64_t count);

static inline void convert_to_floats(float *to, line from, int64_t count)
{
    convert_widen(to, from.array, from.type, from.first, from.stride, count);
}

static inline void convert_from_floats(line to, const float *from, int64_t count)
{
    convert_narrow(to.array, to.type, to.first, to.stride, from, count);
}

/* The elements as dense floats: where they lie, if they are that already, or else in `room`. */
static inline const float *convert_floats_of(line from, int64_t count, float *room)
{
    if (from.type == CK_F32 && from.stride == 1)
        return (const float *)from.array + from.first;
    convert_to_floats(room, from, count);
    return room;
}
