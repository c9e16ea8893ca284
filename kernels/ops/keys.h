// Keys and values whose types are known only at run time, for the kernels that order them. Each
// choice is made once, outside the loop over a thread's items.
#pragma once
#include "abi/order.h"
#include "prim/sort.h"
#include "tile/signal.h"

namespace ops
{
// Calls `visit` with a null pointer to the unsigned type of this size, which fits in a Word.
template <class Word, class Visit> CKD_INLINE void with_width(int bytes, Visit visit)
{
    if constexpr (sizeof(Word) == 8)
        if (bytes == 8)
            return visit(static_cast<arch::u64 *>(nullptr));
    if (bytes == 4)
        visit(static_cast<arch::u32 *>(nullptr));
    else if (bytes == 2)
        visit(static_cast<arch::u16 *>(nullptr));
    else
        visit(static_cast<arch::u8 *>(nullptr));
}

template <class T> CKD_INLINE T *row_of(T *, const abi_lists &rows, abi_size row)
{
    return arch::at<T>(rows.address) + row * rows.stride;
}

// Calls `visit` with the start of a row.
template <class Word, class Visit>
CKD_INLINE void with_row(const abi_lists &rows, abi_size row, Visit visit)
{
    with_width<Word>(rows.bytes, [&](auto *type) { visit(arch::opaque(row_of(type, rows, row))); });
}

// The first `count` elements from `first` on. Other items become 0.
template <class Arrangement, int Tile, class Word, int Items>
CKD_INLINE void load_words(Word (&words)[Items], const abi_lists &rows, abi_size row,
                           abi_size first, int count)
{
    with_row<Word>(rows, row, [&](const auto *start) {
        start += first;
        if (count == Tile) {
            CKD_UNROLL
            for (int i = 0; i < Items; ++i)
                words[i] = start[Arrangement::template place<Items>(i)];
            return;
        }
        CKD_UNROLL
        for (int i = 0; i < Items; ++i) {
            const int place = Arrangement::template place<Items>(i);
            words[i] = place < count ? start[place] : 0;
        }
    });
}

// Gives `bits` of a key's code, from its bit `first`.
template <class Word, bool Float> class coder
{
  public:
    CKD_INLINE coder(const abi_key_format &format, unsigned first, unsigned bits)
        : sign(format.sign), largest(format.largest), odd_nan(format.odd_nan), nan(format.nan),
          bias(format.bias), shift(format.begin_bit + first), flip(Word(format.flip) >> shift),
          mask(~Word(0) >> (8 * sizeof(Word) - bits))
    {
    }

    CKD_INLINE Word operator()(Word key) const
    {
        if constexpr (Float) {
            const bool is_nan = ((key & (sign - 1)) > largest) | (key == odd_nan);
            key = key >= sign ? bias - key : key + (sign + bias);
            key = is_nan ? nan : key;
        }
        return (key >> shift ^ flip) & mask;
    }

  private:
    Word sign, largest, odd_nan, nan, bias;
    unsigned shift;
    Word flip, mask;
};

template <class Word, class Visit>
CKD_INLINE void with_coder(const abi_key_format &format, unsigned first, unsigned bits, Visit visit)
{
    if (format.sign)
        visit(coder<Word, true>(format, first, bits));
    else
        visit(coder<Word, false>(format, first, bits));
}

// Turns keys into their whole codes.
template <class Word, int Items>
CKD_INLINE void encode(Word (&words)[Items], const abi_key_format &format)
{
    with_coder<Word>(format, 0, format.bits, [&](auto code) {
        CKD_UNROLL
        for (int i = 0; i < Items; ++i)
            words[i] = code(words[i]);
    });
}

template <class Word>
CKD_INLINE Word load_code(const abi_key_format &format, const abi_lists &rows, abi_size row,
                          abi_size index)
{
    Word code[1];
    with_row<Word>(rows, row, [&](const auto *start) { code[0] = start[index]; });
    encode(code, format);
    return code[0];
}

// Where an element of a short row goes. `row` counts from the block's first.
struct move {
    unsigned row, from, to;
};

// Makes each of the moves, move_of(item), that goes to one of the first `count` places.
template <int Items, class MoveOf>
CKD_INLINE void make_moves(const abi_lists from, const abi_lists to, abi_size first_row,
                           unsigned count, MoveOf move_of)
{
    if (!to.address)
        return;
    with_width<arch::u64>(to.bytes, [&](auto *type) {
        decltype(+*type) moved[Items];
        CKD_UNROLL
        for (int i = 0; i < Items; ++i) {
            const move each = move_of(i);
            moved[i] = each.from;
            if (from.address && each.to < count)
                moved[i] = row_of(type, from, first_row + each.row)[each.from];
        }
        CKD_UNROLL
        for (int i = 0; i < Items; ++i) {
            const move each = move_of(i);
            if (each.to < count)
                row_of(type, to, first_row + each.row)[each.to] = moved[i];
        }
    });
}

template <int Items, class MoveOf>
CKD_INLINE void move_pairs(const abi_pairs &pairs, abi_size first_row, unsigned count,
                           MoveOf move_of)
{
    make_moves<Items>(pairs.keys, pairs.sorted_keys, first_row, count, move_of);
    make_moves<Items>(pairs.values, pairs.sorted_values, first_row, count, move_of);
}

// The block's LDS, which the host has sized.
template <class Storage, class Config> CKD_INLINE Storage &storage_of()
{
    static_assert(sizeof(Storage) <= Config::lds_bytes, "the host allows too little LDS");
    return *reinterpret_cast<Storage *>(arch::lds());
}
} // namespace ops
