/* Lists the problems that a batch meets, so that a client can have them tuned. */
#pragma once

#include "daemon/backend/hip/choice.h"
#include "daemon/plan/batch.h"

/* Appends the step, unless the list has one of that problem already, or memory has run out. */
void tunable_note(tunable **list, const step *gemm, const gemm_problem *problem);
