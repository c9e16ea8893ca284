// Which tiles a worker computes, and how workers that split a tile along k add up their parts.
#pragma once
#include "arch/number.h"
#include "tile/team.h"

namespace tile
{
// Steps [begin, end) of one tile.
struct piece {
    unsigned tile, begin, end;
    unsigned layer, row, col; // in tiles
};

class scheduler
{
  public:
    CKD_INLINE scheduler(const abi_schedule &plan, unsigned worker)
        : plan(plan), cursor(worker * plan.share),
          stop(arch::least(cursor + plan.share, plan.split_tiles * plan.pitch)),
          whole(plan.split_tiles + worker)
    {
    }

    CKD_INLINE bool next(piece &work)
    {
        const unsigned per_layer = plan.tile_rows * plan.tile_cols;
        if (cursor < stop) {
            work.tile = cursor / plan.pitch;
            work.begin = cursor - work.tile * plan.pitch;
            work.end = arch::least(plan.steps, work.begin + (stop - cursor));
            cursor = (work.tile + 1) * plan.pitch;
        } else if (whole < per_layer * plan.layers) {
            work.tile = whole;
            work.begin = 0;
            work.end = plan.steps;
            whole += plan.workers;
        } else {
            return false;
        }
        work.layer = plan.layers > 1 ? work.tile / per_layer : 0;
        // Down a band of rows, then across it, and back across the next: tiles that run together
        // share operands, and a band starts on the columns that the last one left in L2.
        const unsigned tile = work.tile - work.layer * per_layer;
        const unsigned band = tile / (plan.band * plan.tile_cols);
        const unsigned within = tile - band * plan.band * plan.tile_cols;
        const unsigned height = arch::least(plan.band, plan.tile_rows - band * plan.band);
        const unsigned across = within / height;
        work.row = band * plan.band + (within - across * height);
        work.col = band % 2 ? plan.tile_cols - 1 - across : across;
        return true;
    }

  private:
    const abi_schedule &plan;
    unsigned cursor, stop, whole;
};

// One team's sums in memory, a chunk from each thread in turn.
template <class Sum, int Count, int Threads> struct partial {
    static constexpr int width = arch::chunk::holds<Sum>, chunks = Count / width;
    static_assert(Count % width == 0, "parts move in chunks");
    arch::chunk *mine;

    CKD_INLINE partial(abi_address base, unsigned slot, int rank)
        : mine(arch::at<arch::chunk>(base) + abi_size(slot) * (chunks * Threads) + rank)
    {
    }

    CKD_INLINE void store(const Sum (&sums)[Count]) const
    {
        CKD_UNROLL
        for (int i = 0; i < chunks; ++i)
            arch::store_chunk(mine + i * Threads, arch::narrow_chunk<Sum>(sums + i * width));
    }

    CKD_INLINE void add_atomically(const Sum (&sums)[Count]) const
    {
        CKD_UNROLL
        for (int i = 0; i < Count; ++i)
            arch::atomic_add(reinterpret_cast<Sum *>(mine + i / width * Threads) + i % width,
                             sums[i]);
    }

    template <class Use> CKD_INLINE void read(Use use) const
    {
        CKD_UNROLL
        for (int i = 0; i < chunks; ++i) {
            const arch::chunk values = arch::load_chunk(mine + i * Threads);
            CKD_UNROLL
            for (int j = 0; j < width; ++j)
                use(i * width + j, values.get<Sum>(j));
        }
    }
};

// Returns whether `sums` now holds the whole tile. Workers that split a tile each store their part,
// and the last to arrive adds them all in the order of k, so the bits do not depend on timing; or
// they add into one part as they come. The team is number `index` of its worker's `Teams`.
template <int Splits, int Teams, class Team, class Sum, int Count>
CKD_INLINE bool combine(Sum (&sums)[Count], const abi_schedule &plan, const piece &work,
                        unsigned worker, Team team, int index, unsigned *verdict)
{
    if (Splits == ABI_NO_SPLITS || work.end - work.begin == plan.steps)
        return true;

    const unsigned start = work.tile * plan.pitch;
    const unsigned first = start / plan.share, last = (start + plan.steps - 1) / plan.share;
    const auto part_of = [&](unsigned owner) {
        const unsigned slot = 2 * owner + (owner * plan.share < start);
        return partial<Sum, Count, Team::size>(plan.partials, slot * Teams + index, team.rank());
    };
    if constexpr (Splits == ABI_ATOMIC)
        part_of(first).add_atomically(sums);
    else
        part_of(worker).store(sums);
    unsigned *const counter = arch::at<unsigned>(plan.arrivals) + first * Teams + index;
    if (!arrives_last(team, counter, last - first + 1, verdict))
        return false;

    // The first two parts commute, so either may stay in registers.
    const unsigned held = Splits == ABI_ORDERED && worker <= first + 1 ? worker : last + 1;
    if (held != worker) {
        CKD_UNROLL
        for (Sum &sum : sums)
            sum = -Sum(0);
    }
    const unsigned end = Splits == ABI_ATOMIC ? first : last;
    // Where registers allow, several parts are on their way at once.
    constexpr int together = sizeof sums <= 64 ? 4 : 1;
    CKD_NO_UNROLL
    for (unsigned owner = first; owner <= end; owner += together) {
        if constexpr (together == 1) {
            if (owner != held)
                part_of(owner).read(
                    [&](int n, Sum value) { sums[n] = arch::plus(sums[n], value); });
        } else {
            Sum parts[together][Count];
            CKD_UNROLL
            for (int i = 0; i < together; ++i)
                part_of(arch::least(owner + i, end)).read([&](int n, Sum value) {
                    parts[i][n] = value;
                });
            CKD_UNROLL
            for (int n = 0; n < together * Count; ++n)
                if (const unsigned from = owner + n / Count; from <= end && from != held)
                    sums[n % Count] = arch::plus(sums[n % Count], parts[n / Count][n % Count]);
        }
    }
    return true;
}
} // namespace tile
