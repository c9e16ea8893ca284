/* The cost model: how long a GEMM kernel takes under a schedule. Only the ranking matters. */
#pragma once

#include "daemon/backend/hip/choice.h"

/* `rate` is the tile family's. */
double cost_nanoseconds(const gemm_problem *problem, const kernel_spec *spec,
                        const abi_schedule *plan, uint32_t processors, double rate);
