// A block's part of an abi_walk.
#pragma once
#include "abi/walk.h"
#include "arch/lane.h"

namespace tile
{
// Of a number under 2^31, given the divisor and its multiplier.
CKD_INLINE unsigned quotient(unsigned number, unsigned divisor, unsigned multiplier)
{
    const unsigned high = static_cast<unsigned long long>(number) * multiplier >> 32;
    return (high + number) >> (32 - arch::leading_zeros(divisor - 1));
}

// `Rank` is the walk's, or 0 if that is known only at run time.
template <int Rank> class walk_part
{
  public:
    static constexpr int most_axes = Rank ? Rank : ABI_MAX_RANK;
    struct place {
        unsigned index[most_axes];
    };

    unsigned block; // within the part

    CKD_INLINE walk_part(const abi_walk &all, unsigned launched_block) : walk(all), record(0)
    {
        if (walk.parts > 1) {
            unsigned part = 0;
            CKD_UNROLL
            for (unsigned step = ABI_MAX_PARTS / 2; step; step /= 2)
                if (part + step < walk.parts && walk.first_blocks[part + step] <= launched_block)
                    part += step;
            record = part * walk.record_words;
        }
        block = launched_block - word(ABI_WALK_FIRST_BLOCK);
    }

    CKD_INLINE unsigned items() const { return word(ABI_WALK_ITEMS); }
    CKD_INLINE unsigned row_length() const { return word(ABI_WALK_LENGTH); }
    CKD_INLINE unsigned row_items() const { return word(ABI_WALK_AXES); }
    CKD_INLINE unsigned row_of(unsigned item) const { return over(item, 0); }

    CKD_INLINE place locate(unsigned item) const
    {
        place found;
        CKD_UNROLL
        for (int axis = 0; axis < most_axes && axis < rank(); ++axis) {
            const unsigned outer = axis + 1 < rank() ? over(item, axis) : 0;
            found.index[axis] = item - outer * word(ABI_WALK_AXES + 2 * axis);
            item = outer;
        }
        return found;
    }

    CKD_INLINE unsigned stride(int tensor, int axis = 0) const
    {
        return word(ABI_WALK_TENSOR(rank(), tensor) + 2 + axis);
    }
    CKD_INLINE abi_address address(int tensor, const place &at) const
    {
        unsigned offset = 0;
        CKD_UNROLL
        for (int axis = 0; axis < most_axes && axis < rank(); ++axis)
            offset += at.index[axis] * stride(tensor, axis);
        return pair(ABI_WALK_TENSOR(rank(), tensor)) + offset;
    }

    CKD_INLINE unsigned own_word(int i) const { return word(own() + i); }
    CKD_INLINE abi_size own_value(int i) const { return pair(own() + 2 * i); }

  private:
    const abi_walk &walk;
    unsigned record;

    CKD_INLINE int rank() const { return Rank ? Rank : walk.rank; }
    CKD_INLINE int own() const { return ABI_WALK_TENSOR(rank(), walk.tensors); }
    CKD_INLINE unsigned word(int i) const { return walk.records[record + i]; }
    CKD_INLINE abi_address pair(int i) const { return word(i) | abi_address(word(i + 1)) << 32; }
    CKD_INLINE unsigned over(unsigned number, int axis) const
    {
        return quotient(number, word(ABI_WALK_AXES + 2 * axis), word(ABI_WALK_AXES + 2 * axis + 1));
    }
};
} // namespace tile
