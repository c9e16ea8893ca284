// Element types, and the chunk in which a lane moves them.
#pragma once
#include "arch/base.h"

namespace arch
{
struct f16 {
    unsigned short bits;
};
struct bf16 {
    unsigned short bits;
};
using f32 = float;

template <class To, class From> CKD_INLINE To bits_as(const From &from)
{
    return __builtin_bit_cast(To, from);
}

CKD_INLINE float widen(f32 value)
{
    return value;
}
CKD_INLINE float widen(f16 value)
{
    return from_f16(value.bits);
}
CKD_INLINE float widen(bf16 value)
{
    return bits_as<float>(unsigned(value.bits) << 16);
}

// Two 16-bit elements, rounded to nearest even, in one word.
template <class T> CKD_INLINE unsigned narrow_pair(float low, float high)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    return same<T, f16> ? ptx::to_f16x2(low, high) : ptx::to_bf16x2(low, high);
#else
    const auto one = [](float value) -> unsigned {
        if (same<T, f16>)
            return to_f16(value);
        const unsigned bits = bits_as<unsigned>(value);
        return value != value ? 0x7fffu : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
    };
    return one(low) | one(high) << 16;
#endif
}

template <class T> CKD_INLINE T narrow(float value)
{
    if constexpr (same<T, f32>)
        return value;
    else
        return {static_cast<unsigned short>(narrow_pair<T>(value, 0))};
}

struct alignas(ABI_CHUNK_BYTES) chunk {
    unsigned words[4];

    template <class T> static constexpr int holds = ABI_CHUNK_BYTES / sizeof(T);

    // Element `i`, which must be a constant once loops are unrolled.
    template <class T> CKD_INLINE T get(int i) const
    {
        if constexpr (sizeof(T) == 4)
            return bits_as<T>(words[i]);
        else if constexpr (sizeof(T) == 2)
            return bits_as<T>(static_cast<unsigned short>(words[i / 2] >> i % 2 * 16));
        else
            return bits_as<T>(static_cast<unsigned char>(words[i / 4] >> i % 4 * 8));
    }

    // Requires that the element's bits are zero.
    template <class T> CKD_INLINE void put(int i, T value)
    {
        if constexpr (sizeof(T) == 4)
            words[i] = bits_as<unsigned>(value);
        else if constexpr (sizeof(T) == 2)
            words[i / 2] |= unsigned(bits_as<unsigned short>(value)) << i % 2 * 16;
        else
            words[i / 4] |= unsigned(bits_as<unsigned char>(value)) << i % 4 * 8;
    }
};

// The first `count` elements that lie `stride` elements apart, then zeros.
template <class T> CKD_INLINE chunk gather_chunk(const T *first, abi_size stride, int count)
{
    chunk gathered{};
    CKD_UNROLL
    for (int i = 0; i < chunk::holds<T>; ++i)
        if (i < count)
            gathered.put(i, first[i * stride]);
    return gathered;
}

// One access of a whole chunk. `address` is aligned, which a sanitizer checks at the reference.
CKD_INLINE chunk load_chunk(const void *address)
{
    const chunk &whole = *static_cast<const chunk *>(address);
    return whole;
}
CKD_INLINE void store_chunk(void *address, const chunk &value)
{
    chunk &whole = *static_cast<chunk *>(address);
    whole = value;
}
} // namespace arch
