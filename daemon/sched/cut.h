/* Cuts a long step into pieces that each give a part of its results. */
#pragma once

#include "daemon/plan/batch.h"

#define CUT_TILE_ROWS 128
#define CUT_TILE_COLUMNS 256

/* A GEMM is cut along its layers, rows and columns. Other ops use the last of these alone. */
enum { CUT_LAYERS, CUT_ROWS, CUT_COLUMNS, CUT_AXES };

typedef struct cut {
    step whole;
    int64_t length[CUT_AXES], piece[CUT_AXES];
    int64_t count;
    int along[STEP_TENSORS]; /* each tensor's axis, unless it is a GEMM */

    view views[STEP_TENSORS][BATCH_MAX_RUNS]; /* of the latest piece */
} cut;

typedef struct cut_goal {
    double piece_ns; /* as estimate_ns() has it */
    uint32_t processors;
    bool keeps_bits; /* a backend may choose another kernel for a piece, so there are none */
} cut_goal;

/* A step that cannot be cut is its own single piece. Only a GEMM may have several parts. */
void cut_plan(cut *self, const step *whole, const cut_goal *goal);

/* It is valid until the next. */
step cut_piece(cut *self, int64_t index);
