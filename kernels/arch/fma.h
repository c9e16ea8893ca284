// The portable matrix atom, and the contract that every atom keeps.
//
// An atom is what one wave multiplies at once: m rows of A by n rows of B, over `depth` chunks of
// k. Both lie in LDS with k contiguous, and a lane reads whole chunks: a_at() and b_at() give the
// row and the chunk of each. A sum does not care about the order of k, so an atom may hand any k
// to any slot of an instruction, as long as A and B agree. c_at() places each accumulator.
#pragma once
#include "arch/number.h"

namespace arch
{
template <class T> struct fma_atom {
    static constexpr int m = wave_size / 8, n = 8, depth = 1;
    static constexpr int a_chunks = 1, b_chunks = 1, c_values = 1;

    static CKD_INLINE constexpr spot a_at(int lane, int) { return {lane / n, 0}; }
    static CKD_INLINE constexpr spot b_at(int lane, int) { return {lane % n, 0}; }
    static CKD_INLINE constexpr spot c_at(int lane, int) { return {lane / n, lane % n}; }

    static CKD_INLINE void multiply(sum_of<T> (&c)[1], const chunk (&a)[1], const chunk (&b)[1])
    {
        CKD_UNROLL
        for (int i = 0; i < chunk::holds<T>; ++i)
            c[0] = plus(c[0], widen(a[0].get<T>(i)) * widen(b[0].get<T>(i)));
    }
};
} // namespace arch
