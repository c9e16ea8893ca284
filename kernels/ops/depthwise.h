// Depthwise convolution over channels-last planes, with the window compiled in. A thread takes a
// few channels of a patch of places, so that it loads and widens each element of x once for many
// products. A block takes one slice of the channels, whose weights it turns round in LDS.
#pragma once
#include "abi.h"
#include "abi/image.h"
#include "tile/epilogue.h"
#include "tile/run.h"
#include "tile/signal.h"
#include "tile/windows.h"

namespace ops
{
template <class Cfg> class depthwise_patch
{
    using T = typename Cfg::element;
    static constexpr int taps = Cfg::window_rows * Cfg::window_cols, width = Cfg::width;
    static constexpr int lanes = ABI_DEPTHWISE_CHANNELS / width, patches = Cfg::threads / lanes;
    static constexpr int seen_rows = (Cfg::rows - 1) * Cfg::row_stride + Cfg::window_rows;
    static constexpr int seen_cols = (Cfg::cols - 1) * Cfg::col_stride + Cfg::window_cols;
    static constexpr int pitch = ABI_DEPTHWISE_CHANNELS + ABI_STAGING_PAD;

  public:
    CKD_INLINE depthwise_patch(const abi_conv &args, unsigned block) : args(args), gemm(args.gemm)
    {
        const abi_schedule &plan = gemm.schedule;
        slice = tile::peel(block, plan.layers) * ABI_DEPTHWISE_CHANNELS;
        channel = slice + thread() % lanes * width;
        image = block * patches + thread() / lanes;
        col = tile::peel(image, plan.tile_cols) * Cfg::cols;
        row = tile::peel(image, plan.tile_rows) * Cfg::rows;
    }

    CKD_INLINE void stage_weights() const
    {
        const T *const w = arch::at<const T>(gemm.b.address);
        CKD_UNROLL
        for (int first = 0; first < taps * ABI_DEPTHWISE_CHANNELS; first += Cfg::threads) {
            const int tap = (first + thread()) % taps, which = (first + thread()) / taps;
            if (which < ABI_DEPTHWISE_CHANNELS && slice + which < gemm.n)
                weights()[tap * pitch + which] =
                    arch::widen(w[(slice + which) * args.group_pitch +
                                  tap / Cfg::window_cols * args.tap_pitch[1] +
                                  tap % Cfg::window_cols * args.tap_pitch[2]]);
        }
    }

    CKD_INLINE void compute() const
    {
        const abi_window_axis &down = gemm.windows.axes[1], &across = gemm.windows.axes[2];
        const abi_size first = (image * down.places + row) * across.places + col;
        if (channel >= gemm.n || first >= gemm.m)
            return;
        const int top = row * Cfg::row_stride - down.before;
        const int left = col * Cfg::col_stride - across.before;
        const T *const x = arch::at<const T>(gemm.a.address) + image * gemm.a.row_stride +
                           top * down.pitch + left * across.pitch + channel;
        float sums[Cfg::rows * Cfg::cols * width] = {};
        CKD_UNROLL
        for (int y = 0; y < seen_rows; ++y) {
            const T *const start = x + y * down.pitch;
            tile::run<T, width> line[seen_cols];
            CKD_UNROLL
            for (int i = 0; i < seen_cols; ++i)
                line[i] = unsigned(top + y) < unsigned(down.size) &&
                                  unsigned(left + i) < unsigned(across.size)
                              ? tile::run<T, width>::load(start + i * int(across.pitch))
                              : tile::run<T, width>{};
            add_line(sums, line, y);
        }
        write(sums, first);
    }

  private:
    static CKD_INLINE unsigned thread() { return unsigned(arch::thread_index()) % Cfg::threads; }
    static CKD_INLINE float *weights() { return reinterpret_cast<float *>(arch::lds()); }

    static CKD_INLINE void add_line(float *sums, const tile::run<T, width> *line, int y)
    {
        CKD_UNROLL
        for (int i = 0; i < Cfg::rows * Cfg::window_cols; ++i) {
            const int to = i / Cfg::window_cols, across = i % Cfg::window_cols;
            const int down = y - to * Cfg::row_stride;
            if (down < 0 || down >= Cfg::window_rows)
                continue;
            const auto weight = tile::run<float, width>::load(
                weights() + (down * Cfg::window_cols + across) * pitch + thread() % lanes * width);
            CKD_UNROLL
            for (int j = 0; j < Cfg::cols * width; ++j)
                sums[to * Cfg::cols * width + j] +=
                    line[j / width * Cfg::col_stride + across][j % width] * weight[j % width];
        }
    }

    CKD_INLINE void write(float (&sums)[Cfg::rows * Cfg::cols * width], abi_size first) const
    {
        using D = typename Cfg::result;
        const int lines = gemm.windows.axes[1].places, places = gemm.windows.axes[2].places;
        tile::begin_epilogue(gemm, sums, {0, first, channel}, [=](int i) {
            return arch::spot{i / width / Cfg::cols * places + i / width % Cfg::cols, i % width};
        }).template finish_as<Cfg>();
        D *const d = arch::at<D>(gemm.d.address) + first * gemm.d.row_stride + channel;
        CKD_UNROLL
        for (int i = 0; i < Cfg::rows * Cfg::cols; ++i)
            if (row + i / Cfg::cols < lines && col + i % Cfg::cols < places)
                tile::run<D, width>::of(sums + i * width)
                    .store(d + (i / Cfg::cols * places + i % Cfg::cols) * gemm.d.row_stride);
    }

    const abi_conv &args;
    const abi_gemm &gemm;
    unsigned image;
    int slice, channel, row, col;
};

template <class Cfg> CKD_INLINE void depthwise(const abi_conv &args)
{
    tile::run_block<Cfg::threads>(args.gemm.signal, [&](unsigned block) {
        const depthwise_patch<Cfg> patch(args, block);
        tile::await_around(args.gemm.b_is_constant, [&] { patch.stage_weights(); });
        arch::barrier();
        patch.compute();
    });
}
} // namespace ops
