// Moves the elements that are flagged, or that start a run, to the front. Each of the others takes
// a place from the back, for itself or for a zero.
#pragma once
#include "tile/heads.h"
#include "tile/signal.h"
#include "tile/sweep.h"

namespace ops
{
template <class Cfg> class selector
{
    using line = tile::line<Cfg::x_type, Cfg::run>;
    using bits = typename line::bits;
    static constexpr int waves = Cfg::threads / arch::wave_size;
    static constexpr int step = arch::wave_size * Cfg::run, stretch = step * Cfg::rounds;
    using sweep = tile::sweep<arch::u64, prim::sum, Cfg::threads, waves>;

    struct storage {
        typename sweep::storage tiles;
        bits sorted[waves][stretch];
    };
    static_assert(sizeof(storage) <= Cfg::lds_bytes, "the host's estimate");

    // Puts the wave's chosen elements at the front of `sorted`, and counts them.
    static CKD_INLINE int sort(const abi_select &args, abi_size start, bits *sorted)
    {
        const line x(args.x, args.length);
        const int own = arch::lane_index() * Cfg::run;
        typename line::run runs[Cfg::rounds];
        tile::element_run<1, Cfg::run> flags[Cfg::rounds];
        if constexpr (Cfg::heads == ABI_HEADS_BY_FLAG)
            tile::line<ABI_BOOL, Cfg::run>(args.flags, args.length).load(flags, start + own, step);
        x.load(runs, start + own, step);

        if (args.sweep.ahead && arch::thread_index() == 0) {
            const abi_size later = start + abi_size(args.sweep.ahead) * waves * stretch;
            x.prefetch(later, waves * stretch);
            if constexpr (Cfg::heads == ABI_HEADS_BY_FLAG)
                tile::line<ABI_BOOL, Cfg::run>(args.flags, args.length)
                    .prefetch(later, waves * stretch);
        }

        int kept = 0;
        CKD_UNROLL
        for (int round = 0; round < Cfg::rounds; ++round) {
            const int first = round * step + own;
            const unsigned mask = Cfg::heads == ABI_HEADS_BY_FLAG
                                      ? tile::flagged(flags[round])
                                      : tile::run_starts(x, runs[round], start + first);
            const prim::scanned<int> lanes =
                prim::wave_scan(arch::count_bits(mask), prim::sum{}, 0);
            int rank = kept + lanes.before;
            CKD_UNROLL
            for (int i = 0; i < Cfg::run; ++i) {
                if (mask >> i & 1)
                    sorted[rank++] = runs[round].get(i);
                else if (!Cfg::compacts)
                    sorted[stretch - 1 - (first + i - rank)] = runs[round].get(i);
            }
            kept += lanes.total;
        }
        return kept;
    }

    // The wave's stores are aligned to their own width, so that only those at the ends are partial.
    template <class Source> static CKD_INLINE void write(bits *to, int count, Source source)
    {
        int i = arch::lane_index() -
                int(reinterpret_cast<abi_address>(to) / sizeof(bits) % arch::wave_size);
        if (i >= 0 && i < count)
            to[i] = source(i);
        for (i += arch::wave_size; i < count; i += arch::wave_size)
            to[i] = source(i);
    }

  public:
    static CKD_INLINE void run(const abi_select &args, unsigned block)
    {
        storage &lds = *reinterpret_cast<storage *>(arch::lds());
        sweep tiles(args.sweep, block, 0, lds.tiles);
        const int wave = arch::wave_index();
        const abi_size start = (abi_size(tiles.tile) * waves + wave) * stretch;
        const int kept = sort(args, start, lds.sorted[wave]);
        tiles.give(wave, kept);
        tiles.meet();

        const abi_size before = tiles.before(wave);
        const int present =
            int(arch::most<abi_size>(0, arch::least<abi_size>(args.length - start, stretch)));
        const int others = present - kept;
        bits *const result = arch::at<bits>(args.result);
        const bits *const sorted = lds.sorted[wave];
        write(result + before, kept, [&](int i) { return sorted[i]; });
        write(result + (args.length - (start - before) - others), others,
              [&](int i) { return Cfg::compacts ? bits(0) : sorted[stretch - others + i]; });
        if (tiles.tile + 1 == args.sweep.tiles && arch::thread_index() == Cfg::threads - 1)
            *arch::at<abi_size>(args.count) = before + kept;
        tiles.finish();
    }
};

template <class Cfg> CKD_INLINE void select(const abi_select &args)
{
    tile::run_block<Cfg::threads>(args.signal, [&](unsigned block) {
        arch::await_previous_kernel();
        selector<Cfg>::run(args, block);
    });
}
} // namespace ops
