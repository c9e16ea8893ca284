/* A batch's steps from its program's layout. */
#pragma once

#include "daemon/plan/draft.h"
#include "daemon/plan/run.h"

/* `planner` tells the arenas apart. */
ck_status assemble_batch(draft *to, const void *planner, run *const *runs, uint32_t count,
                         ck_error *err);

/* What each run's fault word gets if this op of their program fails; NULL if it cannot. */
ck_status assemble_faults(draft *to, const ir_op *op, run *const *runs, uint32_t count,
                          const completion **out, ck_error *err);
