/* Counts that one thread at a time writes, so without a locked instruction, and any may read. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

static inline void counter_add(_Atomic uint64_t *count, uint64_t amount)
{
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}
