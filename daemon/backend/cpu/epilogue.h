/* What a GEMM does with its sums. */
#pragma once

#include "daemon/backend/cpu/matrix.h"

/* Scales a tile of dense sums by `outer`, adds the terms, and stores the result. */
void epilogue_finish(const step *work, const scale outer[2], range rows, range columns,
                     const void *sums, ck_type sum_type);
