// What softmax and the norms need to know of a row, or of some of it.
#pragma once
#include "abi/rows.h"
#include "prim/reduce.h"
#include "tile/functions.h"

namespace tile
{
CKD_INLINE constexpr bool is_softmax(int kind)
{
    return kind == ABI_ROWS_SOFTMAX || kind == ABI_ROWS_LOG_SOFTMAX;
}

// For a softmax: the largest value, and the sum of exponentials about it. For a norm: the mean, or
// 0 in an RMS norm, and the sum of squares about that.
template <class T> struct summary {
    T count, centre, sum;

    static CKD_INLINE summary empty(int kind)
    {
        return {0, is_softmax(kind) ? arch::lowest<T>() : 0, 0};
    }

    // What to subtract from values whose largest is `top`, such that -∞ does not become NaN.
    static CKD_INLINE T shift(T top) { return top == arch::lowest<T>() ? 0 : top; }

    // The sum, as it would be about another centre.
    CKD_INLINE T sum_about(int kind, T other) const
    {
        return is_softmax(kind) ? sum * exponential(centre - shift(other))
                                : sum + count * (centre - other) * (centre - other);
    }

    CKD_INLINE summary with(int kind, const summary &other) const
    {
        const T all = count + other.count;
        const T middle = is_softmax(kind) ? arch::most(centre, other.centre)
                                          : centre + (other.centre - centre) *
                                                         (other.count / arch::most<T>(all, 1));
        return {all, middle, sum_about(kind, middle) + other.sum_about(kind, middle)};
    }

    // See rows_kind.
    CKD_INLINE T factor(int kind, T epsilon) const
    {
        return kind == ABI_ROWS_SOFTMAX       ? 1 / sum
               : kind == ABI_ROWS_LOG_SOFTMAX ? logarithm(sum)
                                              : arch::reciprocal_root(sum / count + epsilon);
    }
};

// Of the `Items` values that each of `Lanes` lanes holds. A softmax's become their exponentials, if
// `Keeps`. Those that are not `present(i)` must be 0, or -∞ in a softmax.
template <int Lanes, bool Keeps, class T, int Items, class Present>
CKD_INLINE summary<T> summarise(int kind, T (&values)[Items], T count, Present present)
{
    summary<T> found{count, 0, 0};
    if (is_softmax(kind)) {
        using largest = arch::either<arch::same<T, float>, prim::maximum_number, prim::maximum>;
        found.centre = prim::wave_reduce<Lanes>(prim::thread_reduce(values, largest()), largest());
    } else if (kind == ABI_ROWS_LAYER) {
        found.centre =
            prim::wave_reduce<Lanes>(prim::thread_reduce(values, prim::sum()), prim::sum()) /
            arch::most<T>(count, 1);
    }
    const T shift = is_softmax(kind) ? summary<T>::shift(found.centre) : found.centre;
    T sums[2] = {0, 0}; // two short chains
    CKD_UNROLL
    for (int i = 0; i < Items; ++i) {
        const T apart = values[i] - shift;
        if (is_softmax(kind)) {
            const T power = exponential(apart);
            sums[i % 2] += power;
            values[i] = Keeps ? power : values[i];
        } else if (kind == ABI_ROWS_RMS || present(i)) {
            sums[i % 2] += apart * apart;
        }
    }
    found.sum = prim::wave_reduce<Lanes>(sums[0] + sums[1], prim::sum());
    return found;
}
} // namespace tile
