// d = activation(alpha a b + beta c + bias). The host picks the pipeline and its configuration.
#pragma once
#include "arch/atoms.h"
#include "tile/hopper.h"
#include "tile/portable.h"
#include "tile/streaming.h"

namespace ops
{
template <class Pipeline> CKD_INLINE void gemm(const abi_gemm &args)
{
    Pipeline::run(args);
}
} // namespace ops
