// A few neighbouring elements, which a thread moves in one access, or in whole chunks.
#pragma once
#include "arch/typed.h"

namespace tile
{
template <class T, int Count>
struct alignas(arch::least<int>(Count * sizeof(T), ABI_CHUNK_BYTES)) run {
    static constexpr int bytes = Count * sizeof(T);
    using word = arch::unsigned_of<arch::least(bytes, 4)>;
    static constexpr int per_word = sizeof(word) / sizeof(T), bits = 8 * sizeof(T);
    word words[Count / per_word];

    static CKD_INLINE run load(const T *first)
    {
        const run &whole = *reinterpret_cast<const run *>(first);
        return whole;
    }

    CKD_INLINE void store(T *first) const
    {
        run &whole = *reinterpret_cast<run *>(first);
        whole = *this;
    }

    CKD_INLINE float operator[](int i) const
    {
        const T element = arch::bits_as<T>(
            arch::unsigned_of<sizeof(T)>(words[i / per_word] >> i % per_word * bits));
        if constexpr (sizeof(T) == 1)
            return element;
        else
            return arch::widen(element);
    }

    // Rounds to nearest even. Bytes saturate, and NaN becomes 0.
    template <class Value> static CKD_INLINE run of(const Value *values)
    {
        run made{};
        CKD_UNROLL
        for (int i = 0; i < Count; ++i) {
            if constexpr (sizeof(T) == 4) {
                made.words[i] = arch::bits_as<unsigned>(T(values[i]));
            } else if constexpr (sizeof(T) == 1) {
                const float inside = arch::least(arch::most(values[i], float(arch::lowest<T>())),
                                                 float(arch::highest<T>()));
                const unsigned byte = arch::bits_as<unsigned>(inside + 0x1.8p23f) & 0xff;
                made.words[i / per_word] |= (values[i] == values[i] ? byte : 0) << i % per_word * 8;
            } else if (i % 2 == 0) {
                made.words[i / 2] = word(arch::narrow_pair<T>(values[i], values[i + (Count > 1)]));
            }
        }
        return made;
    }
};
} // namespace tile
