/* Large copies whose two sides are contiguous along different axes. */
#pragma once

#include "daemon/backend/hip/stage.h"

/* The kernel for all of these pairs. NULL if they are not such copies, or it is not built yet. */
const kernel *transpose_kernel(stage *on, const view *from, const view *to, uint32_t count);

ck_status transpose_launch(stage *on, const kernel *code, const view *from, const view *to,
                           uint32_t count, ck_error *err);
