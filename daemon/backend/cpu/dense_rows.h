/* Softmax and the norms of dense rows of f32, which are finished while they are in the cache. */
#pragma once

#include "daemon/backend/rows.h"

/* Of a row, or 0 if the problem is of another form. It is not empty, and not a batch norm. */
int dense_rows_length(const rows *problem);
void dense_rows_run(const rows *problem, int length);
