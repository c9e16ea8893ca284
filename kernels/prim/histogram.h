// Counts of a block's or a wave's items, in LDS.
#pragma once
#include "arch/atomic.h"
#include "prim/exchange.h"

namespace prim
{
// These wait for the `Group` threads that share `counts`.
template <int Group> CKD_INLINE void histogram_clear(unsigned *counts, int bins)
{
    for (int bin = unsigned(arch::thread_index()) % Group; bin < bins; bin += Group)
        counts[bin] = 0;
    group_barrier<Group>();
}

// Adds to the counts, and does not wait. An item that names no bin is left out.
template <class Bin, int Items>
CKD_INLINE void histogram_add(const Bin (&items)[Items], unsigned *counts, int bins)
{
    CKD_UNROLL
    for (int i = 0; i < Items; ++i)
        if (arch::either<sizeof(Bin) == 8, unsigned long long, unsigned>(items[i]) < unsigned(bins))
            arch::atomic_add(counts + items[i], 1u);
}

template <int Group, class Bin, int Items>
CKD_INLINE void histogram(const Bin (&items)[Items], unsigned *counts, int bins)
{
    histogram_clear<Group>(counts, bins);
    histogram_add(items, counts, bins);
    group_barrier<Group>();
}
} // namespace prim
