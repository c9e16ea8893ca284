// Turns a GEMM operand into one that the GPU can multiply: see abi_convert.
#pragma once
#include "arch/element.h"
#include "tile/signal.h"

namespace ops
{
constexpr int convert_run = 8; // elements of k to a thread

// x = high + middle + low exactly, each a bf16. Of the nine products of two such sums, the three
// smallest fall below fp32's last place. The others are laid along k, the largest last.
CKD_INLINE void store_split(const float (&values)[convert_run], bool is_a, arch::bf16 *to,
                            abi_size pitch)
{
    float parts[3][convert_run], finite_high[convert_run];
    CKD_UNROLL
    for (int i = 0; i < convert_run; ++i) {
        const auto rounded = [](float x) {
            return arch::bits_as<float>(arch::narrow_pair<arch::bf16>(0, x));
        };
        const float x = values[i], near = rounded(x);
        // Rounding must not overflow. An infinity meets only the other's high part, never a zero
        // that the splitting made.
        const bool finite = x - x == 0;
        const float cut = arch::bits_as<float>(arch::bits_as<unsigned>(x) & 0xffff0000u);
        parts[0][i] = finite && near - near != 0 ? cut : near;
        parts[1][i] = finite ? rounded(x - parts[0][i]) : 0;
        parts[2][i] = finite ? x - parts[0][i] - parts[1][i] : 0;
        finite_high[i] = finite ? parts[0][i] : 0;
    }
    const arch::chunk high = arch::narrow_chunk<arch::bf16>(finite_high);
    const arch::chunk middle = arch::narrow_chunk<arch::bf16>(parts[1]);
    arch::store_chunk(to + (is_a ? 0 : 1) * pitch, arch::narrow_chunk<arch::bf16>(parts[2]));
    arch::store_chunk(to + (is_a ? 1 : 0) * pitch, high);
    arch::store_chunk(to + 2 * pitch, middle);
    arch::store_chunk(to + (is_a ? 3 : 4) * pitch, middle);
    arch::store_chunk(to + (is_a ? 4 : 3) * pitch, high);
    arch::store_chunk(to + 5 * pitch, arch::narrow_chunk<arch::bf16>(parts[0]));
}

CKD_INLINE void apply_scales(float (&values)[convert_run], const abi_convert &args, abi_size layer,
                             abi_size row, abi_size k)
{
    const abi_scales &scales = args.scales;
    const abi_matrix &matrix = scales.matrix;
    abi_size block = k / scales.block_k, left = (block + 1) * scales.block_k - k;
    const abi_size first =
        layer * matrix.layer_stride + row / scales.block_rows * matrix.row_stride;
    arch::with_floats(scales.type, matrix.address, [&](auto scale) {
        CKD_UNROLL
        for (int i = 0; i < convert_run; ++i) {
            if (k + i < args.k)
                values[i] *= scale(first + block * matrix.col_stride);
            if (--left == 0)
                ++block, left = scales.block_k;
        }
    });
}

CKD_INLINE void convert_one_run(const abi_convert &args, abi_size layer, abi_size row, abi_size k)
{
    float values[convert_run];
    const abi_size from = layer * args.from.layer_stride + row * args.from.row_stride;
    arch::with_elements(args.from_type, args.from.address, [&](auto element) {
        CKD_UNROLL
        for (int i = 0; i < convert_run; ++i)
            values[i] = k + i < args.k ? element(from + (k + i) * args.from.col_stride) : 0;
    });
    if (args.scales.type)
        apply_scales(values, args, layer, row, k);

    const abi_size to = layer * args.to.layer_stride + row * args.to.row_stride + k;
    arch::bf16 *const halves = arch::at<arch::bf16>(args.to.address) + to;
    if (args.split != ABI_WHOLE) {
        store_split(values, args.split == ABI_SPLIT_A, halves,
                    (args.k + convert_run - 1) / convert_run * convert_run);
    } else if (args.to_type == ABI_F32) {
        arch::store_chunk(arch::at<float>(args.to.address) + to, arch::narrow_chunk<float>(values));
        arch::store_chunk(arch::at<float>(args.to.address) + to + 4,
                          arch::narrow_chunk<float>(values + 4));
    } else {
        arch::store_chunk(halves, args.to_type == ABI_F16 ? arch::narrow_chunk<arch::f16>(values)
                                                          : arch::narrow_chunk<arch::bf16>(values));
    }
}

// A block takes patches of rows and runs, so that it reads whole sectors of a source that lies
// either way.
template <int Threads> CKD_INLINE void convert(const abi_convert &args)
{
    constexpr int patch_runs = ABI_CONVERT_SPAN / convert_run;
    static_assert(patch_runs * ABI_CONVERT_ROWS == Threads, "a thread for each run");
    tile::run_block<Threads>(args.signal, [&](unsigned block) {
        const int row = arch::thread_index() / patch_runs, run = arch::thread_index() % patch_runs;
        const abi_size across = (args.k + ABI_CONVERT_SPAN - 1) / ABI_CONVERT_SPAN;
        const abi_size down = (args.rows + ABI_CONVERT_ROWS - 1) / ABI_CONVERT_ROWS;
        arch::await_previous_kernel();
        CKD_NO_UNROLL
        for (abi_size patch = block; patch < args.layers * down * across;
             patch += arch::block_count() - args.signal.inherited) {
            const abi_size line = patch / across, layer = line / down;
            const abi_size at_row = (line - layer * down) * ABI_CONVERT_ROWS + row;
            const abi_size at_k = (patch - line * across) * ABI_CONVERT_SPAN + run * convert_run;
            if (at_row < args.rows && at_k < args.k)
                convert_one_run(args, layer, at_row, at_k);
        }
    });
}
} // namespace ops
