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
struct e4m3 {
    unsigned char bits;
};
struct e5m2 {
    unsigned char bits;
};
using f32 = float;
using f64 = double;
using i8 = signed char;

template <class T>
constexpr int type_code = same<T, f16>    ? ABI_F16
                          : same<T, bf16> ? ABI_BF16
                          : same<T, f32>  ? ABI_F32
                          : same<T, f64>  ? ABI_F64
                          : same<T, i8>   ? ABI_I8
                          : same<T, e4m3> ? ABI_E4M3
                                          : ABI_E5M2;

// What products of T are added up in.
template <class T> using sum_of = either<same<T, f64>, double, either<same<T, i8>, int, float>>;

template <class To, class From> CKD_INLINE To bits_as(const From &from)
{
    return __builtin_bit_cast(To, from);
}

CKD_INLINE double widen(f64 value)
{
    return value;
}
CKD_INLINE int widen(i8 value)
{
    return value;
}
CKD_INLINE int widen(int value)
{
    return value;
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

// Integers wrap, where C++ would leave the result undefined.
template <class T> CKD_INLINE T plus(T a, T b)
{
    using wrapping = either<same<T, int>, unsigned, T>;
    return T(wrapping(a) + wrapping(b));
}
template <class T> CKD_INLINE T times(T a, T b)
{
    using wrapping = either<same<T, int>, unsigned, T>;
    return T(wrapping(a) * wrapping(b));
}

struct alignas(ABI_CHUNK_BYTES) chunk {
    unsigned words[4];

    template <class T> static constexpr int holds = ABI_CHUNK_BYTES / sizeof(T);

    // Element `i`, which must be a constant once loops are unrolled.
    template <class T> CKD_INLINE T get(int i) const
    {
        if constexpr (sizeof(T) == 8)
            return bits_as<T>(words[2 * i] | static_cast<unsigned long long>(words[2 * i + 1])
                                                 << 32);
        else if constexpr (sizeof(T) == 4)
            return bits_as<T>(words[i]);
        else if constexpr (sizeof(T) == 2)
            return bits_as<T>(static_cast<unsigned short>(words[i / 2] >> i % 2 * 16));
        else
            return bits_as<T>(static_cast<unsigned char>(words[i / 4] >> i % 4 * 8));
    }

    // Requires that the element's bits are zero.
    template <class T> CKD_INLINE void put(int i, T value)
    {
        if constexpr (sizeof(T) == 8)
            put(2 * i, unsigned(bits_as<unsigned long long>(value))),
                put(2 * i + 1, unsigned(bits_as<unsigned long long>(value) >> 32));
        else if constexpr (sizeof(T) == 4)
            words[i] = bits_as<unsigned>(value);
        else if constexpr (sizeof(T) == 2)
            words[i / 2] |= unsigned(bits_as<unsigned short>(value)) << i % 2 * 16;
        else
            words[i / 4] |= unsigned(bits_as<unsigned char>(value)) << i % 4 * 8;
    }
};

// A chunk of D, from as many values as it holds.
template <class D, class Value> CKD_INLINE chunk narrow_chunk(const Value *values)
{
    chunk packed;
    CKD_UNROLL
    for (int i = 0; i < arch::least(chunk::holds<D>, 4); ++i) {
        if constexpr (sizeof(D) == 2)
            packed.words[i] = narrow_pair<D>(values[2 * i], values[2 * i + 1]);
        else
            packed.put<D>(i, values[i]);
    }
    return packed;
}

// The first `count` elements that lie `stride` elements apart, then the last of them again. With no
// branch, the loads overlap.
template <class T> CKD_INLINE chunk gather_chunk(const T *first, abi_size stride, int count)
{
    chunk gathered{};
    CKD_UNROLL
    for (int i = 0; i < chunk::holds<T>; ++i, first += i < count ? stride : 0)
        gathered.put(i, *first);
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

// Up to a chunk of bytes from any address, as the one or two aligned chunks that hold them. Those
// never leave a buffer's allocation.
struct loose_chunk {
    unsigned words[8];

    loose_chunk() = default;
    CKD_INLINE loose_chunk(const void *first, int bytes)
    {
        const unsigned behind = reinterpret_cast<abi_address>(first) % ABI_CHUNK_BYTES;
        const unsigned char *const start = static_cast<const unsigned char *>(first) - behind;
        const chunk low = load_chunk(start);
        const chunk high =
            behind + bytes > ABI_CHUNK_BYTES ? load_chunk(start + ABI_CHUNK_BYTES) : chunk{};
        CKD_UNROLL
        for (int i = 0; i < 4; ++i)
            words[i] = low.words[i], words[4 + i] = high.words[i];
    }

    // Both are read first, or clang would pick an address, and keep the array in memory.
    static CKD_INLINE unsigned pick(bool first, unsigned a, unsigned b) { return first ? a : b; }

    // Only the address's last four bits matter.
    CKD_INLINE chunk aligned(unsigned address) const
    {
        unsigned by_eight[6], by_four[5];
        CKD_UNROLL
        for (int i = 0; i < 6; ++i)
            by_eight[i] = pick(address & 8, words[i + 2], words[i]);
        CKD_UNROLL
        for (int i = 0; i < 5; ++i)
            by_four[i] = pick(address & 4, by_eight[i + 1], by_eight[i]);
        chunk shifted;
        CKD_UNROLL
        for (int i = 0; i < 4; ++i)
            shifted.words[i] =
                (static_cast<unsigned long long>(by_four[i + 1]) << 32 | by_four[i]) >>
                address % 4 * 8;
        return shifted;
    }
};
} // namespace arch
