// Clang's vectors, which are the operands of AMD's builtins.
#pragma once
#include "arch/number.h"

#if !defined(__CUDA_ARCH__)
namespace arch
{
template <class T, int Count> using packed = T __attribute__((ext_vector_type(Count)));

// Piece `i` of a chunk that is cut into pieces of type `Piece`.
template <class Piece> CKD_INLINE Piece slice(const chunk &whole, int i)
{
    struct pieces {
        Piece each[chunk::holds<Piece>];
    };
    return bits_as<pieces>(whole).each[i];
}

template <class T, int Count> CKD_INLINE packed<T, Count> pack(const T (&values)[Count])
{
    packed<T, Count> vector;
    CKD_UNROLL
    for (int i = 0; i < Count; ++i)
        vector[i] = values[i];
    return vector;
}

template <class T, int Count, class Vector>
CKD_INLINE void unpack(T (&values)[Count], Vector vector)
{
    CKD_UNROLL
    for (int i = 0; i < Count; ++i)
        values[i] = vector[i];
}
} // namespace arch
#endif
