// The key at one place of each long row's order. Each launch fixes one digit of its code, from the
// highest: a row's blocks count that digit in their spans, and the last to finish chooses.
#pragma once
#include "ops/keys.h"

namespace ops
{
template <class Config> class nth_block
{
    using word = typename Config::word;
    static constexpr int threads = Config::threads, items = Config::items, tile = threads * items;
    static_assert(threads == ABI_DIGITS, "each thread has a digit");

    struct shared {
        unsigned counts[ABI_DIGITS];
        prim::block_storage<arch::u64, threads> scan;
        arch::u64 before;
        unsigned holder, verdict;
    };

  public:
    CKD_INLINE nth_block(const abi_nth &args, unsigned row)
        : args(args), lds(storage_of<shared, Config>()), row(row),
          counts(arch::at<unsigned>(args.counts) +
                 abi_size(row) * args.blocks_per_row * ABI_DIGITS),
          saved(arch::at<abi_nth_sought>(args.sought)[row])
    {
        if (args.shift + ABI_DIGIT_BITS < args.format.bits)
            sought = saved;
    }

    CKD_INLINE void run(unsigned share)
    {
        count_span(share);
        if (args.blocks_per_row > 1 && !tile::arrives_last(tile::block_team<threads>(),
                                                           arch::at<unsigned>(args.arrivals) + row,
                                                           args.blocks_per_row, &lds.verdict))
            return;
        arch::u64 total = 0;
        for (unsigned block = 0; block < args.blocks_per_row; ++block)
            total += counts[block * ABI_DIGITS + arch::thread_index()];
        const unsigned digit = locate(total) % threads;
        sought.code |= arch::u64(digit) << args.shift;
        if (args.shift == 0)
            store(find_index(find_share(digit)));
        else if (arch::thread_index() == 0)
            saved = sought;
    }

  private:
    CKD_INLINE arch::u64 rank() const { return args.place - sought.passed; }

    // Calls visit(codes, first, count) for each tile of a block's span, until that returns true.
    template <class Arrangement, class Visit>
    CKD_INLINE void walk(unsigned share, Visit visit) const
    {
        const abi_size end = arch::least((share + 1) * args.span, args.length);
        CKD_NO_UNROLL
        for (abi_size first = share * args.span; first < end; first += tile) {
            const int count = arch::least<abi_size>(end - first, tile);
            word codes[items];
            load_words<Arrangement, tile>(codes, args.pairs.keys, row, first, count);
            encode(codes, args.format);
            if (visit(codes, first, count))
                return;
        }
    }

    CKD_INLINE void count_span(unsigned share) const
    {
        using stripes = prim::striped<threads>;
        lds.counts[arch::thread_index()] = 0;
        arch::barrier();
        walk<stripes>(share, [&](const word(&codes)[items], abi_size, int count) {
            CKD_UNROLL
            for (int i = 0; i < items; ++i) {
                const word digit = word(codes[i] - sought.code) >> args.shift;
                if (digit < ABI_DIGITS && stripes::template place<items>(i) < count)
                    arch::atomic_add(lds.counts + digit, 1u);
            }
            return false;
        });
        arch::barrier();
        counts[share * ABI_DIGITS + arch::thread_index()] = lds.counts[arch::thread_index()];
    }

    // The thread whose `count` of keys holds the one sought, or else `threads`. The keys before
    // that thread's count as passed.
    CKD_INLINE unsigned locate(arch::u64 count)
    {
        arch::barrier();
        const auto scanned = prim::block_scan(count, prim::sum(), 0ull, lds.scan);
        if (rank() >= scanned.total) {
            sought.passed += scanned.total;
            return threads;
        }
        if (rank() - scanned.before < count) {
            lds.holder = arch::thread_index();
            lds.before = scanned.before;
        }
        arch::barrier();
        sought.passed += lds.before;
        return lds.holder;
    }

    CKD_INLINE unsigned find_share(unsigned digit)
    {
        CKD_NO_UNROLL
        for (unsigned first = 0; first < args.blocks_per_row; first += threads) {
            const unsigned block = first + arch::thread_index();
            const unsigned holder =
                locate(block < args.blocks_per_row ? counts[block * ABI_DIGITS + digit] : 0);
            if (holder < threads)
                return first + holder;
        }
        return 0;
    }

    // One thread gets the index, and the others -1. It is 0 if the keys have changed meanwhile.
    CKD_INLINE abi_size find_index(unsigned share)
    {
        using blocks = prim::blocked<threads>;
        abi_size index = arch::thread_index() ? -1 : 0;
        walk<blocks>(share, [&](const word(&codes)[items], abi_size first, int count) {
            unsigned equal = 0;
            CKD_UNROLL
            for (int i = 0; i < items; ++i)
                equal |= (codes[i] == sought.code && blocks::template place<items>(i) < count) << i;
            const unsigned holder = locate(arch::count_bits(equal));
            if (holder == threads)
                return false;
            for (unsigned i = 0; i < rank(); ++i)
                equal &= equal - 1;
            index = holder == unsigned(arch::thread_index())
                        ? first + blocks::template place<items>(arch::lowest_bit(equal))
                        : -1;
            return true;
        });
        return index;
    }

    CKD_INLINE void store(abi_size index) const
    {
        if (index < 0)
            return;
        with_width<word>(args.pairs.keys.bytes, [&](auto *type) {
            *row_of(type, args.pairs.sorted_keys, row) = row_of(type, args.pairs.keys, row)[index];
        });
        with_row<arch::u64>(args.pairs.sorted_values, row, [&](auto *start) { *start = index; });
    }

    const abi_nth &args;
    shared &lds;
    const unsigned row;
    unsigned *const counts;
    abi_nth_sought &saved;
    abi_nth_sought sought{};
};

template <class Config> CKD_INLINE void nth(const abi_nth &args)
{
    tile::run_block<Config::threads>(args.signal, [&](unsigned block) {
        arch::await_previous_kernel();
        nth_block<Config>(args, block / args.blocks_per_row).run(block % args.blocks_per_row);
    });
}
} // namespace ops
