// Sorts rows that fit in a wave, or in a block. Only codes and indices are sorted: the keys and
// values themselves move once, at the end.
#pragma once
#include "ops/keys.h"
#include "prim/exchange.h"

namespace ops
{
// The codes of a block's rows. spot_of(item) gives a row and a column; outside them, all ones.
template <class Word, int Items, class SpotOf>
CKD_INLINE void load_row_codes(Word (&codes)[Items], const abi_sort_rows &args, abi_size first_row,
                               unsigned rows, SpotOf spot_of)
{
    const abi_lists keys = args.pairs.keys;
    const unsigned length = args.length;
    const auto inside = [&](int i) {
        return unsigned(spot_of(i).row) < rows && unsigned(spot_of(i).col) < length;
    };
    with_width<Word>(keys.bytes, [&](auto *type) {
        CKD_UNROLL
        for (int i = 0; i < Items; ++i) {
            const arch::spot at = spot_of(i);
            codes[i] = inside(i) ? row_of(type, keys, first_row + at.row)[at.col] : 0;
        }
    });
    encode(codes, args.format);
    CKD_UNROLL
    for (int i = 0; i < Items; ++i)
        if (!inside(i))
            codes[i] = ~Word(0);
}

template <class Config>
CKD_INLINE void sort_in_waves(const abi_sort_rows &args, abi_size first_row, unsigned rows)
{
    using word = typename Config::word;
    using lanes = prim::blocked<arch::wave_size>;
    using stripes = prim::striped<arch::wave_size>;
    using exchanges = prim::exchange_storage<unsigned, arch::wave_size,
                                             Config::items>[Config::threads / arch::wave_size];
    constexpr int items = Config::items;
    const auto spot_at = [&](int place) {
        place += arch::wave_index() * arch::wave_size * items;
        return arch::spot{place >> args.span_bits, place & ((1 << args.span_bits) - 1)};
    };

    word codes[items];
    load_row_codes(codes, args, first_row, rows,
                   [&](int i) { return spot_at(lanes::place<items>(i)); });
    prim::indexed<word> keys[items];
    CKD_UNROLL
    for (int i = 0; i < items; ++i)
        keys[i] = {unsigned(spot_at(lanes::place<items>(i)).col), codes[i]};
    prim::wave_sort(keys, prim::less(), 1 << args.span_bits);

    unsigned columns[items];
    CKD_UNROLL
    for (int i = 0; i < items; ++i)
        columns[i] = keys[i].index;
    prim::exchange<lanes, stripes>(columns, storage_of<exchanges, Config>()[arch::wave_index()]);
    move_pairs<items>(args.pairs, first_row, args.count, [&](int i) {
        const arch::spot to = spot_at(stripes::place<items>(i));
        return move{unsigned(to.row), columns[i],
                    unsigned(to.row) < rows ? to.col - args.first : ~0u};
    });
}

// The rows lie end to end, and are sorted as one. A last pass, by row, parts them again.
template <class Config>
CKD_INLINE void sort_in_block(const abi_sort_rows &args, abi_size first_row, unsigned rows)
{
    using word = typename Config::word;
    constexpr int items = Config::items;
    auto &storage =
        storage_of<prim::sort_storage<word, unsigned, Config::threads, items>, Config>();

    unsigned origins[items]; // a row, above 16 bits of column
    const unsigned length = args.length, first = args.first, reciprocal = ~0u / length + 1;
    CKD_UNROLL
    for (int i = 0; i < items; ++i) {
        const unsigned place = prim::wave_striped::place<items>(i);
        const unsigned row = arch::u64(place) * reciprocal >> 32;
        origins[i] = row << 16 | (place - row * length);
    }
    word codes[items];
    load_row_codes(codes, args, first_row, rows, [&](int i) {
        return arch::spot{int(origins[i] >> 16), int(origins[i] & 0xffff)};
    });

    // One loop for all passes, since each copy of a pass is long.
    const unsigned passes = (args.format.bits + ABI_DIGIT_BITS - 1) / ABI_DIGIT_BITS;
    CKD_NO_UNROLL
    for (unsigned pass = 0; pass < passes + (rows > 1); ++pass) {
        prim::digit_pack<items> digits{};
        CKD_UNROLL
        for (int i = 0; i < items; ++i)
            digits.set(i, (pass < passes ? unsigned(codes[i] >> pass * ABI_DIGIT_BITS)
                                         : origins[i] >> 16) %
                              ABI_DIGITS);
        prim::block_sort_by_digit(codes, origins, digits, storage);
    }

    move_pairs<items>(args.pairs, first_row, args.count, [&](int i) {
        const unsigned row = origins[i] >> 16;
        const unsigned column = prim::wave_striped::place<items>(i) - row * length;
        return move{row, origins[i] & 0xffff, row < rows ? column - first : ~0u};
    });
}

template <class Config> CKD_INLINE void sort_rows(const abi_sort_rows &args)
{
    // Left as a call, this would have AMD's compiler copy the arguments to scratch memory.
    tile::run_block<Config::threads>(
        args.signal, [&](unsigned block) __attribute__((always_inline)) {
            const abi_size first_row = abi_size(block) * args.rows_per_block;
            const unsigned rows = arch::least<abi_size>(args.rows - first_row, args.rows_per_block);
            arch::await_previous_kernel();
            if constexpr (Config::in_waves)
                sort_in_waves<Config>(args, first_row, rows);
            else
                sort_in_block<Config>(args, first_row, rows);
        });
}
} // namespace ops
