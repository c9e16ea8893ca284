/* Comes before a kernel's source, and makes the host's clang accept it. */
#pragma once

#define CKD_SIMT 1

#include "tests/simt/machine/instructions.h"

#define __device__
#define __host__
#define __global__ __attribute__((visibility("default")))
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __grid_constant__
/* The blocks of a cluster run together, so a variable cannot stand for their LDS. */
#define __shared__ __attribute__((unavailable("reach LDS through simt_lds_base()")))

extern "C" __global__ const char simt_target[] = SIMT_TARGET;

namespace simt
{
/* As clang describes a failed check. */
struct access {
    const char *file;
    unsigned line, column;
    const void *type;
    unsigned char log_alignment;
};
} // namespace simt

extern "C" void __ubsan_handle_type_mismatch_v1_abort(const simt::access *access, const void *at)
{
    simt_fault("misaligned access at %s:%u: %p is no multiple of %u", access->file, access->line,
               at, 1u << access->log_alignment);
}

#ifdef __AMDGCN__
#include "tests/simt/prelude/amdgcn.h"
#else
#include "tests/simt/prelude/ptx.h"
#include "tests/simt/prelude/ptx_feed.h"
#endif
