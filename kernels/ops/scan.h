// Scans each line of x, starting afresh at each head. With Cfg::compacts it stores only the total
// and the first key of each run, and with no x it counts the run's elements.
#pragma once
#include "tile/fold.h"
#include "tile/heads.h"
#include "tile/signal.h"
#include "tile/sweep.h"

namespace ops
{
// What a lane holds of a line: `Rounds` runs, which start `step` elements apart.
template <class Cfg, int Rounds> class scan_share
{
    static constexpr int x_type = Cfg::x_type ? Cfg::x_type : ABI_BOOL;
    static constexpr bool has_heads = Cfg::heads != ABI_NO_HEADS;
    using fold = tile::value_fold<x_type, Cfg::result_type, Cfg::fold>;
    using number = typename fold::state;
    using x_line = tile::line<x_type, Cfg::run>;
    using key_line = tile::line<Cfg::key_type, Cfg::run>;
    using result_line = tile::line<Cfg::result_type, Cfg::run>;
    static_assert(Rounds * Cfg::run <= 64, "a bit for each head");

    struct since_head {
        arch::either<Cfg::compacts, arch::u64, unsigned> heads; // how many, or whether any
        number value;
    };
    struct join_at_heads {
        CKD_INLINE since_head operator()(since_head a, since_head b) const
        {
            return {Cfg::compacts ? a.heads + b.heads : a.heads | b.heads,
                    b.heads ? b.value : fold{}(a.value, b.value)};
        }
    };

  public:
    using state = arch::either<has_heads, since_head, number>;
    using op = arch::either<has_heads, join_at_heads, fold>;

    static CKD_INLINE state identity()
    {
        if constexpr (has_heads)
            return {0, fold::identity()};
        else
            return fold::identity();
    }

    CKD_INLINE scan_share(const abi_scan &args, tile::line_index index, abi_size length,
                          abi_size first, int step)
        : args(args), result(args.result, index.outer, index.inner, length), first(first),
          step(step)
    {
        if constexpr (Cfg::x_type != 0)
            x_line(args.x, index.outer, index.inner, length).load(runs, first, step);
        if constexpr (has_heads) {
            const key_line keys(args.heads, length);
            typename key_line::run loaded[Rounds];
            keys.load(loaded, first, step);
            CKD_UNROLL
            for (int round = 0; round < Rounds; ++round) {
                if constexpr (Cfg::heads == ABI_HEADS_BY_FLAG)
                    heads |= arch::u64(tile::flagged(loaded[round])) << round * Cfg::run;
                else
                    heads |= arch::u64(tile::run_starts(keys, loaded[round], first + round * step))
                             << round * Cfg::run;
            }
        }
    }

    // If there is only one line.
    static CKD_INLINE void prefetch(const abi_scan &args, abi_size start, int count)
    {
        if constexpr (Cfg::x_type != 0)
            x_line(args.x, args.extent.length).prefetch(start, count);
        if constexpr (has_heads)
            key_line(args.heads, args.extent.length).prefetch(start, count);
    }

    // Elements past the line's end spoil only what comes after them.
    CKD_INLINE state total(int round) const
    {
        state sum = element(round, 0);
        CKD_UNROLL
        for (int i = 1; i < Cfg::run; ++i)
            sum = op{}(sum, element(round, i));
        return sum;
    }

    CKD_INLINE void store(int round, state before) const
    {
        typename result_line::run scanned{};
        CKD_UNROLL
        for (int i = 0; i < Cfg::run; ++i) {
            const state through = op{}(before, element(round, i));
            if constexpr (Cfg::compacts)
                store_total(first + round * step + i, before, through);
            else if (args.is_exclusive)
                scanned.put(i, encode(is_head(round, i) ? identity() : before));
            else
                scanned.put(i, encode(through));
            before = through;
        }
        if constexpr (!Cfg::compacts)
            result.store(first + round * step, scanned);
    }

  private:
    CKD_INLINE bool is_head(int round, int i) const { return heads >> (round * Cfg::run + i) & 1; }

    CKD_INLINE state element(int round, int i) const
    {
        const number value = Cfg::x_type ? arch::decode<number>(x_type, runs[round].get(i)) : 1;
        if constexpr (has_heads)
            return {is_head(round, i), value};
        else
            return value;
    }

    static CKD_INLINE typename result_line::bits encode(state total)
    {
        if constexpr (has_heads)
            return fold::finish(total.value, 1);
        else
            return fold::finish(total, 1);
    }

    // Each element that starts no run zeroes one of the places that no run needs.
    CKD_INLINE void store_total(abi_size index, state before, state through) const
    {
        const abi_size length = args.extent.length;
        const key_line firsts(args.firsts, length);
        if (index >= length)
            return;
        if (through.heads == before.heads) {
            const abi_size spare = length - 1 - (index - before.heads);
            result[spare] = 0;
            firsts[spare] = 0;
        } else {
            firsts[before.heads] = key_line(args.heads, length)[index];
            if (index > 0)
                result[before.heads - 1] = encode(before);
        }
        if (index + 1 == length) {
            result[through.heads - 1] = encode(through);
            *arch::at<abi_size>(args.count) = through.heads;
        }
    }

    const abi_scan &args;
    const result_line result;
    const abi_size first;
    const int step;
    typename x_line::run runs[Rounds];
    arch::u64 heads = 0;
};

// The order of a sum depends on the tile's size, but not on how many threads share it.
template <class Cfg> CKD_INLINE void scan_tile(const abi_scan &args, unsigned block)
{
    using share = scan_share<Cfg, Cfg::rounds>;
    using state = typename share::state;
    constexpr int stretch = arch::wave_size * Cfg::run;
    constexpr int stretches = Cfg::threads / arch::wave_size * Cfg::rounds;
    using sweep = tile::sweep<state, typename share::op, Cfg::threads, stretches>;
    static_assert(sizeof(typename sweep::storage) <= Cfg::lds_bytes, "the host's estimate");

    sweep tiles(args.sweep, block, share::identity(),
                *reinterpret_cast<typename sweep::storage *>(arch::lds()));
    const int mine = arch::wave_index() * Cfg::rounds;
    const share items(args, {args.extent, tiles.line}, args.extent.length,
                      (abi_size(tiles.tile) * stretches + mine) * stretch +
                          arch::lane_index() * Cfg::run,
                      stretch);
    if (args.sweep.ahead && arch::thread_index() == 0)
        share::prefetch(args, abi_size(tiles.tile + args.sweep.ahead) * stretches * stretch,
                        stretches * stretch);
    state before[Cfg::rounds];
    CKD_UNROLL
    for (int round = 0; round < Cfg::rounds; ++round) {
        const auto lanes =
            prim::wave_scan(items.total(round), typename share::op{}, share::identity());
        before[round] = lanes.before;
        tiles.give(mine + round, lanes.total);
    }
    tiles.meet();
    CKD_UNROLL
    for (int round = 0; round < Cfg::rounds; ++round)
        items.store(round, typename share::op{}(tiles.before(mine + round), before[round]));
    tiles.finish();
}

// For lines that are short, or many and side by side: `along` lanes walk each.
template <class Cfg> CKD_INLINE void scan_lines(const abi_scan &args, unsigned block)
{
    using share = scan_share<Cfg, 1>;
    const typename share::op op;
    const int along = args.along, lane = arch::thread_index() & (along - 1);
    const int shift = arch::lowest_bit(args.along), across = Cfg::threads >> shift;
    for (abi_size group = abi_size(block) * across; group < args.extent.lines;
         group += abi_size(args.sweep.blocks) * across) {
        const abi_size number = group + (arch::thread_index() >> shift);
        const bool exists = number < args.extent.lines;
        const tile::line_index index(args.extent, exists ? number : 0);
        auto carry = share::identity();
        for (abi_size first = 0; first < args.extent.length; first += along * Cfg::run) {
            const share items(args, index, exists ? args.extent.length : 0, first + lane * Cfg::run,
                              0);
            auto through = items.total(0), before = carry;
            if (along > 1) {
                through = prim::wave_inclusive_scan(through, op, along);
                const auto below = arch::from_lane_below(through, 1);
                if (lane > 0)
                    before = op(carry, below);
                through = arch::from_lane(through, arch::lane_index() | (along - 1));
            }
            items.store(0, before);
            carry = op(carry, through);
        }
    }
}

template <class Cfg> CKD_INLINE void scan(const abi_scan &args)
{
    tile::run_block<Cfg::threads>(args.signal, [&](unsigned block) {
        arch::await_previous_kernel();
        if (Cfg::compacts && args.extent.length == 0)
            *arch::at<abi_size>(args.count) = 0;
        else if (Cfg::compacts || args.along == 0)
            scan_tile<Cfg>(args, block);
        else
            scan_lines<Cfg>(args, block);
    });
}
} // namespace ops
