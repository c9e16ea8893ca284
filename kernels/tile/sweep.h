// A scan across blocks, in one pass.
//
// Tiles are the leaves of a fixed tree. The last tile under a node publishes the node's total, and
// a tile folds the elder siblings of each of its ancestors. So the order of a sum never depends on
// timing, and no chain of waits is longer than the tree is high. Blocks draw their tiles in the
// order in which they start, so they wait only for blocks that are running.
#pragma once
#include "arch/atomic.h"
#include "prim/load.h"
#include "prim/scan.h"
#include "tile/line.h"

namespace tile
{
// A tile is made of `Stretches`, each of which one wave totals.
template <class T, class Op, int Threads, int Stretches> class sweep
{
    static constexpr int radix = ABI_SWEEP_RADIX, node_words = sizeof(T) / 4;
    struct pieces {
        unsigned each[node_words];
    };

  public:
    struct storage {
        unsigned ticket;
        T stretches[Stretches], levels[ABI_SWEEP_LEVELS];
    };

    unsigned line, tile;

    CKD_INLINE sweep(const abi_sweep &plan, unsigned block, T identity, storage &lds)
        : line(block), tile(0), plan(plan), identity(identity), lds(lds), earlier(identity)
    {
        if (plan.tiles == 1)
            return;
        if (arch::thread_index() == 0) {
            lds.ticket = arch::atomic_add(counter(0), 1u);
            if (lds.ticket + 1 == plan.blocks)
                arch::store_relaxed(counter(0), 0u);
        }
        arch::barrier();
        line = lds.ticket / plan.tiles;
        tile = lds.ticket % plan.tiles;
    }

    // Every lane of the wave gives the same total.
    CKD_INLINE void give(int stretch, T total)
    {
        if (arch::lane_index() == 0)
            lds.stretches[stretch] = total;
    }

    // For the whole block, once every stretch has been given.
    CKD_INLINE void meet()
    {
        arch::barrier();
        if (arch::wave_index() == 0)
            publish(scan_stretches());
        for (unsigned level = arch::wave_index(); level < plan.levels;
             level += Threads / arch::wave_size) {
            const T total = elder_siblings(level);
            if (arch::lane_index() == 0)
                lds.levels[level] = total;
        }
        arch::barrier();
        CKD_NO_UNROLL
        for (unsigned level = 0; level < plan.levels; ++level)
            earlier = Op{}(lds.levels[level], earlier);
        // No fence is needed: some block has seen each published word before it counts itself.
        if (plan.dirty_words && arch::thread_index() == 0)
            departed = arch::atomic_add(counter(1), 1u);
    }

    // The total of all that comes before a stretch in its line.
    CKD_INLINE T before(int stretch) const { return Op{}(earlier, lds.stretches[stretch]); }

    // The last block to have met the others wipes the tree.
    CKD_INLINE void finish() const
    {
        if (!plan.dirty_words || arch::wave_index() != 0 ||
            arch::from_lane(departed, 0) + 1 != plan.blocks)
            return;
        for (unsigned i = 2 * arch::lane_index(); i < plan.dirty_words; i += 2 * arch::wave_size)
            arch::store_chunk(arch::at<arch::u64>(plan.words) + i, {});
        *counter(1) = 0;
    }

  private:
    CKD_INLINE unsigned *counter(int index) const
    {
        return arch::at<unsigned>(plan.counters) + index;
    }

    CKD_INLINE T scan_stretches()
    {
        constexpr int each = (Stretches + arch::wave_size - 1) / arch::wave_size;
        T totals[each];
        prim::load<prim::blocked<arch::wave_size>>(totals, lds.stretches, Stretches, identity);
        const prim::scanned<T> lanes =
            prim::wave_scan(prim::thread_reduce(totals, Op{}), Op{}, identity);
        prim::thread_exclusive_scan(totals, Op{}, lanes.before);
        prim::store<prim::blocked<arch::wave_size>>(lds.stretches, totals, Stretches);
        return lanes.total;
    }

    // The words of the first sibling of the tile's ancestor at a level, and that one's rank.
    CKD_INLINE arch::u64 *siblings(unsigned level, int &rank) const
    {
        abi_size first = abi_size(line) * plan.nodes;
        unsigned index = tile, count = plan.tiles;
        CKD_NO_UNROLL
        for (; level > 0; --level, index /= radix, count /= radix)
            first += count;
        rank = index % radix;
        return arch::at<arch::u64>(plan.words) + (first + index - rank) * node_words;
    }

    CKD_INLINE T elder_siblings(unsigned level) const
    {
        int rank;
        const arch::u64 *const words = siblings(level, rank);
        T total = identity;
        if (arch::lane_index() < rank) {
            pieces seen;
            for (;; arch::pause()) {
                bool is_whole = true;
                CKD_UNROLL
                for (int i = 0; i < node_words; ++i) {
                    const arch::u64 word =
                        arch::load_relaxed(words + arch::lane_index() * node_words + i);
                    seen.each[i] = unsigned(word);
                    is_whole &= word >> 32 != 0;
                }
                if (is_whole)
                    break;
            }
            total = arch::bits_as<T>(seen);
        }
        return arch::from_lane(prim::wave_reduce_in_order<radix>(total, Op{}), 0);
    }

    // Nobody reads a youngest sibling, so the tile publishes its highest node that is none.
    CKD_INLINE void publish(T total) const
    {
        if (tile + 1 == plan.tiles)
            return;
        int rank;
        arch::u64 *words = siblings(0, rank);
        for (unsigned level = 0; rank == radix - 1; words = siblings(++level, rank))
            total = Op{}(elder_siblings(level), total);
        const pieces told = arch::bits_as<pieces>(total);
        CKD_UNROLL
        for (int i = 0; i < node_words; ++i)
            if (arch::lane_index() == 0)
                arch::store_relaxed(words + rank * node_words + i, 1ull << 32 | told.each[i]);
    }

    const abi_sweep &plan;
    const T identity;
    storage &lds;
    T earlier;
    unsigned departed = 0;
};
} // namespace tile
