// Elementary functions of floats and doubles, since no math library comes with every compiler. They
// are good to a few units of the last place, and treat zeros, infinities and NaN as C does.
#pragma once
#include "arch/math.h"
#include "arch/typed.h"
#include "tile/activation.h"

namespace tile
{
template <class T> struct float_format {
    static constexpr bool is_wide = sizeof(T) == 8;
    static constexpr int fraction = is_wide ? 52 : 23, bias = is_wide ? 1023 : 127;
    using bits = arch::unsigned_of<sizeof(T)>;
    static CKD_INLINE T two_to(int n) { return arch::bits_as<T>(bits(bias + n) << fraction); }
};

// x 2^n, for an n up to twice the largest exponent.
template <class T> CKD_INLINE T scaled(T x, int n)
{
    return x * float_format<T>::two_to(n / 2) * float_format<T>::two_to(n - n / 2);
}

// A positive, finite number as fraction 2^exponent, with the fraction between 1/√2 and √2.
template <class T> struct split_number {
    T fraction;
    int exponent;

    CKD_INLINE explicit split_number(T x)
    {
        using format = float_format<T>;
        using bits = typename format::bits;
        const int lift = x < format::two_to(1 - format::bias) ? format::fraction + 1 : 0;
        const bits all = arch::bits_as<bits>(x * format::two_to(lift));
        const bits nudge = arch::bits_as<bits>(T(1)) - arch::bits_as<bits>(T(0.70710678118654752));
        exponent = int((all + nudge) >> format::fraction) - format::bias;
        fraction = arch::bits_as<T>(bits(all - (bits(exponent) << format::fraction)));
        exponent -= lift;
    }
};

constexpr double ln_2 = 0.69314718055994531, log2_e = 1.4426950408889634;

// Unlike exponential(), it loses nothing to a large argument.
CKD_INLINE float exact_exponential(float x)
{
    const float twos = x * float(log2_e);
    const float lost =
        arch::multiply_add(x, float(log2_e), -twos) + x * float(log2_e - float(log2_e));
    return arch::exp2(twos) * (arch::magnitude(x) < 200 ? 1 + lost * float(ln_2) : 1);
}
CKD_INLINE double exact_exponential(double x)
{
    return exponential(x);
}

// ln(1 + u), for a u between -0.3 and 0.42, as twice the inverse tanh of u / (2 + u).
template <class T> CKD_INLINE T small_logarithm(T u)
{
    const T s = u / (2 + u), square = s * s;
    T series = 0;
    CKD_UNROLL
    for (int i = sizeof(T) == 8 ? 10 : 4; i > 0; --i)
        series = square * (T(2) / (2 * i + 1) + series);
    return u - s * (u - series);
}

template <class T> CKD_INLINE T logarithm(T x)
{
    const T infinity = arch::highest<T>();
    const split_number<T> parts(x);
    const T finite = parts.exponent * T(ln_2) + small_logarithm(parts.fraction - 1);
    return x > 0 && x < infinity ? finite : x == 0 ? -infinity : x < 0 ? infinity * 0 : x;
}

template <class T> CKD_INLINE T softplus(T x)
{
    const T u = exact_exponential(-arch::magnitude(x));
    const bool halves = u > T(0.41);
    return (x < 0 ? 0 : x) + (small_logarithm(halves ? (u - 1) / 2 : u) + (halves ? T(ln_2) : 0));
}

template <class T> CKD_INLINE T error_function(T x)
{
    constexpr int terms = sizeof(T) == 8 ? 13 : 6;
    T series = 1; // Taylor's, since the difference would cancel near zero
    CKD_UNROLL
    for (int i = terms; i > 0; --i)
        series = 1 - series * (x * x) * (T(2 * i - 1) / (i * (2 * i + 1)));
    const T far = 1 - 2 * normal_distribution(arch::magnitude(x) * T(-1.4142135623730951));
    return x * x < T(0.36) ? T(1.1283791670955126) * x * series : arch::with_sign_of(x, far);
}

// x 2/π modulo 4, with 62 bits after the point, for a finite x of at least 1. Payne and Hanek's
// method: only a window of the constant's bits matters.
CKD_INLINE arch::u64 quarter_turns(double x)
{
    const char *const two_over_pi =
        "\xa2\xf9\x83\x6e\x4e\x44\x15\x29\xfc\x27\x57\xd1\xf5\x34\xdd\xc0\xdb\x62\x95\x99"
        "\x3c\x43\x90\x41\xfe\x51\x63\xab\xde\xbb\xc5\x61\xb7\x24\x6e\x3a\x42\x4d\xd2\xe0"
        "\x06\x49\x2e\xea\x09\xd1\x92\x1c\xfe\x1d\xeb\x1c\xb1\x29\xa7\x3e\xe8\x82\x35\xf5"
        "\x2e\xbb\x44\x84\xe9\x9c\x70\x26\xb4\x5f\x7e\x41\x39\x91\xd6\x39\x83\x53\x39\xf4"
        "\x9c\x84\x5f\x8b\xbd\xf9\x28\x3b\x1f\xf8\x97\xff\xde\x05\x98\x0f\xef\x2f\x11\x8b"
        "\x5a\x0a\x6d\x1f\x6d\x36\x7e\xcf\x27\xcb\x09\xb7\x4f\x46\x3f\x66\x9e\x5f\xea\x2d"
        "\x75\x27\xba\xc7\xeb\xe5\xf1\x7b\x3d\x07\x39\xf7\x8a\x52\x92\xea";
    const arch::u64 bits = arch::bits_as<arch::u64>(x), digits = bits << 12 >> 12 | 1ull << 52;
    const int exponent = int(bits >> 52) - 1075;
    arch::u64 turns = 0;
    CKD_NO_UNROLL
    for (int i = arch::most(exponent - 2, 0) / 8, shift; (shift = exponent + 54 - 8 * i) > -61;
         ++i) {
        const arch::u64 product = digits * arch::u8(two_over_pi[i]);
        turns += shift >= 0 ? product << shift : product >> -shift;
    }
    return turns;
}

// sin(x + quarters π/2).
template <class T> CKD_INLINE T sine(T x, int quarters)
{
    constexpr bool is_wide = sizeof(T) == 8;
    constexpr double half_pi = 0x1.921fb54442d18p+0;
    const T size = arch::magnitude(x);
    T rest = x - x; // NaN, unless x is finite
    if (size < T(is_wide ? 0x1p30 : 0x1p20)) {
        const T turns = arch::round_to_even(x * T(1 / half_pi));
        rest = arch::multiply_add(turns, T(-half_pi), x);
        rest =
            arch::multiply_add(turns, T(is_wide ? -0x1.1a62633145c07p-54 : 0x1.777a5cp-25), rest);
        rest =
            arch::multiply_add(turns, T(is_wide ? 0x1.f1976b7ed8fbcp-110 : 0x1.ee59dap-50), rest);
        rest = turns == 0 ? x : rest;
        quarters += int(turns);
    } else if (rest == 0) {
        const arch::u64 turns = quarter_turns(size) * (x < 0 ? -1 : 1);
        rest = T(arch::i64(turns << 2)) * T(half_pi * 0x1p-64);
        quarters += int((turns + (1ull << 61)) >> 62);
    }
    const bool is_cosine = quarters & 1;
    T series = 1;
    CKD_UNROLL
    for (int i = is_wide ? 9 : 5; i > 0; --i)
        series = 1 - series * (rest * rest) *
                         (is_cosine ? T(1) / (2 * i * (2 * i - 1)) : T(1) / (2 * i * (2 * i + 1)));
    const T value = is_cosine ? series : rest * series;
    return quarters & 2 ? -value : value;
}

// Its error grows with |b|, by about a unit of the last place for each 2.
template <class T> CKD_INLINE T power(T a, T b)
{
    if (b == 2 || b == 3)
        return a * a * (b == 3 ? a : 1);
    const T infinity = arch::highest<T>(), size = arch::magnitude(a);
    const bool is_whole = arch::round_down(b) == b,
               is_odd = is_whole && arch::round_down(b / 2) != b / 2;
    if (a == 1 || b == 0)
        return 1;
    if (a != a || b != b || (a < 0 && size < infinity && !is_whole))
        return infinity * 0;

    const split_number<T> parts(size);
    const T small = small_logarithm(parts.fraction - 1) * T(log2_e);
    const T twos = arch::round_to_even(b * (parts.exponent + small));
    T result = size == 1 ? 1 : (size < 1) == (b < 0) ? infinity : 0;
    if (size > 0 && size < infinity && arch::magnitude(twos) < T(1.5) * float_format<T>::bias) {
        const T rest =
            arch::multiply_add(b, small, arch::multiply_add(b, T(parts.exponent), -twos));
        result = scaled(exponential(rest * T(ln_2)), int(twos));
    }
    return is_odd ? arch::with_sign_of(a, result) : result;
}

// C's fmod, which is exact.
template <class T> CKD_INLINE T remainder_of(T a, T b)
{
    constexpr int step = float_format<T>::fraction - 3; // bits of the quotient in each round
    const T divisor = arch::magnitude(b);
    T rest = arch::magnitude(a);
    if (!(divisor > 0 && rest < arch::highest<T>()))
        return arch::highest<T>() * 0;
    CKD_NO_UNROLL
    while (rest >= divisor) {
        const int low = split_number<T>(divisor).exponent, high = split_number<T>(rest).exponent;
        const int twos = arch::most(high - low - step, 0);
        const T taken = scaled(scaled(divisor, twos / 2), twos - twos / 2);
        rest = arch::multiply_add(-arch::round_down(rest / taken), taken, rest);
        rest += rest < 0 ? taken : 0;
    }
    return arch::with_sign_of(a, rest);
}
} // namespace tile
