/* From an op over the user's views to the steps that a backend takes. */
#pragma once

#include "daemon/plan/draft.h"

/* Adds the steps for `given`, which it may change. A product has several parts only as a GEMM of
 * rank 2, whose rows they are. */
ck_status lower_step(draft *plan, step *given, ck_error *err);

/* The same for an op that is done once for each part, whatever its kind. */
ck_status lower_parts(draft *plan, step *given, ck_error *err);
