// A bit for each of a lane's elements that is flagged, or that starts a run of equal keys.
#pragma once
#include "prim/discontinuity.h"
#include "tile/line.h"

namespace tile
{
template <int Count> CKD_INLINE unsigned flagged(const element_run<1, Count> &flags)
{
    unsigned mask = 0;
    CKD_UNROLL
    for (int i = 0; i < Count; ++i)
        mask |= unsigned(flags.get(i) != 0) << i;
    return mask;
}

// `loaded` is the run at `first`. NaNs equal one another.
template <int Type, int Count>
CKD_INLINE unsigned run_starts(const line<Type, Count> &keys,
                               const typename line<Type, Count>::run &loaded, abi_size first)
{
    using number = exact_number<Type>;
    const int count = keys.present(first);
    number values[Count];
    CKD_UNROLL
    for (int i = 0; i < Count; ++i)
        values[i] = arch::decode<number>(Type, loaded.get(i));
    const number previous = arch::decode<number>(Type, first && count ? keys[first - 1] : 0);
    bool heads[Count];
    prim::thread_adjacent(heads, values, previous,
                          [](number a, number b) { return a != b && (a == a || b == b); });
    unsigned mask = first == 0;
    CKD_UNROLL
    for (int i = 0; i < Count; ++i)
        mask |= unsigned(heads[i]) << i;
    return mask & ((1u << count) - 1);
}
} // namespace tile
