/* Softmax and the norms in one form. A *row* is the elements that are normalised together. Any of
 * them can be done by finding each row's centre and factor, and then a map. */
#pragma once

#include "daemon/backend/loops.h"

typedef enum rows_kind {
    ROWS_SOFTMAX,     /* exp(x - centre) * factor */
    ROWS_LOG_SOFTMAX, /* x - centre - factor */
    ROWS_LAYER,       /* (x - centre) * factor; a group norm too */
    ROWS_RMS,         /* x * factor */
    ROWS_GIVEN        /* a batch norm: the centre and a variance are operands */
} rows_kind;

enum {
    ROWS_X,
    ROWS_RESULT,
    ROWS_RESIDUAL,
    ROWS_SCALE,
    ROWS_BIAS,
    ROWS_SUM,
    ROWS_CENTRE,
    ROWS_FACTOR,
    ROWS_TENSORS
};

typedef struct rows {
    rows_kind kind;
    ck_activation activation;
    double epsilon;
    unsigned covered;           /* bit i: a row runs along x's axis i */
    view tensors[ROWS_TENSORS]; /* all broadcast to x, and absent ones are zeros */
} rows;

void rows_of(rows *self, const step *work, uint32_t part);

/* Loops over the first `tensors`: from row to row, or along a row. */
void rows_loops(const rows *self, bool along, uint32_t tensors, loops *out);

/* The bytes of the centres and factors, and their place once the caller has found one. */
uint64_t rows_statistics_bytes(const rows *self);
void rows_place_statistics(rows *self, uint64_t address);

/* Hands `run` the maps that give the results from the centres and factors. */
ck_status rows_finish(const rows *self,
                      ck_status (*run)(void *context, const step *map, ck_error *err),
                      void *context, ck_error *err);
