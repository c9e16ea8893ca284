// One pass of a radix sort over long rows, which reads and writes each pair once. A block orders a
// tile by one digit in LDS, and learns from the tiles before it where each digit's run goes.
// Tiles are taken by ticket, so a block only ever waits for one that is running.
#pragma once
#include "ops/keys.h"

namespace ops
{
// What a tile has told the later ones of one digit: its own count, and then where its run ends.
// Two bits say which. Their meaning moves on with each pass, so the words need no clearing.
template <class Index> class sweep_progress
{
  public:
    CKD_INLINE sweep_progress(const abi_sort_sweep &args, unsigned tile)
        : own(arch::at<Index>(args.progress) + abi_size(tile) * ABI_DIGITS + arch::thread_index()),
          counted(Index(2 * args.pass + 1) * ended)
    {
    }

    CKD_INLINE void tell_count(Index count) const { arch::store_relaxed(own, counted + count); }
    CKD_INLINE void tell_end(Index end) const
    {
        arch::store_relaxed(own, counted + ended + end % ended);
    }

    // Where this tile's run starts. It reads `Window` earlier tiles at once.
    template <int Window> CKD_INLINE Index look_back() const
    {
        static_assert(Window <= ABI_LOOK_BACK);
        Index start = 0;
        CKD_NO_UNROLL
        for (const Index *nearest = own - ABI_DIGITS;; nearest -= Window * ABI_DIGITS) {
            Index seen[Window];
            CKD_UNROLL
            for (int i = 0; i < Window; ++i)
                seen[i] = arch::load_relaxed(nearest - i * ABI_DIGITS);
            CKD_UNROLL
            for (int i = 0; i < Window; ++i) {
                Index word = seen[i] - counted;
                while (word >= 2 * ended) {
                    arch::pause();
                    word = arch::load_relaxed(nearest - i * ABI_DIGITS) - counted;
                }
                start += word;
                if (word >= ended)
                    return start - ended;
            }
        }
    }

  private:
    static constexpr Index ended = Index(1) << (8 * sizeof(Index) - 2);
    Index *own;
    Index counted;
};

template <class Config> class sweep
{
    using word = typename Config::word;
    using value = typename Config::value;
    using index = typename Config::index;
    static constexpr int threads = Config::threads, items = Config::items, tile = threads * items;
    static constexpr bool has_values = !arch::same<value, prim::no_value>;
    static constexpr int sector =
        sizeof(word) == 8 && sizeof(value) != 4 ? 4 : 8; // items, in 32 bytes
    static constexpr int turns = 8;                      // stores that a lane has under way

    struct shared {
        prim::sort_storage<word, value, threads, items> sorted;
        index shifts[ABI_DIGITS]; // from a place in the tile to one in the row
        prim::block_storage<index, threads> scan;
        unsigned ticket;
    };

  public:
    CKD_INLINE explicit sweep(const abi_sort_sweep &args)
        : args(args), lds(storage_of<shared, Config>())
    {
        if (arch::thread_index() == 0)
            lds.ticket = arch::atomic_add(arch::at<unsigned>(args.ticket), 1u);
        arch::barrier();
        ticket = lds.ticket;
        row = ticket / args.tiles_per_row;
        first = index(ticket % args.tiles_per_row) * tile;
        count = arch::least<index>(index(args.length) - first, tile);
    }

    CKD_INLINE void run()
    {
        word keys[items];
        value values[items];
        load_words<prim::wave_striped, tile>(keys, args.pairs.keys, row, first, count);
        if constexpr (has_values)
            load_values(values);
        const prim::digit_pack<items> digits = digits_of(keys);

        const unsigned own_count = prim::rank_count(digits, lds.sorted.ranks);
        const bool owns_digit = arch::thread_index() < ABI_DIGITS;
        const sweep_progress<index> progress(args, ticket);
        index start = 0;
        if (first == 0)
            start = start_in_row(owns_digit);
        if (owns_digit)
            first == 0 ? progress.tell_end(start + own_count) : progress.tell_count(own_count);

        const unsigned start_in_tile = prim::rank_prepare(own_count, lds.sorted.ranks);
        prim::rank_place(digits, lds.sorted.ranks,
                         [&](int i, unsigned place) { lds.sorted.put(place, keys[i], values[i]); });
        if (owns_digit) {
            if (first != 0) {
                start = progress.template look_back<Config::window>();
                progress.tell_end(start + own_count);
            }
            lds.shifts[arch::thread_index()] = start - start_in_tile;
        }
        arch::barrier();
        scatter();
    }

  private:
    template <class Visit> CKD_INLINE void with_digit(Visit visit) const
    {
        const unsigned bit = args.pass * ABI_DIGIT_BITS;
        with_coder<word>(args.format, bit,
                         arch::least<unsigned>(args.format.bits - bit, ABI_DIGIT_BITS), visit);
    }

    CKD_INLINE void load_values(value (&values)[items]) const
    {
        if (args.pairs.values.address)
            return load_words<prim::wave_striped, tile>(values, args.pairs.values, row, first,
                                                        count);
        CKD_UNROLL
        for (int i = 0; i < items; ++i)
            values[i] = first + prim::wave_striped::place<items>(i);
    }

    // Items past the row's end get the last digit, so they stay at the end of the tile.
    CKD_INLINE prim::digit_pack<items> digits_of(const word (&keys)[items]) const
    {
        prim::digit_pack<items> digits{};
        with_digit([&](auto digit) {
            CKD_UNROLL
            for (int i = 0; i < items; ++i)
                digits.set(i, digit(keys[i]));
        });
        if (count < tile) {
            CKD_UNROLL
            for (int i = 0; i < items; ++i)
                if (prim::wave_striped::place<items>(i) >= count)
                    digits.set(i, ABI_DIGITS - 1);
        }
        return digits;
    }

    // Where the thread's digit starts in the whole row.
    CKD_INLINE index start_in_row(bool owns_digit) const
    {
        const arch::u64 *const counts = arch::at<arch::u64>(args.counts) +
                                        (abi_size(row) * args.passes + args.pass) * ABI_DIGITS;
        const index total = owns_digit ? counts[arch::thread_index()] : 0;
        return prim::block_scan(total, prim::sum(), index(0), lds.scan).before;
    }

    // The keys may have changed since they were counted, so each place is bounded.
    template <class T>
    CKD_INLINE void store(const abi_lists &to, const T (&moved)[turns],
                          const index (&places)[turns]) const
    {
        const index length = args.length;
        with_row<arch::u64>(to, row, [&](auto *start) {
            CKD_UNROLL
            for (int i = 0; i < turns; ++i)
                if (places[i] < length)
                    start[places[i]] = moved[i];
        });
    }

    // Stores that fill part of a sector are slow. So a wave takes the items whose sectors *start*
    // in its stretch of the tile, and stretches are short enough for it to reach their ends.
    CKD_INLINE void scatter() const
    {
        constexpr int stretch = arch::wave_size - (sector - 1);
        constexpr int step = threads / arch::wave_size * stretch;
        CKD_NO_UNROLL
        for (int from = arch::wave_index() * stretch - (sector - 1); from < count;
             from += turns * step) {
            word keys[turns];
            value values[turns];
            index places[turns];
            with_digit([&](auto digit) {
                CKD_UNROLL
                for (int i = 0; i < turns; ++i) {
                    const unsigned own = from + i * step + arch::lane_index();
                    const unsigned slot = own < unsigned(count) ? own : 0;
                    keys[i] = lds.sorted.keys.slots[slot];
                    if constexpr (has_values)
                        values[i] = lds.sorted.values.slots[slot];
                    places[i] = lds.shifts[digit(keys[i])] + slot;
                    if (slot != own || arch::lane_index() - unsigned(places[i] % sector) >= stretch)
                        places[i] = ~index(0);
                }
            });
            if (args.pairs.sorted_keys.address)
                store(args.pairs.sorted_keys, keys, places);
            if constexpr (has_values)
                store(args.pairs.sorted_values, values, places);
        }
    }

    const abi_sort_sweep &args;
    shared &lds;
    unsigned ticket, row;
    index first;
    int count;
};

template <class Config> CKD_INLINE void sort_sweep(const abi_sort_sweep &args)
{
    tile::run_block<Config::threads>(args.signal, [&](unsigned) {
        arch::await_previous_kernel();
        sweep<Config>(args).run();
    });
}
} // namespace ops
