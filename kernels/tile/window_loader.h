// The portable pipeline's loader for a convolution's windows.
#pragma once
#include "tile/loader.h"
#include "tile/windows.h"

namespace tile
{
// As `loader`. Each thread gathers one chunk of k, from a few rows.
template <class T, int Rows, int Depth, int Threads> class window_loader
{
    using chunk = arch::chunk;
    static constexpr int width = chunk::holds<T>, apart = Threads / Depth;
    static constexpr int count = (Rows + apart - 1) / apart;
    static_assert(Threads % Depth == 0 && (Rows % apart == 0 || Rows < apart),
                  "rows must share evenly");

  public:
    CKD_INLINE window_loader(const abi_gemm &args, unsigned layer, abi_size first_row)
        : args(args), origin(arch::at<const T>(args.a.address) + layer * args.a.layer_stride)
    {
        CKD_UNROLL
        for (int i = 0; i < count; ++i)
            rows[i] = window<int>::at<unsigned long long>(
                args.windows, arch::least(first_row + row(i), args.m - 1));
    }

    CKD_INLINE void fetch(unsigned step)
    {
        const abi_windows &all = args.windows;
        unsigned rest = (step * Depth + thread() % Depth) * width;
        const bool within_k = rest < args.k;
        const unsigned channel = peel(rest, unsigned(all.channels));
        const int w = peel(rest, unsigned(all.axes[2].window));
        const int h = peel(rest, unsigned(all.axes[1].window));
        const int tap[] = {within_k ? int(rest) : 0, h, w};
        CKD_UNROLL
        for (int i = 0; i < count; ++i) {
            bool inside = within_k;
            abi_size offset = rows[i].image * args.a.row_stride + channel;
            CKD_UNROLL
            for (int axis = 0; axis < ABI_SPACE; ++axis) {
                int element;
                inside &= rows[i].finds(all, axis, tap[axis], element);
                offset += (inside ? element : 0) * all.axes[axis].pitch;
            }
            held[i] = {};
            if (inside)
                held[i] = arch::load_chunk(origin + offset);
        }
    }

    CKD_INLINE void stash(panel<Rows, Depth> &to) const
    {
        CKD_UNROLL
        for (int i = 0; i < count; ++i)
            if (row(i) < Rows)
                arch::store_chunk(to.at(row(i), thread() % Depth), held[i]);
    }

  private:
    static CKD_INLINE unsigned thread() { return unsigned(arch::thread_index()) % Threads; }
    static CKD_INLINE int row(int i) { return thread() / Depth + i * apart; }

    const abi_gemm &args;
    const T *const origin;
    window<int> rows[count];
    chunk held[count];
};
} // namespace tile
