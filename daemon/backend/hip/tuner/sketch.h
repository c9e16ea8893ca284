/* A copy of a step's geometry, which outlives its batch and can be pointed at other memory. */
#pragma once

#include "daemon/plan/batch.h"

#define SKETCH_RESULT IR_MAX_OPERANDS /* the first */
#define SKETCH_TENSORS (SKETCH_RESULT + CK_MAX_RESULTS)

typedef struct sketch {
    step step; /* over `op` and `views` */
    ir_op op;
    uint32_t view_count;
    view views[]; /* each operand's parts in turn, then the results' */
} sketch;

/* The caller frees it. NULL if memory ran out. */
sketch *sketch_of(const step *original);

/* The views of an operand, or of SKETCH_RESULT. */
view *sketch_parts(sketch *self, unsigned index, uint32_t *count);

/* The bytes from a view's first element to its last, over all repeats. */
uint64_t sketch_extent(const sketch *self, const view *part);

static inline bool sketch_is_gemm(const sketch *self)
{
    return self->op.kind == IR_GEMM;
}
