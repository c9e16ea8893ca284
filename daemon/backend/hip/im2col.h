/* How sm_90a's copy engine gathers a convolution's windows. */
#pragma once

#include "daemon/backend/hip/gemm_call.h"
#include "daemon/backend/hip/gpu.h"

/* Whether it can describe the call's. */
bool im2col_reaches(const gemm_call *call);

/* Maps the windows that `args` has as its a, in boxes of `pixels`. */
ck_status im2col_encode(const gpu *on, const abi_gemm *args, ck_type type, int pixels,
                        abi_tensor_map *out, ck_error *err);
