/* What a GEMM does with its sums. */
#pragma once

#include "daemon/backend/cpu/matrix.h"

/* Turns the scaled sums for part of a row into elements of the result. */
void epilogue_finish(const step *work, int64_t row, range columns, const double *sums);
