/* Runs a planned GEMM on the best kernel that is loaded. */
#pragma once

#include "daemon/backend/hip/device.h"

ck_status gemm_step(hip_device *hip, batch *work, const step *gemm, ck_error *err);
