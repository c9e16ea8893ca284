// Atomics on integers of 32 and 64 bits, and the accesses through which blocks talk to each other.
// atomic_add() and count_arrival() are in base.h.
#pragma once
#include "arch/base.h"
#include "arch/ptx_lane.h"

namespace arch
{
#if defined(__CUDA_ARCH__)
// In LDS or global memory. They order nothing, and return what was there.
using ptx::atomic_max;
using ptx::atomic_min;
using ptx::atomic_or;

// Of unsigned words in global memory, across the device.
using ptx::fence_device;
using ptx::load_acquire;
using ptx::load_relaxed;
using ptx::store_relaxed;
using ptx::store_release;

// Between two looks at a word that another block will store.
CKD_INLINE void pause()
{
    ptx::sleep(20);
}
#else
template <class T> CKD_INLINE T atomic_max(T *word, T value)
{
    return __atomic_fetch_max(word, value, __ATOMIC_RELAXED);
}
template <class T> CKD_INLINE T atomic_min(T *word, T value)
{
    return __atomic_fetch_min(word, value, __ATOMIC_RELAXED);
}
template <class T> CKD_INLINE T atomic_or(T *word, T value)
{
    return __atomic_fetch_or(word, value, __ATOMIC_RELAXED);
}

CKD_INLINE void fence_device()
{
    __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "agent");
}
template <class T> CKD_INLINE T load_relaxed(const T *word)
{
    return __atomic_load_n(word, __ATOMIC_RELAXED);
}
template <class T> CKD_INLINE T load_acquire(const T *word)
{
    const T value = load_relaxed(word);
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
    return value;
}
template <class T> CKD_INLINE void store_relaxed(T *word, either<true, T, T> value)
{
    __atomic_store_n(word, value, __ATOMIC_RELAXED);
}
template <class T> CKD_INLINE void store_release(T *word, either<true, T, T> value)
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
    store_relaxed(word, value);
}
CKD_INLINE void pause()
{
    __builtin_amdgcn_s_sleep(1);
}
#endif
} // namespace arch
