// Which tiles a worker computes, and how workers that split a tile along k add up their parts.
#pragma once
#include "arch/number.h"
#include "tile/team.h"

namespace tile
{
// Steps [begin, end) of one tile.
struct piece {
    unsigned tile, begin, end;
    unsigned row, col; // in tiles
};

class scheduler
{
  public:
    CKD_INLINE scheduler(const abi_schedule &plan, unsigned worker)
        : plan(plan), cursor(worker * plan.share),
          stop(arch::least(cursor + plan.share, plan.split_tiles * plan.steps)),
          whole(plan.split_tiles + worker)
    {
    }

    CKD_INLINE bool next(piece &work)
    {
        if (cursor < stop) {
            work.tile = cursor / plan.steps;
            work.begin = cursor - work.tile * plan.steps;
            work.end = arch::least(plan.steps, work.begin + (stop - cursor));
            cursor += work.end - work.begin;
        } else if (whole < plan.tile_rows * plan.tile_cols) {
            work.tile = whole;
            work.begin = 0;
            work.end = plan.steps;
            whole += plan.workers;
        } else {
            return false;
        }
        // Down a band of rows, then across it, and back across the next: tiles that run together
        // share operands, and a band starts on the columns that the last one left in L2.
        const unsigned band = work.tile / (plan.band * plan.tile_cols);
        const unsigned within = work.tile - band * plan.band * plan.tile_cols;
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

// Returns whether `sums` now holds the whole tile. Workers that split a tile each store their part,
// and the last to arrive adds them all in the order of k, so the bits do not depend on timing. The
// team is number `index` of its worker's `Teams`.
template <int Teams, class Team, int Count>
CKD_INLINE bool combine(float (&sums)[Count], const abi_schedule &plan, const piece &work,
                        unsigned worker, Team team, int index, unsigned *verdict)
{
    static_assert(Count % 4 == 0, "parts move in chunks");
    if (work.end - work.begin == plan.steps)
        return true;

    const unsigned start = work.tile * plan.steps;
    const unsigned first = start / plan.share, last = (start + plan.steps - 1) / plan.share;
    const auto part_of = [&](unsigned owner) {
        const unsigned slot = 2 * owner + (owner * plan.share < start);
        return arch::at<arch::chunk>(plan.partials) +
               (slot * Teams + index) * (Count / 4 * Team::size) + team.rank();
    };

    arch::chunk *const mine = part_of(worker);
    CKD_UNROLL
    for (int i = 0; i < Count / 4; ++i) {
        arch::chunk values;
        CKD_UNROLL
        for (int j = 0; j < 4; ++j)
            values.put(j, sums[4 * i + j]);
        arch::store_chunk(mine + i * Team::size, values);
    }
    unsigned *const counter = arch::at<unsigned>(plan.arrivals) + first * Teams + index;
    if (!arrives_last(team, counter, last - first + 1, verdict))
        return false;

    // The first two parts commute, so either may stay in registers.
    const unsigned held = worker <= first + 1 ? worker : last + 1;
    if (held != worker) {
        CKD_UNROLL
        for (float &sum : sums)
            sum = -0.0f;
    }
    CKD_NO_UNROLL
    for (unsigned owner = first; owner <= last; ++owner) {
        if (owner == held)
            continue;
        const arch::chunk *const part = part_of(owner);
        CKD_UNROLL
        for (int i = 0; i < Count / 4; ++i) {
            const arch::chunk values = arch::load_chunk(part + i * Team::size);
            CKD_UNROLL
            for (int j = 0; j < 4; ++j)
                sums[4 * i + j] += values.get<float>(j);
        }
    }
    return true;
}
} // namespace tile
