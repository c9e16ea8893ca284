// A convolution's view of its images as a matrix (see abi_windows).
#pragma once
#include "tile/peel.h"

namespace tile
{
// A window: its image, and where its first tap lies on each axis. If transposed, that is on the
// axis with its elements spread by the stride.
template <class Index> struct window {
    abi_size image;
    Index corner[ABI_SPACE];

    template <class Row> static CKD_INLINE window at(const abi_windows &all, Row row)
    {
        window found;
        CKD_UNROLL
        for (int i = ABI_SPACE - 1; i >= 0; --i) {
            const abi_window_axis &axis = all.axes[i];
            const Index place = Index(peel(row, Row(axis.places)));
            found.corner[i] =
                all.transposed ? place + axis.before : place * axis.stride - axis.before;
        }
        found.image = abi_size(row);
        return found;
    }

    // The element under a tap, on one axis. False if there is none.
    CKD_INLINE bool finds(const abi_windows &all, int i, Index tap, Index &element) const
    {
        const abi_window_axis &axis = all.axes[i];
        element = corner[i] + (all.transposed ? -tap : tap) * axis.dilation;
        if (all.transposed && peel(element, Index(axis.stride)) != 0)
            return false;
        return element >= 0 && element < Index(axis.size);
    }
};

// Waits for the previous kernel, and fetches weights: first, if they are constant.
template <class Fetch> CKD_INLINE void await_around(bool is_constant, Fetch fetch)
{
    if (!is_constant)
        arch::await_previous_kernel<true>();
    fetch();
    arch::await_previous_kernel<true>();
}
} // namespace tile
