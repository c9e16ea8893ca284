/* From an op over the user's views to the steps that a backend takes. */
#pragma once

#include "daemon/plan/draft.h"

/* Adds the steps for `given`, which it may change. Only a GEMM of rank 2 may have several parts. */
ck_status lower_step(draft *plan, step *given, ck_error *err);
