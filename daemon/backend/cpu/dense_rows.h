/* Softmax and the norms of dense rows of f32, which are finished while they are in the cache. */
#pragma once

#include "daemon/backend/rows.h"

/* For a problem that is not empty, and not a batch norm. */
bool dense_rows_suit(const rows *problem);
void dense_rows_run(const rows *problem);
