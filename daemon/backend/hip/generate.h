/* A step's kernels and launches, for a GPU that need not be present. */
#pragma once

#include "daemon/backend/backend.h"

/* As backend_generate(). */
ck_status hip_generate(const char *target_name, uint32_t processors, const step *work,
                       const char *const names[IR_MAX_OPERANDS + 1], bundle *room,
                       Wire__Source *out, ck_error *err);
