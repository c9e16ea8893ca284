// NVIDIA's instructions between the lanes of a wave, and its ordered accesses.
#pragma once
#include "arch/ptx.h"

#if defined(__CUDA_ARCH__) && !defined(CKD_SIMT)
namespace ptx
{
CKD_PTX unsigned from_lane_xor(unsigned value, unsigned mask)
{
    return __shfl_xor_sync(~0u, value, mask);
}
CKD_PTX unsigned from_lane_below(unsigned value, unsigned distance)
{
    return __shfl_up_sync(~0u, value, distance);
}
CKD_PTX unsigned from_lane_above(unsigned value, unsigned distance)
{
    return __shfl_down_sync(~0u, value, distance);
}
CKD_PTX unsigned ballot(bool vote)
{
    return __ballot_sync(~0u, vote);
}
CKD_PTX int count_bits(unsigned long long bits)
{
    return __popcll(bits);
}
CKD_PTX int count_bits(unsigned bits)
{
    return __popc(bits);
}
CKD_PTX int leading_zeros(unsigned long long bits)
{
    return __clzll(bits);
}
CKD_PTX int leading_zeros(unsigned bits)
{
    return __clz(bits);
}

template <class T> CKD_PTX T atomic_max(T *word, T value)
{
    return atomicMax(word, value);
}
template <class T> CKD_PTX T atomic_min(T *word, T value)
{
    return atomicMin(word, value);
}
template <class T> CKD_PTX T atomic_or(T *word, T value)
{
    return atomicOr(word, value);
}

#define CKD_ORDERED(type, width, constraint, name, order)                                          \
    CKD_PTX type load_##name(const type *word)                                                     \
    {                                                                                              \
        type value;                                                                                \
        asm volatile("ld." #name ".gpu." width " %0, [%1];"                                        \
                     : "=" constraint(value)                                                       \
                     : "l"(word)                                                                   \
                     : "memory");                                                                  \
        return value;                                                                              \
    }                                                                                              \
    CKD_PTX void store_##order(type *word, type value)                                             \
    {                                                                                              \
        asm volatile("st." #order ".gpu." width " [%0], %1;" ::"l"(word), constraint(value)        \
                     : "memory");                                                                  \
    }
CKD_ORDERED(unsigned, "u32", "r", relaxed, relaxed)
CKD_ORDERED(unsigned, "u32", "r", acquire, release)
CKD_ORDERED(unsigned long long, "u64", "l", relaxed, relaxed)
CKD_ORDERED(unsigned long long, "u64", "l", acquire, release)
#undef CKD_ORDERED

CKD_PTX void fence_device()
{
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
}
CKD_PTX void sleep(unsigned nanoseconds)
{
    asm volatile("nanosleep.u32 %0;" ::"r"(nanoseconds));
}
} // namespace ptx
#endif
