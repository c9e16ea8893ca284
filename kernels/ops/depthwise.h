// Depthwise convolution over channels-last planes, with the window compiled in. A thread takes a
// few channels of a patch of places, so that it loads and widens each element of x once for many
// products. A block takes one slice of the channels, whose weights it turns round in LDS.
#pragma once
#include "abi.h"
#include "abi/image.h"
#include "arch/lane.h"
#include "tile/columns.h"
#include "tile/lookahead.h"
#include "tile/signal.h"
#include "tile/windows.h"

namespace ops
{
template <class Cfg> class depthwise_slice
{
    using T = typename Cfg::element;
    static constexpr int taps = Cfg::window_rows * Cfg::window_cols, width = Cfg::width;
    static constexpr int lanes = ABI_DEPTHWISE_CHANNELS / width, patches = Cfg::threads / lanes;
    static constexpr int seen_rows = (Cfg::rows - 1) * Cfg::row_stride + Cfg::window_rows;
    static constexpr int seen_cols = (Cfg::cols - 1) * Cfg::col_stride + Cfg::window_cols;
    static constexpr int pitch = ABI_DEPTHWISE_CHANNELS + ABI_STAGING_PAD;

    struct storage {
        float weights[taps][pitch];
        tile::staged_columns<Cfg, ABI_DEPTHWISE_CHANNELS> columns;
    };
    static_assert(sizeof(storage) <= Cfg::lds_bytes, "it must fit");

  public:
    CKD_INLINE depthwise_slice(const abi_conv &args, int slice)
        : args(args), gemm(args.gemm), slice(slice), channel(slice + thread() % lanes * width)
    {
    }

    // With no branch between them, the loads overlap.
    CKD_INLINE void stage_weights() const
    {
        constexpr int all = taps * ABI_DEPTHWISE_CHANNELS,
                      count = (all + Cfg::threads - 1) / Cfg::threads;
        const auto index = [](int i) {
            return arch::least<unsigned>(i * Cfg::threads + thread(), all - 1);
        };
        T held[count];
        CKD_UNROLL
        for (int i = 0; i < count; ++i) {
            const int tap = index(i) % taps,
                      which = arch::least<int>(slice + index(i) / taps, gemm.n - 1);
            held[i] = arch::at<const T>(gemm.b.address)[which * args.group_pitch +
                                                        tap / Cfg::window_cols * args.tap_pitch[1] +
                                                        tap % Cfg::window_cols * args.tap_pitch[2]];
        }
        lds().columns.stage(gemm, slice);
        CKD_UNROLL
        for (int i = 0; i < count; ++i)
            if (i * Cfg::threads + thread() < all)
                lds().weights[index(i) % taps][index(i) / taps] = arch::widen(held[i]);
    }

    // Of one patch for each few threads.
    CKD_INLINE void compute(unsigned round) const
    {
        const abi_window_axis &down = gemm.windows.axes[1], &across = gemm.windows.axes[2];
        unsigned image = round * patches + thread() / lanes;
        const int col = tile::peel(image, gemm.schedule.tile_cols) * Cfg::cols;
        const int row = tile::peel(image, gemm.schedule.tile_rows) * Cfg::rows;
        const abi_size first = (image * down.places + row) * across.places + col;
        if (channel >= gemm.n || first >= gemm.m)
            return;
        const span lines(down, row * Cfg::row_stride), cols(across, col * Cfg::col_stride);
        const T *const x = arch::at<const T>(gemm.a.address) + image * gemm.a.row_stride +
                           lines.origin * down.pitch + cols.origin * across.pitch + channel;
        float sums[Cfg::rows * Cfg::cols * width] = {};
        CKD_UNROLL
        for (int y = 0; y < seen_rows; ++y) {
            const T *const start = x + lines.offset(y);
            tile::run<T, width> line[seen_cols];
            CKD_UNROLL
            for (int i = 0; i < seen_cols; ++i) {
                line[i] = tile::run<T, width>::load(start + cols.offset(i));
                CKD_UNROLL
                for (unsigned &word : line[i].words)
                    word &= lines.mask(y) & cols.mask(i);
            }
            add_line(sums, line, y);
            arch::settle(sums);
        }
        write(sums, first, row, col);
    }

  private:
    // What a patch sees on one axis. For padding it loads the nearest element, and masks that out,
    // which takes fewer instructions than not loading.
    struct span {
        const int first, last, pitch, origin;

        CKD_INLINE span(const abi_window_axis &axis, int start)
            : first(start - axis.before), last(axis.size - 1), pitch(axis.pitch), origin(nearest(0))
        {
        }

        CKD_INLINE int nearest(int i) const { return arch::least(arch::most(first + i, 0), last); }
        CKD_INLINE unsigned offset(int i) const { return (nearest(i) - origin) * pitch; }
        CKD_INLINE unsigned mask(int i) const { return ~((first + i) | (last - first - i)) >> 31; }
    };

    static CKD_INLINE unsigned thread() { return unsigned(arch::thread_index()) % Cfg::threads; }
    static CKD_INLINE storage &lds() { return *reinterpret_cast<storage *>(arch::lds()); }

    static CKD_INLINE void add_line(float *sums, const tile::run<T, width> *line, int y)
    {
        CKD_UNROLL
        for (int i = 0; i < Cfg::rows * Cfg::window_cols; ++i) {
            const int to = i / Cfg::window_cols, across = i % Cfg::window_cols;
            const int down = y - to * Cfg::row_stride;
            if (down < 0 || down >= Cfg::window_rows)
                continue;
            const auto weight = tile::run<float, width>::load(
                &lds().weights[down * Cfg::window_cols + across][thread() % lanes * width]);
            CKD_UNROLL
            for (int j = 0; j < Cfg::cols * width; ++j)
                sums[to * Cfg::cols * width + j] +=
                    line[j / width * Cfg::col_stride + across][j % width] * weight[j % width];
        }
    }

    CKD_INLINE void write(float (&sums)[Cfg::rows * Cfg::cols * width], abi_size first, int row,
                          int col) const
    {
        using D = typename Cfg::result;
        const int lines = gemm.windows.axes[1].places, places = gemm.windows.axes[2].places;
        lds().columns.template finish<width>(
            gemm, sums, {0, first, channel}, channel - slice, [=](int i) {
                return arch::spot{i / width / Cfg::cols * places + i / width % Cfg::cols,
                                  i % width};
            });
        D *const d = arch::at<D>(gemm.d.address) + first * gemm.d.row_stride + channel;
        CKD_UNROLL
        for (int i = 0; i < Cfg::rows * Cfg::cols; ++i)
            if (row + i / Cfg::cols < lines && col + i % Cfg::cols < places)
                tile::run<D, width>::of(sums + i * width)
                    .store(d + (i / Cfg::cols * places + i % Cfg::cols) * gemm.d.row_stride);
    }

    const abi_conv &args;
    const abi_gemm &gemm;
    const int slice, channel;
};

// The schedule's layers are the slices of the channels, and `steps` is how many rounds each takes.
template <class Cfg> CKD_INLINE void depthwise(const abi_conv &args)
{
    const abi_schedule &plan = args.gemm.schedule;
    // With strides or more taps, fetching the later rounds early only slows them.
    constexpr bool keeps_ahead =
        Cfg::window_rows * Cfg::window_cols <= 9 && Cfg::row_stride * Cfg::col_stride == 1;
    tile::run_block<Cfg::threads>(args.gemm.signal, [&](unsigned worker) {
        abi_size stretch = worker;
        tile::look_ahead(args.ahead, stretch);
        const depthwise_slice<Cfg> slice(args,
                                         tile::peel(worker, plan.layers) * ABI_DEPTHWISE_CHANNELS);
        tile::await_around(args.has_constant_weights, [&] { slice.stage_weights(); });
        arch::barrier();
        CKD_NO_UNROLL
        for (unsigned round = worker; round < plan.steps; round += plan.workers) {
            if constexpr (keeps_ahead)
                tile::look_ahead(args.ahead, stretch += plan.workers * plan.layers);
            slice.compute(round);
            // This keeps the compiler from holding all the weights in registers.
            arch::wave_barrier();
        }
    });
}
} // namespace ops
