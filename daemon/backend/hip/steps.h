/* Launches a batch's steps, each GEMM on the best kernel that is loaded. */
#pragma once

#include "daemon/backend/hip/device.h"

/* The last launch is left held. Memory is borrowed before the first, so that a batch which lacks it
 * has written nothing, and can be tried again even if it works in place. */
ck_status steps_launch(hip_device *hip, batch *work, ck_error *err);
