/* One GPU's tuner: a thread that takes jobs in turn, those that clients ask for first. */
#pragma once

#include "daemon/backend/hip/device.h"

extern const tuning_ops tuner_ops;

/* The choice for a step's problem, for the thread that launches. It never waits for tuning, and it
 * counts `uses` of the step towards making the problem hot. The result is valid until the next
 * call. */
const gemm_choice *tuner_choose(struct tuner *self, const step *gemm, const gemm_problem *problem,
                                uint32_t uses);

/* The same for another op: the index of one of the candidates that its runner offers. */
size_t tuner_pick(struct tuner *self, const step *work, const kernel_spec *candidates, size_t count,
                  uint32_t uses);
