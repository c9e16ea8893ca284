// Shares the result of a pool or a resize among threads: see abi_items.
#pragma once
#include "abi.h"
#include "abi/image.h"
#include "tile/peel.h"
#include "tile/run.h"

namespace tile
{
template <int Width> struct item {
    // Runs are used only on images that 32 bits can index: see ABI_ITEMS_NARROW.
    using index = arch::either<(Width > 1), int, abi_size>;
    index image, channel, place[ABI_SPACE];

    CKD_INLINE item(const abi_items &all, abi_size number)
    {
        if (Width == 1 && all.count >> 32)
            find<unsigned long long>(all, number);
        else
            find<unsigned>(all, unsigned(number));
    }

    // Its channels at the first place of an image.
    template <class T> CKD_INLINE T *plane(const abi_image &of) const
    {
        return arch::at<T>(of.address) + image * of.image_pitch +
               (Width > 1 ? channel : channel * of.channel_pitch);
    }

    template <class D> CKD_INLINE void store(const abi_image &result, const float *values) const
    {
        run<D, Width>::of(values).store(plane<D>(result) + place[0] * index(result.pitch[0]) +
                                        place[1] * index(result.pitch[1]) +
                                        place[2] * index(result.pitch[2]));
    }

  private:
    template <class Index> CKD_INLINE void find(const abi_items &all, Index number)
    {
        const Index early = all.runs_first ? peel(number, Index(all.runs)) : 0;
        CKD_UNROLL
        for (int axis = ABI_SPACE - 1; axis >= 0; --axis)
            place[axis] = all.places[axis] > 1 ? peel(number, Index(all.places[axis])) : 0;
        channel = index(all.runs_first ? early : peel(number, Index(all.runs))) * Width;
        image = number;
    }
};
} // namespace tile
