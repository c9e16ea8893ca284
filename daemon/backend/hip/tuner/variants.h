/* The few kernels that a runner offers for a step through stage_tuned(), and the class of steps
 * that share one choice among them. */
#pragma once

#include "daemon/backend/hip/stage.h"
#include "daemon/backend/hip/tuner/label.h"

/* Without padding. The sizes are logarithms to base 2, rounded up. */
typedef struct variant_class {
    kernel_spec general;
    int elements, row,
        results; /* of the first operand, along its last axis, and of the first result */
} variant_class;

variant_class variants_classify(const step *work, const kernel_spec *general);
problem_label variants_label(const variant_class *of);
choice_label variants_label_kernel(const kernel_spec *spec);

/* A guess, from the bytes that the step moves. */
double variants_nanoseconds(const step *work, uint32_t processors);
