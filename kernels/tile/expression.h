// The nodes of a map. A value is 64 bits, whose low ones hold an integer, an f64, or an f32 for
// every other float. Given constant functions and types, all of this folds to the arithmetic alone.
#pragma once
#include "abi/map.h"
#include "prim/functor.h"
#include "tile/functions.h"

namespace tile
{
using node_value = arch::u64;

CKD_INLINE constexpr int held_as(int type)
{
    return arch::is_float(type) && type != ABI_F64 ? ABI_F32 : type;
}

CKD_INLINE node_value from_element(int type, arch::u64 bits)
{
    return held_as(type) == ABI_F32 ? arch::bits_as<unsigned>(arch::decode<float>(type, bits))
                                    : bits;
}

// A value of the type `from`, as an element of the type `to`.
CKD_INLINE arch::u64 to_element(int to, int from, node_value value)
{
    if (held_as(from) == ABI_F32)
        return arch::encode(to, arch::decode<float>(ABI_F32, value));
    if (from == ABI_F64)
        return arch::encode(to, arch::decode<double>(ABI_F64, value));
    if (from == ABI_U64)
        return arch::encode(to, value);
    return arch::encode(to, arch::decode<arch::i64>(from, value));
}

template <class T> CKD_INLINE bool compare(int function, T a, T b)
{
    return function == ABI_FN_EQUAL       ? a == b
           : function == ABI_FN_NOT_EQUAL ? a != b
           : function == ABI_FN_LESS      ? a < b
                                          : a <= b;
}

template <class T> CKD_INLINE T apply_real(int function, T a, T b)
{
    switch (function) {
    case ABI_FN_NEGATE:
        return -a;
    case ABI_FN_ABS:
        return arch::magnitude(a);
    case ABI_FN_SIGN:
        return a > 0 ? 1 : a < 0 ? -1 : a + 0;
    case ABI_FN_RECIPROCAL:
        return 1 / a;
    case ABI_FN_SQRT:
        return arch::square_root(a);
    case ABI_FN_RSQRT:
        return arch::reciprocal_root(a);
    case ABI_FN_EXP:
        return exact_exponential(a);
    case ABI_FN_LOG:
        return logarithm(a);
    case ABI_FN_SIN:
    case ABI_FN_COS:
        return sine(a, function == ABI_FN_COS);
    case ABI_FN_ERF:
        return error_function(a);
    case ABI_FN_FLOOR:
        return arch::round_down(a);
    case ABI_FN_CEIL:
        return arch::round_up(a);
    case ABI_FN_ROUND:
        return arch::round_to_even(a);
    case ABI_FN_SOFTPLUS:
        return softplus(a);
    case ABI_FN_ADD:
        return a + b;
    case ABI_FN_SUBTRACT:
        return a - b;
    case ABI_FN_MULTIPLY:
        return a * b;
    case ABI_FN_DIVIDE:
        return a / b;
    case ABI_FN_REMAINDER:
    case ABI_FN_MODULO: {
        const T rest = remainder_of(a, b);
        if (function == ABI_FN_REMAINDER)
            return rest;
        return rest == 0 ? arch::with_sign_of(b, rest) : (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case ABI_FN_POWER:
        return power(a, b);
    case ABI_FN_MIN:
        return prim::minimum()(a, b);
    case ABI_FN_MAX:
        return prim::maximum()(a, b);
    default:
        return activate(function - ABI_FN_RELU + ABI_RELU, a);
    }
}

// Sums and products are taken in u64, which wraps.
template <class T> CKD_INLINE arch::u64 apply_integer(int function, T a, T b)
{
    const arch::u64 left = a, right = b;
    const auto is_negative = [](T x) { return arch::same<T, arch::i64> && arch::i64(x) < 0; };
    const bool by_minus_one = is_negative(b) && right == ~0ull; // which may overflow
    switch (function) {
    case ABI_FN_NEGATE:
        return 0 - left;
    case ABI_FN_ABS:
        return is_negative(a) ? 0 - left : left;
    case ABI_FN_SIGN:
        return is_negative(a) ? ~0ull : a != 0;
    case ABI_FN_RELU:
        return is_negative(a) ? 0 : left;
    case ABI_FN_NOT:
        return ~left;
    case ABI_FN_ADD:
        return left + right;
    case ABI_FN_SUBTRACT:
        return left - right;
    case ABI_FN_MULTIPLY:
        return left * right;
    case ABI_FN_DIVIDE:
        return b == 0 ? 0 : by_minus_one ? 0 - left : a / b;
    case ABI_FN_REMAINDER:
    case ABI_FN_MODULO: {
        const T rest = b == 0 || by_minus_one ? 0 : a % b;
        return function == ABI_FN_MODULO && rest != 0 && is_negative(rest) != is_negative(b)
                   ? rest + b
                   : rest;
    }
    case ABI_FN_POWER: {
        if (is_negative(b))
            return a == 1 || (is_negative(a) && left == ~0ull) ? (right % 2 ? left : 1) : 0;
        arch::u64 product = 1;
        CKD_NO_UNROLL
        for (arch::u64 base = left, rest = right; rest; rest /= 2, base *= base)
            product *= rest % 2 ? base : 1;
        return product;
    }
    case ABI_FN_MIN:
        return arch::least(a, b);
    case ABI_FN_MAX:
        return arch::most(a, b);
    case ABI_FN_AND:
        return left & right;
    case ABI_FN_OR:
        return left | right;
    case ABI_FN_XOR:
        return left ^ right;
    default:
        return left; // the roundings
    }
}

template <class T>
CKD_INLINE node_value apply(int function, int a_type, node_value a_value, int b_type,
                            node_value b_value)
{
    const T a = arch::decode<T>(held_as(a_type), a_value),
            b = arch::decode<T>(held_as(b_type), b_value);
    if (function >= ABI_FN_EQUAL && function <= ABI_FN_LESS_EQUAL)
        return compare(function, a, b);
    if constexpr (arch::floating<T>) {
        if (function == ABI_FN_IS_NAN || function == ABI_FN_IS_INFINITE)
            return function == ABI_FN_IS_NAN ? a != a : arch::magnitude(a) == arch::highest<T>();
        return arch::bits_as<arch::unsigned_of<sizeof(T)>>(apply_real(function, a, b));
    } else {
        return function == ABI_FN_NOT && a_type == ABI_BOOL ? !a : apply_integer(function, a, b);
    }
}

// Any node that has arguments. Each comes with its type, and `computes` is ir_typing's.
CKD_INLINE node_value evaluate(int function, int computes, int a_type, node_value a, int b_type,
                               node_value b, int c_type, node_value c)
{
    if (function == ABI_FN_CAST)
        return from_element(computes, to_element(computes, a_type, a));
    if (function == ABI_FN_WHERE) {
        const node_value first = to_element(held_as(computes), b_type, b);
        const node_value second = to_element(held_as(computes), c_type, c);
        return to_element(ABI_BOOL, a_type, a) ? first : second;
    }
    if (held_as(computes) == ABI_F32)
        return apply<float>(function, a_type, a, b_type, b);
    if (computes == ABI_F64)
        return apply<double>(function, a_type, a, b_type, b);
    if (computes == ABI_U64)
        return apply<arch::u64>(function, a_type, a, b_type, b);
    return apply<arch::i64>(function, a_type, a, b_type, b);
}
} // namespace tile
