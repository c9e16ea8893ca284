/* Launches a batch's steps. A routine that comes again is recorded, and later becomes a graph. */
#pragma once

#include "daemon/backend/hip/device.h"

/* The last launch is left held. *is_ferried says that the ferry has some of the outputs. */
ck_status steps_launch(hip_device *hip, batch *work, bool *is_ferried, ck_error *err);

/* As backend_ops.prepare. */
ck_status steps_prepare(hip_device *hip, const op_use *uses, size_t count, ck_error *err);
