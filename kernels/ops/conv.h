// Any convolution, with a thread for each element of the result. It is for those whose groups are
// too small to fill a tile.
#pragma once
#include "abi.h"
#include "abi/image.h"
#include "tile/epilogue.h"
#include "tile/run.h"
#include "tile/signal.h"
#include "tile/windows.h"

namespace ops
{
template <class T>
CKD_INLINE arch::sum_of<T> window_sum(const abi_conv &args, abi_size row, abi_size filter)
{
    const abi_gemm &gemm = args.gemm;
    const abi_windows &all = gemm.windows;
    const auto window = tile::window<abi_size>::at(all, row);
    const abi_size within = tile::peel(filter, args.group_filters), group = filter;
    const T *const x = arch::at<const T>(gemm.a.address) + window.image * gemm.a.row_stride +
                       group * gemm.a.layer_stride;
    const T *const w =
        arch::at<const T>(gemm.b.address) + group * args.group_pitch + within * args.filter_pitch;
    // Calls `visit` with the offsets in x and w of each tap on an axis that is not padding.
    const auto each_tap = [&](int axis, auto visit) {
        CKD_NO_UNROLL
        for (abi_size tap = 0, element; tap < all.axes[axis].window; ++tap)
            if (window.finds(all, axis, tap, element))
                visit(element * all.axes[axis].pitch, tap * args.tap_pitch[axis]);
    };
    arch::sum_of<T> sum = 0;
    each_tap(0, [&](abi_size x_plane, abi_size w_plane) {
        each_tap(1, [&](abi_size x_line, abi_size w_line) {
            each_tap(2, [&](abi_size x_tap, abi_size w_tap) {
                const T *left = x + x_plane + x_line + x_tap, *right = w + w_plane + w_line + w_tap;
                CKD_NO_UNROLL
                for (abi_size channel = 0; channel < all.channels; ++channel)
                    sum = arch::plus(sum, arch::widen(left[channel * gemm.a.col_stride]) *
                                              arch::widen(right[channel * args.channel_pitch]));
            });
        });
    });
    return sum;
}

template <class Value>
CKD_INLINE void finish_element(const abi_gemm &args, Value sum, tile::corner at)
{
    Value values[] = {sum};
    tile::begin_epilogue(args, values, at, [](int) { return arch::spot{}; }).finish();
    const abi_size index = at.row * args.d.row_stride + at.col;
    const auto store_as = [&](auto element) {
        using D = decltype(element);
        tile::run<D, 1>::of(values).store(arch::at<D>(args.d.address) + index);
    };
    if constexpr (arch::same<Value, int>)
        store_as(int());
    else if (args.fusion.d == ABI_F16)
        store_as(arch::f16());
    else if (args.fusion.d == ABI_BF16)
        store_as(arch::bf16());
    else if (args.fusion.d == ABI_F32)
        store_as(float());
    else
        store_as(arch::i8());
}

template <class Cfg> CKD_INLINE void conv(const abi_conv &args)
{
    using T = typename Cfg::element;
    const abi_gemm &gemm = args.gemm;
    tile::run_block<Cfg::threads>(gemm.signal, [&](unsigned block) {
        arch::await_previous_kernel<true>();
        CKD_NO_UNROLL
        for (abi_size item = abi_size(block) * Cfg::threads + arch::thread_index();
             item < gemm.m * gemm.n; item += abi_size(gemm.schedule.workers) * Cfg::threads) {
            abi_size row = item;
            const abi_size filter = tile::peel(row, gemm.n);
            const auto sum = window_sum<T>(args, row, filter);
            if (arch::same<T, arch::i8> && gemm.fusion.d == ABI_I32)
                finish_element(gemm, sum, {0, row, filter});
            else
                finish_element(gemm, float(sum), {0, row, filter});
        }
    });
}
} // namespace ops
