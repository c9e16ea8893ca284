// Counts elements by bin.
#pragma once
#include "prim/histogram.h"
#include "tile/line.h"
#include "tile/signal.h"

namespace ops
{
template <class Cfg> class bin_counter
{
    using line = tile::line<Cfg::x_type, Cfg::run>;
    using number = tile::exact_number<Cfg::x_type>;
    // Bytes are counted by their bits, and each block finds the bins of those 256 at its end.
    static constexpr bool by_bits = line::bytes == 1;
    static constexpr unsigned nowhere = ~0u;

  public:
    CKD_INLINE explicit bin_counter(const abi_histogram &args)
        : args(args), counts(reinterpret_cast<unsigned *>(arch::lds()) + 4),
          totals(arch::at<arch::u64>(args.totals)), slots(by_bits ? 256 : args.bins),
          is_local(by_bits || args.task == ABI_COUNT_IN_LDS)
    {
    }

    CKD_INLINE void run(unsigned block) const
    {
        if (is_local)
            prim::histogram_clear<Cfg::threads>(counts, slots * args.copies);
        arch::await_previous_kernel();
        if (args.task == ABI_MOVE_TOTALS)
            return move_totals(block, args.blocks);
        constexpr bool can_shift = !by_bits && !arch::floating<number>;
        if (can_shift && args.shift >= 0)
            count<can_shift>(block);
        else
            count<false>(block);
        if (!is_local)
            return;
        arch::barrier();
        const bool is_alone = !by_bits && args.blocks == 1;
        for (unsigned slot = arch::thread_index(); slot < slots; slot += Cfg::threads) {
            const arch::u64 sum = sum_of_copies(slot);
            const unsigned bin =
                by_bits ? exact_bin(arch::decode<double>(Cfg::x_type, slot)) : slot;
            if (is_alone)
                store(bin, sum);
            else if (sum && bin != nowhere)
                arch::atomic_add(totals + bin, sum);
        }
        if (!is_alone && args.task == ABI_COUNT_IN_LDS &&
            tile::arrives_last(tile::block_team<Cfg::threads>{}, arch::at<unsigned>(args.arrivals),
                               args.blocks, reinterpret_cast<unsigned *>(arch::lds())))
            move_totals(0, 1);
    }

  private:
    CKD_INLINE double edge(unsigned index) const
    {
        if (args.edge_type)
            return arch::load_as<double>(args.edge_type, args.edges.address,
                                         index * args.edges.stride);
        return index == args.bins ? args.upper
                                  : args.lower + arch::rounded_product(index, args.width);
    }

    CKD_INLINE unsigned exact_bin(double value) const
    {
        unsigned bin = 0, end = args.bins;
        if (!args.edge_type && value >= args.lower && value <= args.upper) {
            const unsigned guess = arch::convert<unsigned>((value - args.lower) / args.width);
            bin = arch::least(arch::most(guess, 1u) - 1, args.bins - 1);
            end = arch::least(guess + 2, args.bins);
        } else if (!args.edge_type || !(value >= edge(0) && value <= edge(args.bins))) {
            return nowhere;
        }
        while (end - bin > 1) {
            const unsigned middle = (bin + end) / 2;
            if (value >= edge(middle))
                bin = middle;
            else
                end = middle;
        }
        return bin;
    }

    // False if only exact_bin() can tell.
    template <bool ByShift>
    CKD_INLINE bool quick_slot(typename line::bits element, unsigned &slot) const
    {
        const number value = arch::decode<number>(Cfg::x_type, element);
        if constexpr (by_bits) {
            slot = element;
            return true;
        } else if constexpr (ByShift) {
            const arch::u64 index = arch::u64(value) - args.first;
            slot = index <= arch::u64(args.bins) << args.shift
                       ? arch::least(unsigned(index >> args.shift), args.bins - 1)
                       : nowhere;
            return true;
        }
        // Adding a number whose last place is 1 rounds to the nearest bin's middle.
        const float place = (float(value) - args.origin) * args.scale - 0.5f;
        const float anchored = place + 0x1.8p23f, off = place - (anchored - 0x1.8p23f);
        slot = arch::bits_as<unsigned>(anchored) - arch::bits_as<unsigned>(0x1.8p23f);
        return arch::bits_as<float>(arch::bits_as<unsigned>(off) & ~0u >> 1) < args.reach;
    }

    template <bool InLds> CKD_INLINE void add(unsigned slot) const
    {
        if (!by_bits && slot >= slots)
            return;
        if (InLds || is_local)
            arch::atomic_add(
                counts + (arch::thread_index() & (args.copies - 1)) + slot * args.copies, 1u);
        else
            arch::atomic_add(totals + slot, 1ull);
    }

    // Gives a bit for each element that it leaves to exact_bin(). In the usual case every element
    // is present, and the counts are in LDS.
    template <bool Usual, bool ByShift>
    CKD_INLINE unsigned add_runs(const line &x, const typename line::run (&runs)[Cfg::rounds],
                                 abi_size first, abi_size step) const
    {
        unsigned doubtful = 0;
        CKD_UNROLL
        for (int round = 0; round < Cfg::rounds; ++round) {
            const int present = Usual ? Cfg::run : x.present(first + round * step);
            CKD_UNROLL
            for (int i = 0; i < Cfg::run; ++i) {
                unsigned slot;
                const bool is_sure = quick_slot<ByShift>(runs[round].get(i), slot);
                if (i < present && is_sure)
                    add<Usual>(slot);
                if constexpr (!by_bits)
                    doubtful |= unsigned(i < present && !is_sure) << (round * Cfg::run + i);
            }
        }
        return doubtful;
    }

    template <bool ByShift> CKD_INLINE void count(unsigned block) const
    {
        const line x(args.x, 1, args.length);
        constexpr int step = Cfg::threads * Cfg::run, tile = Cfg::rounds * step;
        for (abi_size start = abi_size(block) * tile; start < args.length;
             start += args.blocks * tile) {
            const abi_size first = start + arch::thread_index() * Cfg::run;
            typename line::run runs[Cfg::rounds];
            x.load(runs, first, step);
            if (arch::thread_index() == 0)
                x.prefetch(start + args.blocks * tile, tile);
            unsigned doubtful = is_local && start + tile <= args.length
                                    ? add_runs<true, ByShift>(x, runs, first, step)
                                    : add_runs<false, ByShift>(x, runs, first, step);
            // These are loaded again, which keeps the long way to a bin in one copy.
            for (; doubtful; doubtful &= doubtful - 1) {
                const int item = arch::lowest_bit(doubtful);
                add<false>(exact_bin(arch::decode<double>(
                    Cfg::x_type, x[first + item / Cfg::run * step + item % Cfg::run])));
            }
        }
    }

    // Neighbouring threads start at different copies, which lie in different banks.
    CKD_INLINE unsigned sum_of_copies(unsigned slot) const
    {
        unsigned sum = 0;
        for (unsigned copy = 0; copy < args.copies; ++copy)
            sum += counts[slot * args.copies + ((slot + copy) & (args.copies - 1))];
        return sum;
    }

    CKD_INLINE void store(unsigned bin, arch::u64 total) const
    {
        arch::store_bits(arch::element_bytes(args.result_type), args.result.address,
                         bin * args.result.stride, total);
    }

    CKD_INLINE void move_totals(unsigned block, unsigned blocks) const
    {
        for (unsigned bin = block * Cfg::threads + arch::thread_index(); bin < args.bins;
             bin += blocks * Cfg::threads) {
            store(bin, totals[bin]);
            totals[bin] = 0;
        }
    }

    const abi_histogram &args;
    unsigned *const counts;
    arch::u64 *const totals;
    const unsigned slots;
    const bool is_local;
};

template <class Cfg> CKD_INLINE void histogram(const abi_histogram &args)
{
    static_assert(arch::element_bytes(Cfg::x_type) == 1 || Cfg::rounds * Cfg::run <= 32,
                  "a bit for each element in doubt");
    tile::run_block<Cfg::threads>(args.signal,
                                  [&](unsigned block) { bin_counter<Cfg>(args).run(block); });
}
} // namespace ops
