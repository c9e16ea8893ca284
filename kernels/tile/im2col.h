// How the Hopper pipeline walks along k, and has the copy engine gather a convolution's windows.
#pragma once
#include "arch/wgmma.h"
#include "tile/windows.h"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
namespace tile
{
// Where a step starts in b's rows.
template <int Span> struct k_cursor {
    int k;
    CKD_INLINE k_cursor(const abi_windows &, unsigned step) : k(step * Span) {}
    CKD_INLINE void advance() { k += Span; }
};

// Each tap takes whole steps. Past its channels a has zeros, and b the start of the next tap.
// Transposed windows, whose strides are 1, are ordinary ones that meet b's taps from the last back.
template <int Span> struct tap_cursor {
    const abi_windows &all;
    int k, channel;
    int tap[ABI_SPACE]; // dilated, and the fastest first

    CKD_INLINE tap_cursor(const abi_windows &all, unsigned step) : all(all)
    {
        channel = peel(step, (unsigned(all.channels) + Span - 1) / Span) * Span;
        const unsigned last = unsigned(axis(0).window * axis(1).window * axis(2).window) - 1;
        k = (all.transposed ? last - step : step) * int(all.channels) + channel;
        CKD_UNROLL
        for (int i = 0; i < ABI_SPACE; ++i)
            tap[i] = peel(step, unsigned(axis(i).window)) * axis(i).dilation;
    }

    CKD_INLINE void advance()
    {
        k += arch::least(int(all.channels) - channel, Span);
        channel += Span;
        if (channel < int(all.channels))
            return;
        channel = 0;
        k -= all.transposed ? 2 * int(all.channels) : 0;
        CKD_UNROLL
        for (int i = 0; i < ABI_SPACE; ++i) {
            tap[i] += axis(i).dilation;
            if (i == ABI_SPACE - 1 || tap[i] != int(axis(i).window) * axis(i).dilation)
                return;
            tap[i] = 0;
        }
    }

  private:
    CKD_INLINE const abi_window_axis &axis(int i) const { return all.axes[ABI_SPACE - 1 - i]; }
};

// A k-major operand whose box is one tap of a run of windows.
template <class T, int Rows, int Sharers>
class window_operand : public arch::boxed_operand<T, Rows, ABI_K_MAJOR, Sharers>
{
    using base = arch::boxed_operand<T, Rows, ABI_K_MAJOR, Sharers>;
    static_assert(base::count == Sharers, "a block loads one box");

  public:
    CKD_INLINE window_operand(const abi_gemm &args, int layer, int row, int rank)
        : base(args.a_maps, layer * int(args.a.layer_stride), row, args.m, rank),
          first(window<int>::at<unsigned>(args.windows, row + this->box_start(0)))
    {
        CKD_UNROLL
        for (int i = 0; i < ABI_SPACE; ++i) {
            const abi_window_axis &axis = args.windows.axes[i];
            first.corner[i] -= args.windows.transposed ? int(axis.window - 1) * axis.dilation : 0;
        }
    }

    CKD_INLINE void load(unsigned to, const tap_cursor<base::line> &at, unsigned barrier) const
    {
        const int corner[] = {this->layer + at.channel, first.corner[2], first.corner[1],
                              first.corner[0], int(first.image)};
        if (this->left > 0)
            ptx::tma_load_windows(to + this->box_start(0) * ABI_BOX_BYTES, this->map,
                                  at.all.is_flat, corner, at.tap, barrier,
                                  Sharers > 1 ? (1 << Sharers) - 1 : 0);
    }

  private:
    window<int> first;
};
} // namespace tile
#endif
