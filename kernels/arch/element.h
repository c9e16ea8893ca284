// Elements whose type is known only at run time, and those of 8 bits or fewer.
#pragma once
#include "arch/number.h"

namespace arch
{
class fp8_format
{
  public:
    CKD_INLINE explicit fp8_format(int type)
        : fnuz(type == ABI_E4M3_FNUZ || type == ABI_E5M2_FNUZ),
          fraction(type == ABI_E4M3 || type == ABI_E4M3_FNUZ ? 3 : 2),
          bias((fraction == 3 ? 7 : 15) + fnuz), largest(fnuz            ? 0x7f
                                                         : fraction == 3 ? 0x7e
                                                                         : 0x7b)
    {
    }

    CKD_INLINE float decode(unsigned code) const
    {
        const unsigned sign = code >> 7 << 31, rest = code & 0x7f;
        if (fnuz ? code == 0x80 : rest > largest)
            return bits_as<float>(sign | (!fnuz && rest == 0x7c ? 0x7f800000u : 0x7fffffffu));
        return bits_as<float>(sign | rest << (23 - fraction)) * bits_as<float>((254 - bias) << 23);
    }

    // Rounds to nearest even, and saturates.
    CKD_INLINE unsigned encode(float value) const
    {
        const unsigned sign = bits_as<unsigned>(value) >> 31 << 7;
        if (value != value)
            return fnuz ? 0x80 : sign | 0x7f;
        // Adding a power of two whose last place is the result's does the rounding.
        const float size = least(value < 0 ? -value : value + 0.0f, 65536.0f);
        const unsigned lowest = 128 - bias, exponent = most(bits_as<unsigned>(size) >> 23, lowest);
        const unsigned anchor = (exponent + 23 - fraction) << 23;
        const unsigned code = bits_as<unsigned>(size + bits_as<float>(anchor)) - anchor +
                              ((exponent - lowest) << fraction);
        return code == 0 && fnuz ? 0 : sign | least(code, largest);
    }

  private:
    bool fnuz;
    unsigned fraction, bias, largest;
};

// Calls `visit` with a function from an index to the float there, for f16, bf16 or f32.
template <class Visit> CKD_INLINE void with_floats(int type, abi_address address, Visit visit)
{
    if (type == ABI_F16)
        visit([=](abi_size i) { return widen(at<const f16>(address)[i]); });
    else if (type == ABI_BF16)
        visit([=](abi_size i) { return widen(at<const bf16>(address)[i]); });
    else
        visit([=](abi_size i) { return at<const float>(address)[i]; });
}

// The same for any type that a float holds exactly.
template <class Visit> CKD_INLINE void with_elements(int type, abi_address address, Visit visit)
{
    const unsigned char *const bytes = at<const unsigned char>(address);
    if (type == ABI_I4)
        visit([=](abi_size i) { return float(((bytes[i >> 1] >> (i & 1) * 4 & 15) ^ 8) - 8); });
    else if (type == ABI_I8)
        visit([=](abi_size i) { return float(i8(bytes[i])); });
    else if (type >= ABI_E4M3)
        visit([=, format = fp8_format(type)](abi_size i) { return format.decode(bytes[i]); });
    else
        with_floats(type, address, visit);
}

// An fp8 or i8 result.
CKD_INLINE unsigned char narrow_byte(int type, float value)
{
    if (type != ABI_I8)
        return fp8_format(type).encode(value);
    return value != value ? 0 : bits_as<unsigned>(least(most(value, -128.0f), 127.0f) + 0x1.8p23f);
}

// Eight i4 values as a chunk of T, in the order 0, 4, 1, 5, 2, 6, 3, 7, which needs no shuffling.
template <class T> CKD_INLINE chunk expand_nibbles(unsigned nibbles)
{
    chunk values;
    CKD_UNROLL
    for (int i = 0; i < 4; ++i) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
        // Put each, biased by 8, into the last places of a power of two, and take both away again.
        if constexpr (same<T, bf16>)
            values.words[i] =
                ptx::fma_pair<true>(ptx::mask_and_flip(nibbles >> 4 * i, 0x000f000f, 0x43084308),
                                    0x3f803f80, 0xc308c308);
        else if (i % 2 == 0)
            values.words[i] =
                ptx::fma_pair<false>(ptx::mask_and_flip(nibbles >> 4 * i, 0x000f000f, 0x64086408),
                                     0x3c003c00, 0xe408e408);
        else // f16 has room for one that stands 16 times too high, which saves a shift
            values.words[i] = ptx::fma_pair<false>(
                ptx::mask_and_flip(nibbles >> 4 * (i - 1), 0x00f000f0, 0x64806480), 0x2c002c00,
                0xd480d480);
#else
        values.words[i] = narrow_pair<T>(float(int(nibbles << (28 - 4 * i)) >> 28),
                                         float(int(nibbles << (12 - 4 * i)) >> 28));
#endif
    }
    return values;
}

// A chunk of 16-bit elements in that same order.
CKD_INLINE chunk in_nibble_order(const chunk &natural)
{
    chunk mixed{};
    CKD_UNROLL
    for (int i = 0; i < 8; ++i)
        mixed.put(i, natural.get<unsigned short>(i / 2 + i % 2 * 4));
    return mixed;
}
} // namespace arch
