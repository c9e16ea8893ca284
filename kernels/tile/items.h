// Shares the result of a pool or a resize among threads: see abi_items.
#pragma once
#include "abi.h"
#include "abi/image.h"
#include "tile/run.h"
#include "tile/windows.h"

namespace tile
{
template <int Width> struct item {
    abi_size image, channel, place[ABI_SPACE];

    CKD_INLINE item(const abi_items &all, abi_size index)
    {
        if (all.count >> 32)
            find<unsigned long long>(all, index);
        else
            find<unsigned>(all, unsigned(index));
    }

    // Its channels at the first place of an image.
    template <class T> CKD_INLINE T *plane(const abi_image &of) const
    {
        return arch::at<T>(of.address) + image * of.image_pitch + channel * of.channel_pitch;
    }

    template <class D> CKD_INLINE void store(const abi_image &result, const float *values) const
    {
        run<D, Width>::of(values).store(plane<D>(result) + place[0] * result.pitch[0] +
                                        place[1] * result.pitch[1] + place[2] * result.pitch[2]);
    }

  private:
    template <class Index> CKD_INLINE void find(const abi_items &all, Index index)
    {
        const Index early = all.runs_first ? peel(index, Index(all.runs)) : 0;
        CKD_UNROLL
        for (int axis = ABI_SPACE - 1; axis >= 0; --axis)
            place[axis] = all.places[axis] > 1 ? peel(index, Index(all.places[axis])) : 0;
        channel = abi_size(all.runs_first ? early : peel(index, Index(all.runs))) * Width;
        image = abi_size(index);
    }
};
} // namespace tile
