/* Adding work to the end of a GEMM, a convolution or a norm. */
#pragma once

#include "daemon/plan/rewrite/graph.h"

typedef struct epilogue {
    recipe host;
    ir_shape shape; /* of its result */
} epilogue;

/* False for a node that takes no epilogue. */
bool epilogue_start(const node *host, epilogue *out);

/* Each gives false if the host cannot do it, and then leaves *self of no use. */
bool epilogue_activate(epilogue *self, ck_activation activation);
bool epilogue_combine(graph *g, epilogue *self, ck_combine how, edge *other);

/* The type of the constants that are derived for it. */
static inline ck_type epilogue_type(const epilogue *self)
{
    return self->shape.type == CK_F64 ? CK_F64 : CK_F32;
}

/* Whether an op that reads `other` beside rows of this shape can still be stacked with other runs.
 */
bool epilogue_stacks_with(const edge *other, const ir_shape *rows);
