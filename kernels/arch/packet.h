// Elements of any type, packed as in memory, for loads that are used long after they are issued.
#pragma once
#include "arch/typed.h"

namespace arch
{
template <int Type, int Width> struct packet {
    static constexpr int size = element_bytes(Type), bytes = size * Width;
    static constexpr int alignment = least(bytes, ABI_CHUNK_BYTES);
    using element = unsigned_of<size>;

    unsigned words[(bytes + 3) / 4];

    // Indices must be constants once loops are unrolled.
    CKD_INLINE element get(int i) const
    {
        if constexpr (size == 8)
            return words[2 * i] | u64(words[2 * i + 1]) << 32;
        else
            return element(words[i * size / 4] >> i * size % 4 * 8);
    }
    template <class V> CKD_INLINE V value(int i) const { return decode<V>(Type, get(i)); }

    // Requires that the element's bits are zero.
    CKD_INLINE void put(int i, element bits)
    {
        words[i * size / 4] |= unsigned(bits) << i * size % 4 * 8;
        if constexpr (size == 8)
            words[2 * i + 1] = unsigned(bits >> 32);
    }

    static CKD_INLINE packet rounded(const float *values)
    {
        packet made{};
        CKD_UNROLL
        for (int i = 0; i < Width; ++i) {
            if constexpr ((Type != ABI_F16 && Type != ABI_BF16) || Width == 1)
                made.put(i, element(encode(Type, values[i])));
            else if (i % 2)
                made.words[i / 2] =
                    narrow_pair<either<Type == ABI_F16, f16, bf16>>(values[i - 1], values[i]);
        }
        return made;
    }

    // These two take an address that is a multiple of `alignment`.
    static CKD_INLINE packet load(abi_address address)
    {
        packet loaded;
        CKD_UNROLL
        for (int i = 0; i < bytes / alignment; ++i) {
            const access &source = at<const access>(address)[i];
            const access moved = source;
            CKD_UNROLL
            for (int j = 0; j < access_words; ++j)
                loaded.words[i * access_words + j] = moved.words[j];
        }
        return loaded;
    }
    CKD_INLINE void store(abi_address address) const
    {
        CKD_UNROLL
        for (int i = 0; i < bytes / alignment; ++i) {
            access moved;
            CKD_UNROLL
            for (int j = 0; j < access_words; ++j)
                moved.words[j] = words[i * access_words + j];
            access &target = at<access>(address)[i];
            target = moved;
        }
    }

    // The first `count` elements, `stride` bytes apart. The last stands in for the others.
    static CKD_INLINE packet gather(abi_address address, unsigned stride, int count)
    {
        packet loaded{};
        CKD_UNROLL
        for (int i = 0; i < Width; ++i)
            loaded.put(i, *at<const element>(address + least(i, count - 1) * stride));
        return loaded;
    }
    CKD_INLINE void scatter(abi_address address, unsigned stride, int first, int end) const
    {
        CKD_UNROLL
        for (int i = 0; i < Width; ++i)
            if (i >= first && i < end)
                *at<element>(address + i * stride) = get(i);
    }

  private:
    static constexpr int access_words = (alignment + 3) / 4;
    struct alignas(alignment) access {
        unsigned_of<least(alignment, 4)> words[access_words];
    };
};
} // namespace arch
