/* A transposed convolution with strides meets zeros under most of its taps. The places of the
 * result that leave the same remainders modulo the strides, a *phase*, all use the same few taps.
 * So each phase is a transposed convolution without strides, and without the zeros. */
#pragma once

#include "daemon/plan/batch.h"

typedef struct phase {
    step step; /* over the rest */
    ir_op op;
    view w, residual, result;
} phase;

/* Of a convolution with one part. It is 1 unless every phase has a place and a tap, and spares more
 * than `cost` multiply-adds. */
int64_t phases_count(const step *work, double cost);

/* One of the `count` phases, made in `out`. A lone phase is the work itself. */
const step *phases_step(const step *work, int64_t count, int64_t number, phase *out);
