/* The integers of shape arithmetic: a number, plus multiples of the builder's sizes. Unlike those
 * sizes they may be negative, and they cancel, so that (past + new) - past is new again. */
#pragma once

#include "client/onnx/importer.h"

#define ONNX_TERMS 4

typedef struct onnx_size {
    int64_t number;
    unsigned count;
    struct onnx_term {
        int64_t times, size;
    } terms[ONNX_TERMS];
} onnx_size;

static inline onnx_size onnx_number(int64_t number)
{
    return (onnx_size){number};
}

static inline bool onnx_is(onnx_size size, int64_t number)
{
    return !size.count && size.number == number;
}

/* A size that each run chooses. */
onnx_size onnx_free_size(onnx_importer *self, const char *name, int64_t max);

onnx_size onnx_plus(onnx_importer *self, onnx_size a, onnx_size b);
onnx_size onnx_minus(onnx_importer *self, onnx_size a, onnx_size b);
onnx_size onnx_times(onnx_importer *self, onnx_size a, onnx_size b);

/* Numbers round toward zero. Otherwise a run in which either is negative is refused. */
onnx_size onnx_over(onnx_importer *self, onnx_size a, onnx_size b);
onnx_size onnx_least(onnx_importer *self, onnx_size a, onnx_size b);
onnx_size onnx_greatest(onnx_importer *self, onnx_size a, onnx_size b);

/* How many steps from `start` stay short of `end`. If only a run can tell which of the two comes
 * first, one in which they are the wrong way round is refused. */
onnx_size onnx_steps(onnx_importer *self, onnx_size start, onnx_size end, int64_t step);

/* Each is true only if it holds in every run. */
bool onnx_same(onnx_size a, onnx_size b);
bool onnx_at_most(onnx_importer *self, onnx_size a, onnx_size b);
bool onnx_below(onnx_importer *self, onnx_size a, onnx_size b);

/* As the builder takes it. A run in which it is negative is refused. */
int64_t onnx_builder_size(onnx_importer *self, onnx_size size);
