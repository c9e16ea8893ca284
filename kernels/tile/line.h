// A strided line of elements, which each lane moves in short runs.
#pragma once
#include "arch/typed.h"

#include "abi/scan.h"

namespace tile
{
// The bits of `Count` neighbouring elements.
template <int Bytes, int Count> struct alignas(Bytes *Count < 16 ? Bytes * Count : 16) element_run {
    using bits = arch::unsigned_of<Bytes>;
    unsigned words[Bytes * Count / 4];

    // `i` must be a constant once loops are unrolled.
    CKD_INLINE bits get(int i) const
    {
        if constexpr (Bytes == 8)
            return words[2 * i] | arch::u64(words[2 * i + 1]) << 32;
        else
            return bits(words[i * Bytes / 4] >> i * Bytes % 4 * 8);
    }
    // Requires that the element's bits are zero.
    CKD_INLINE void put(int i, bits value)
    {
        if constexpr (Bytes == 8)
            words[2 * i] = unsigned(value), words[2 * i + 1] = unsigned(value >> 32);
        else
            words[i * Bytes / 4] |= unsigned(value) << i * Bytes % 4 * 8;
    }
};

// Runs start at multiples of `Count`. Which lane takes which element never depends on the address,
// so neither does the order of a sum.
template <int Type, int Count> class line
{
  public:
    static constexpr int bytes = arch::element_bytes(Type);
    using run = element_run<bytes, Count>;
    using bits = typename run::bits;

    CKD_INLINE line(abi_address address, abi_size stride, abi_size length)
        : start(arch::at<bits>(address)), stride(stride), length(length),
          is_aligned(stride == 1 && address % alignof(run) == 0)
    {
    }
    CKD_INLINE line(const abi_lines &all, abi_size outer, abi_size inner, abi_size length)
        : line(all.address + (outer * all.outer_stride + inner * all.inner_stride) * bytes,
               all.stride, length)
    {
    }
    CKD_INLINE line(const abi_lines &only, abi_size length) : line(only, 0, 0, length) {}

    CKD_INLINE bits &operator[](abi_size index) const { return start[index * stride]; }

    // How many elements of the run at `first` exist.
    CKD_INLINE int present(abi_size first) const
    {
        return int(arch::most<abi_size>(0, arch::least<abi_size>(length - first, Count)));
    }

    // Those that do not are 0.
    CKD_INLINE run load(abi_size first) const
    {
        if (is_aligned && first + Count <= length)
            return whole(first);
        run loaded{};
        const int count = present(first);
        abi_size offset = first * stride;
        CKD_UNROLL
        for (int i = 0; i < Count; ++i, offset += stride)
            if (i < count)
                loaded.put(i, start[offset]);
        return loaded;
    }

    // Runs that start `step` elements apart.
    template <int Rounds>
    CKD_INLINE void load(run (&runs)[Rounds], abi_size first, abi_size step) const
    {
        if (is_aligned && first + (Rounds - 1) * step + Count <= length) {
            CKD_UNROLL
            for (int round = 0; round < Rounds; ++round)
                runs[round] = whole(first + round * step);
        } else {
            CKD_UNROLL
            for (int round = 0; round < Rounds; ++round)
                runs[round] = load(first + round * step);
        }
    }

    CKD_INLINE void prefetch(abi_size first, int count) const
    {
        if (stride == 1 && first + count <= length)
            arch::prefetch(start + first, count * bytes);
    }

    CKD_INLINE void store(abi_size first, const run &values) const
    {
        if (is_aligned && first + Count <= length) {
            whole(first) = values;
            return;
        }
        const int count = present(first);
        abi_size offset = first * stride;
        CKD_UNROLL
        for (int i = 0; i < Count; ++i, offset += stride)
            if (i < count)
                start[offset] = values.get(i);
    }

  private:
    CKD_INLINE run &whole(abi_size first) const { return *reinterpret_cast<run *>(start + first); }

    bits *start;
    abi_size stride, length;
    bool is_aligned;
};

struct line_index {
    abi_size outer, inner;

    CKD_INLINE line_index(const abi_extent &extent, abi_size number)
        : outer(extent.inner == 1 ? number : arch::u64(number) / arch::u64(extent.inner)),
          inner(number - outer * extent.inner)
    {
    }
};

// The C++ type that holds every value of an element type.
template <int Type>
using exact_number =
    arch::either<arch::is_float(Type), arch::either<Type == ABI_F64, double, float>,
                 arch::either<arch::element_bytes(Type) == 8,
                              arch::either<Type == ABI_U64, arch::u64, arch::i64>,
                              arch::either<Type == ABI_U32, arch::u32, arch::i32>>>;
} // namespace tile
