// Every element type but i4: conversions between them, and accesses whose type is known only at run
// time. Given a constant type, the latter fold to a single access.
#pragma once
#include "arch/element.h"

namespace arch
{
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;

CKD_INLINE constexpr int element_bytes(int type)
{
    return type == ABI_F64 || type == ABI_I64 || type == ABI_U64                       ? 8
           : type == ABI_F32 || type == ABI_I32 || type == ABI_U32                     ? 4
           : type == ABI_F16 || type == ABI_BF16 || type == ABI_I16 || type == ABI_U16 ? 2
                                                                                       : 1;
}
CKD_INLINE constexpr bool is_signed_integer(int type)
{
    return type == ABI_I8 || type == ABI_I16 || type == ABI_I32 || type == ABI_I64;
}
CKD_INLINE constexpr bool is_fp8(int type)
{
    return type >= ABI_E4M3 && type <= ABI_E5M2_FNUZ;
}
CKD_INLINE constexpr bool is_float(int type)
{
    return type <= ABI_F32 || type == ABI_F64 || is_fp8(type);
}

template <int Bytes>
using unsigned_of = either<Bytes == 8, u64, either<Bytes == 4, u32, either<Bytes == 2, u16, u8>>>;

// These three take C++'s arithmetic types.
template <class V> constexpr bool floating = same<V, float> || same<V, double>;
template <class V> CKD_INLINE constexpr V highest()
{
    if constexpr (floating<V>)
        return V(__builtin_bit_cast(float, 0x7f800000u));
    else
        return V(~0ull >> (64 - 8 * sizeof(V) + (V(-1) < V(0))));
}
template <class V> CKD_INLINE constexpr V lowest()
{
    return floating<V> ? V(0 - highest<V>()) : V(V(-1) - highest<V>());
}

// As a cast, but a float saturates when it becomes an integer, and NaN becomes 0.
template <class To, class From> CKD_INLINE To convert(From value)
{
    if constexpr (floating<From> && !floating<To>)
        return value != value                 ? To(0)
               : value >= From(highest<To>()) ? highest<To>()
               : value <= From(lowest<To>())  ? lowest<To>()
                                              : To(value);
    else
        return To(value);
}

// A product that is rounded before it is added to anything, as the host's is.
CKD_INLINE double rounded_product(double a, double b)
{
#if defined(__clang__)
#pragma clang fp contract(off)
    return a * b;
#else
    return __dmul_rn(a, b);
#endif
}

// A float that rounds to a narrower type just as `value` would have.
template <class V> CKD_INLINE float to_odd_float(V value)
{
    const float near = float(value);
    if constexpr (same<V, float>)
        return near;
    const double exact = double(value);
    if (double(near) == exact || exact != exact)
        return near;
    const bool beyond = exact < 0 ? double(near) < exact : double(near) > exact;
    return bits_as<float>((bits_as<u32>(near) - beyond) | 1);
}

// The value, as a V, of an element that lies in the low bits of `bits`.
template <class V, class Bits> CKD_INLINE V decode(int type, Bits bits)
{
    switch (type) {
    case ABI_F32:
        return convert<V>(bits_as<float>(u32(bits)));
    case ABI_F16:
        return convert<V>(widen(f16{u16(bits)}));
    case ABI_BF16:
        return convert<V>(widen(bf16{u16(bits)}));
    case ABI_F64:
        return convert<V>(bits_as<double>(u64(bits)));
    case ABI_BOOL:
        return V(u8(bits) != 0);
    case ABI_I8:
        return V(i8(bits));
    case ABI_U8:
        return V(u8(bits));
    case ABI_I16:
        return V(i16(bits));
    case ABI_U16:
        return V(u16(bits));
    case ABI_I32:
        return V(i32(bits));
    case ABI_U32:
        return V(u32(bits));
    case ABI_I64:
        return V(i64(bits));
    case ABI_U64:
        return V(u64(bits));
    default:
        return convert<V>(fp8_format(type).decode(u8(bits)));
    }
}

// The bits of `value` as an element. Floats round to nearest even, and integers wrap.
template <class V> CKD_INLINE u64 encode(int type, V value)
{
    switch (type) {
    case ABI_F32:
        return bits_as<u32>(float(value));
    case ABI_F16:
        return to_f16(to_odd_float(value));
    case ABI_BF16:
        return u16(narrow_pair<bf16>(to_odd_float(value), 0));
    case ABI_F64:
        return bits_as<u64>(double(value));
    case ABI_BOOL:
        return value != 0;
    case ABI_I8:
        return u8(convert<i8>(value));
    case ABI_U8:
        return convert<u8>(value);
    case ABI_I16:
        return u16(convert<i16>(value));
    case ABI_U16:
        return convert<u16>(value);
    case ABI_I32:
        return u32(convert<i32>(value));
    case ABI_U32:
        return convert<u32>(value);
    case ABI_I64:
        return convert<i64>(value);
    case ABI_U64:
        return convert<u64>(value);
    default:
        return fp8_format(type).encode(to_odd_float(value));
    }
}

// Element `index` of an array of elements of this many bytes.
CKD_INLINE u64 load_bits(int bytes, abi_address address, abi_size index)
{
    return bytes == 4   ? at<const u32>(address)[index]
           : bytes == 2 ? at<const u16>(address)[index]
           : bytes == 8 ? at<const u64>(address)[index]
                        : at<const u8>(address)[index];
}
CKD_INLINE void store_bits(int bytes, abi_address address, abi_size index, u64 bits)
{
    if (bytes == 4)
        at<u32>(address)[index] = u32(bits);
    else if (bytes == 2)
        at<u16>(address)[index] = u16(bits);
    else if (bytes == 8)
        at<u64>(address)[index] = bits;
    else
        at<u8>(address)[index] = u8(bits);
}

template <class V> CKD_INLINE V load_as(int type, abi_address address, abi_size index)
{
    return decode<V>(type, load_bits(element_bytes(type), address, index));
}
template <class V> CKD_INLINE void store_as(int type, abi_address address, abi_size index, V value)
{
    store_bits(element_bytes(type), address, index, encode(type, value));
}
} // namespace arch
