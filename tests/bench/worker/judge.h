/* Asks the oracle about a problem's results. */
#pragma once

#include "tests/bench/worker/side.h"

/* The inputs of one launch, in this process's memory. */
typedef struct inputs {
    const char *a, *b, *a_scale, *b_scale;
} inputs;

/* Sums of squares over the elements judged so far. */
typedef struct deviation {
    double errors, values;
} deviation;

/* Judges the ends of one row of d, and elements between them that `seed` chooses. */
ck_status judge_row(const problem *job, const inputs *from, int64_t row, const void *d_row,
                    uint64_t seed, deviation *sums, ck_error *err);
