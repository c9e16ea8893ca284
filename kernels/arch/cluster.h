// The LDS of the other blocks in a cluster, on sm_90a.
#pragma once
#include "arch/base.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
namespace ptx
{
// At the same address in the cluster's block `rank`, which must have started.
#if defined(CKD_SIMT)
inline void store_in_block(unsigned address, unsigned rank, float value)
{
    simt_store_shared(simt_lds_address_in(address, rank), &value, sizeof value);
}
#else
CKD_PTX void store_in_block(unsigned address, unsigned rank, float value)
{
    asm volatile("{.reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
                 "st.shared::cluster.f32 [remote], %2;}" ::"r"(address),
                 "r"(rank), "f"(value)
                 : "memory");
}
#endif
} // namespace ptx
#endif
