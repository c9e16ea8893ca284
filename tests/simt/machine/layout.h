/* Which matrix element each register of each lane holds, for the instructions of one wave. */
#pragma once

#include "tests/simt/machine/instructions.h"

typedef enum layout_family { LAYOUT_MMA, LAYOUT_MFMA, LAYOUT_WMMA } layout_family;
typedef enum layout_matrix { LAYOUT_A, LAYOUT_B, LAYOUT_D } layout_matrix;

typedef struct layout {
    const char *name;
    layout_family family;
    unsigned m, n, k, lanes;
    unsigned items[3]; /* of each matrix, in one lane */
    unsigned run;      /* adjacent elements in a lane: of k for mma, and of D's rows for AMD */
} layout;

typedef struct layout_place {
    unsigned row, column;
} layout_place;

extern const layout layouts[SIMT_ATOM_COUNT];

/* A is m by k, B is k by n, and D is m by n. */
layout_place layout_find(const layout *self, layout_matrix matrix, unsigned lane, unsigned item);
