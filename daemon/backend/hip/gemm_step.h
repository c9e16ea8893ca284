/* Runs a planned GEMM: brings its operands within a kernel's reach, and picks the kernel. */
#pragma once

#include "daemon/backend/hip/device.h"

ck_status gemm_step(hip_device *hip, batch *work, const step *gemm, ck_error *err);
