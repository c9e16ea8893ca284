/* The cpu backend's operations. */
#pragma once

#include "daemon/plan/batch.h"

void cpu_copy(const view *from, const view *to);
ck_status cpu_gemm(const step *work, ck_error *err);

/* On this backend an address is a host pointer. */
static inline char *cpu_pointer(uint64_t address)
{
    return (char *)(uintptr_t)address;
}
