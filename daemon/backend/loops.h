/* Nested loops over several tensors at once: what both backends make of an elementwise op. */
#pragma once

#include "daemon/plan/batch.h"

#define LOOPS_MAX_TENSORS (1 + IR_MAX_OPERANDS + CK_MAX_RANK)

typedef struct loops_axis {
    int64_t length;
    int64_t strides[LOOPS_MAX_TENSORS]; /* in bytes */
} loops_axis;

typedef struct loops {
    uint32_t rank, tensors;
    uint64_t addresses[LOOPS_MAX_TENSORS];
    loops_axis axes[CK_MAX_RANK]; /* the last of the shape first */
} loops;

/* Over a shape, with no tensors yet. */
void loops_begin(loops *self, uint32_t rank, const int64_t *shape);

/* Adds a tensor that broadcasts to the shape. Longer axes are read from their start. */
void loops_add(loops *self, const view *tensor);

/* Adds a counter: a tensor whose address is `first` plus the index along self->axes[axis]. */
void loops_add_counter(loops *self, uint32_t axis, int64_t first);

/* Orders the axes by the first tensor's strides, and merges them where every tensor allows. One
 * axis always remains. */
void loops_simplify(loops *self);

/* Makes an axis visit the first of each `count` elements. */
void loops_step_by(loops *self, uint32_t axis, int64_t count);

int64_t loops_elements(const loops *self);

/* Every tensor's address at the element of this number. */
void loops_locate(const loops *self, int64_t element, uint64_t *addresses);

/* Whether the tensor's elements follow one another along the first axis. */
static inline bool loops_is_dense(const loops *self, uint32_t tensor, size_t element_bytes)
{
    return self->axes[0].length == 1 || self->axes[0].strides[tensor] == (int64_t)element_bytes;
}

/* The tensor's address and its strides from `first_axis` on, joined by or, to test alignment. */
uint64_t loops_offset_bits(const loops *self, uint32_t tensor, uint32_t first_axis);

/* In each of these, tensor 0 is the result of the step's `part`, which is not empty. */

/* `tensors` gets the tensor that each operand node reads, and the counter of each index node. */
void loops_of_map(loops *self, const step *work, uint32_t part, uint8_t tensors[CK_MAP_NODES]);

/* An axis of x along which the loops do not move. */
typedef struct loops_source {
    int64_t length, stride; /* in bytes */
} loops_source;

enum { LOOPS_RESULT, LOOPS_X, LOOPS_INDICES, LOOPS_FIRST_PADDED = LOOPS_INDICES };

loops_source loops_of_gather(loops *self, const step *work, uint32_t part);

/* Each padded axis has a source, and a counter that is the index into it. */
void loops_of_pad(loops *self, const step *work, uint32_t part, loops_source padded[CK_MAX_RANK]);
