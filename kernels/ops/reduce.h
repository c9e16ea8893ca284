// Folds each line of x into one element.
#pragma once
#include "arch/lane.h"
#include "tile/fold.h"
#include "tile/peel.h"
#include "tile/signal.h"

namespace ops
{
template <class Cfg> class reducer
{
    using fold = tile::fold<Cfg::x_type, Cfg::result_type, Cfg::fold>;
    using state = typename fold::state;
    using line = tile::line<Cfg::x_type, Cfg::run>;
    static_assert(sizeof(state) <= ABI_STATE_BYTES, "the host sizes LDS and scratch by it");

  public:
    CKD_INLINE reducer(const abi_reduce_part &part, int offset_type)
        : part(part), offset_type(offset_type),
          across(Cfg::threads >> arch::lowest_bit(part.along)), gap(part.by_columns ? across : 1),
          lane(arch::thread_index() >> arch::lowest_bit(gap) & (part.along - 1)),
          slot(part.by_columns ? arch::thread_index() & (across - 1)
                               : arch::thread_index() >> arch::lowest_bit(part.along))
    {
    }

    CKD_INLINE void run(unsigned block) const
    {
        const unsigned piece = block % part.pieces;
        for (abi_size group = block / part.pieces; group * across < part.extent.lines;
             group += part.blocks) {
            const abi_size number = group * across + slot;
            const bool exists = number < part.extent.lines;
            const tile::line_index index(part.extent, exists ? number : 0);
            const abi_size begin = offset(index.outer, 0);
            const abi_size length =
                exists ? offset(index.outer + 1, part.extent.length) - begin : 0;
            const abi_lines from{part.x.address + begin * part.x.stride * line::bytes,
                                 part.x.stride, part.x.outer_stride, part.x.inner_stride};

            state total = join(walk(line(from, index.outer, index.inner, length), length, piece));
            if (part.pieces > 1 && !join_pieces(total, group, piece))
                return;
            if (exists && lane == 0)
                tile::line<Cfg::result_type, 4>(part.result, index.outer, index.inner, 1)[0] =
                    fold::finish(total, length);
        }
    }

  private:
    // The offsets rise, since a scan has made them so.
    CKD_INLINE abi_size offset(abi_size index, abi_size otherwise) const
    {
        if (!offset_type)
            return otherwise;
        const abi_size stated = offset_type == ABI_I32
                                    ? arch::at<const int>(part.offsets)[index]
                                    : arch::at<const abi_size>(part.offsets)[index];
        return arch::most<abi_size>(0, arch::least(stated, part.extent.length));
    }

    // The order does not depend on Cfg::rounds.
    CKD_INLINE state walk(const line &x, abi_size length, unsigned piece) const
    {
        const abi_size step = part.pieces * part.along * Cfg::run;
        abi_size first = (piece * part.along + lane) * Cfg::run;
        state total = fold::start(first < length ? first : -1);
        while (first < length) {
            typename line::run runs[Cfg::rounds];
            x.load(runs, first, step);
            CKD_UNROLL
            for (int round = 0; round < Cfg::rounds; ++round, first += step) {
                const int count = x.present(first);
                if (count == 0)
                    break;
                CKD_UNROLL
                for (int i = 0; i < Cfg::run; ++i)
                    if (i < count)
                        total = fold::take(total, runs[round].get(i), first + i);
            }
        }
        return total;
    }

    // Lane 0 of each line gets the total of its lanes, whose threads lie `gap` apart.
    CKD_INLINE state join(state total) const
    {
        const unsigned span = gap * part.along, wave = arch::wave_size;
        for (unsigned mask = gap; mask < arch::least(span, wave); mask *= 2)
            total = fold{}(total, arch::from_lane_xor(total, mask));
        if (span <= wave || part.along == 1)
            return total;
        state *const totals = reinterpret_cast<state *>(arch::lds()) + arch::thread_index();
        arch::barrier();
        *totals = total;
        arch::barrier();
        if (gap == 1) { // Each of the first lanes takes one wave's total.
            const unsigned waves = span / wave;
            total = (totals - lane)[(lane & (waves - 1)) * wave];
            for (unsigned mask = 1; mask < waves; mask *= 2)
                total = fold{}(total, arch::from_lane_xor(total, mask));
            return total;
        }
        if (lane == 0)
            for (unsigned other = arch::most(gap, wave); other < span;
                 other += arch::most(gap, wave))
                total = fold{}(total, totals[other]);
        return total;
    }

    // True in the group's last block.
    CKD_INLINE bool join_pieces(state &total, abi_size group, unsigned piece) const
    {
        state *const partials =
            arch::at<state>(part.partials) + group * part.pieces * across + slot;
        if (lane == 0)
            partials[piece * across] = total;
        if (!tile::arrives_last(tile::block_team<Cfg::threads>{},
                                arch::at<unsigned>(part.arrivals) + group, part.pieces,
                                reinterpret_cast<unsigned *>(arch::lds())))
            return false;
        total = fold::identity();
        for (unsigned other = lane; other < part.pieces; other += part.along)
            total = fold{}(total, partials[other * across]);
        total = join(total);
        return true;
    }

    const abi_reduce_part &part;
    const int offset_type;
    const unsigned across; // lines in a group
    const unsigned gap, lane, slot;
};

template <class Cfg> CKD_INLINE void reduce(const abi_reduce &args)
{
    tile::run_block<Cfg::threads>(args.signal, [&](unsigned block) {
        const reducer<Cfg> work(tile::peel_part(args.parts, block), args.offset_type);
        arch::await_previous_kernel();
        work.run(block);
    });
}
} // namespace ops
