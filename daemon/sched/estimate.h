/* Roughly how long a step takes on a GPU, from its shapes alone. pace.h corrects it. */
#pragma once

#include "daemon/plan/batch.h"
#include "proto/ir/program.h"

/* For a step that is no routine. `processors` is at least 1. */
double estimate_ns(const step *work, uint32_t processors);

/* The shapes of a step's first part, in the form that an op's rules take. */
typedef struct step_shapes {
    ir_shape tensors[STEP_TENSORS];
    const ir_shape *operands[IR_MAX_OPERANDS];
} step_shapes;

void estimate_shapes(const step *work, step_shapes *out);
