// The centre and factor of each row of a softmax or a norm, for any lengths, strides and types.
#pragma once
#include "tile/signal.h"
#include "tile/summary.h"

namespace ops
{
struct row_offsets {
    abi_size x, residual, centre;
};

CKD_INLINE row_offsets offsets_in(const abi_rows_loops &loops, arch::u64 number)
{
    if (loops.rank == 1)
        return {abi_size(number * loops.axes[0].x), abi_size(number * loops.axes[0].residual),
                abi_size(number * loops.axes[0].centre)};
    row_offsets found{};
    CKD_NO_UNROLL
    for (unsigned i = 0; i < loops.rank; ++i) {
        const arch::u64 outer = i + 1 < loops.rank ? number / loops.axes[i].length : 0;
        const abi_size index = number - outer * loops.axes[i].length;
        found.x += index * loops.axes[i].x;
        found.residual += index * loops.axes[i].residual;
        found.centre += index * loops.axes[i].centre;
        number = outer;
    }
    return found;
}

// With no branch between the loads, they overlap.
template <class T, int Items>
CKD_INLINE void add_elements(T (&values)[Items], int type, abi_address address,
                             const abi_size (&offsets)[Items])
{
    const auto add = [&](int known) {
        CKD_UNROLL
        for (int i = 0; i < Items; ++i)
            values[i] += arch::load_as<T>(known, address, offsets[i]);
    };
    if (type == ABI_F16)
        add(ABI_F16);
    else if (type == ABI_BF16)
        add(ABI_BF16);
    else if (type == ABI_F32)
        add(ABI_F32);
    else if (type == ABI_F64 && arch::same<T, double>)
        add(ABI_F64);
}

// Of every `apart`th element of a row, from `first` to `end`. `apart` is a power of two.
template <class T>
CKD_INLINE tile::summary<T> summarise_stretch(const abi_statistics &args, const row_offsets &row,
                                              abi_size first, abi_size end, int apart)
{
    constexpr int items = 8;
    auto total = tile::summary<T>::empty(args.kind);
    CKD_NO_UNROLL
    for (; first < end; first += items * apart) {
        abi_size x[items], residual[items];
        const int count = int(arch::least<abi_size>(end - first + apart - 1, items * apart)) >>
                          arch::highest_bit(unsigned(apart));
        // Most batches stay within the fastest axis, and need no division.
        const auto &inner = args.along.axes[0];
        const abi_size column = args.along.rank == 1 ? first : first % inner.length;
        if (count == items && column + (items - 1) * apart < inner.length) {
            const row_offsets start = offsets_in(args.along, first);
            CKD_UNROLL
            for (int i = 0; i < items; ++i) {
                x[i] = row.x + start.x + i * (apart * inner.x);
                residual[i] = row.residual + start.residual + i * (apart * inner.residual);
            }
        } else {
            CKD_UNROLL
            for (int i = 0; i < items; ++i) {
                const row_offsets element =
                    offsets_in(args.along, first + arch::least(i, count - 1) * apart);
                x[i] = row.x + element.x, residual[i] = row.residual + element.residual;
            }
        }
        T values[items] = {};
        add_elements(values, args.x_type, args.x, x);
        add_elements(values, args.residual_type, args.residual, residual);
        CKD_UNROLL
        for (int i = 0; i < items; ++i)
            values[i] = i < count ? values[i] : tile::summary<T>::empty(args.kind).centre;
        total = total.with(args.kind, tile::summarise<1, false>(args.kind, values, T(count),
                                                                [=](int i) { return i < count; }));
    }
    return total;
}

template <class Config> CKD_INLINE void statistics(const abi_statistics &args)
{
    using T = typename Config::value;
    using summary = tile::summary<T>;
    tile::run_block<Config::threads>(args.signal, [&](unsigned block) {
        arch::await_previous_kernel();
        const int lanes = args.by_waves ? arch::wave_size : 1;
        const int lane = args.by_waves ? arch::lane_index() : 0;
        const abi_size pieces = args.merges ? 1 : args.pieces, each = Config::threads / lanes;
        summary *const summaries = arch::at<summary>(args.summaries);
        const unsigned blocks = arch::block_count() - args.signal.inherited;
        CKD_NO_UNROLL
        for (abi_size task = block * each + arch::thread_index() / lanes; task < args.rows * pieces;
             task += blocks * each) {
            const abi_size piece = task / args.rows, number = task - piece * args.rows;
            const row_offsets row = offsets_in(args.across, number);
            summary found = summary::empty(args.kind);
            if (args.merges) {
                CKD_NO_UNROLL
                for (abi_size i = lane; i < args.pieces; i += lanes)
                    found = found.with(args.kind, summaries[i * args.rows + number]);
            } else {
                const abi_size first = piece * args.piece_length;
                found = summarise_stretch<T>(args, row, first + lane,
                                             arch::least(first + args.piece_length, args.length),
                                             lanes);
            }
            if (args.by_waves)
                found = prim::wave_reduce(
                    found, [&](summary a, summary b) { return a.with(args.kind, b); });
            if (lane == 0 && pieces > 1) {
                summaries[task] = found;
            } else if (lane == 0) {
                arch::at<T>(args.centres)[row.centre] = found.centre;
                arch::at<T>(args.factors)[row.centre] = found.factor(args.kind, T(args.epsilon));
            }
        }
    });
}
} // namespace ops
