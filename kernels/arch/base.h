// What every kernel needs of its GPU, under one set of names.
#pragma once
#include "abi.h"
#include "arch/ptx_sm90.h"

// Plain clang, without HIP's headers, lacks the keywords.
#if defined(__HIP__) && !defined(__device__)
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#endif

#if defined(CKD_SIMT)
#define CKD_INLINE inline
#define CKD_UNROLL
#define CKD_NO_UNROLL
#else
#define CKD_INLINE __device__ inline __attribute__((always_inline))
#define CKD_UNROLL _Pragma("unroll")
#define CKD_NO_UNROLL _Pragma("unroll 1")
#endif

// Declares a kernel of one argument, `args`, of which `resident` blocks fit on a processor.
#if defined(__CUDA_ARCH__) || defined(CKD_SIMT)
#define CKD_KERNEL(name, type, threads, resident)                                                  \
    extern "C" __global__ void __launch_bounds__(threads, resident)                                \
        name(const __grid_constant__ type args)
#else
#define CKD_KERNEL(name, type, threads, resident)                                                  \
    extern "C" __global__ __attribute__((amdgpu_flat_work_group_size(threads, threads))) void      \
    name(const type args)
#endif

namespace arch
{
#if defined(__CUDA_ARCH__)
constexpr int wave_size = 32;

CKD_INLINE int thread_index()
{
    return ptx::thread_index();
}
CKD_INLINE unsigned block_index()
{
    return ptx::block_index();
}
CKD_INLINE unsigned block_count()
{
    return ptx::block_count();
}
CKD_INLINE unsigned char *lds()
{
    return ptx::lds_base();
}
CKD_INLINE void barrier()
{
    ptx::block_barrier();
}
// Adds 1, releasing and acquiring across the device.
CKD_INLINE unsigned count_arrival(unsigned *counter)
{
    return ptx::count_arrival(counter);
}
CKD_INLINE void fence_system()
{
    ptx::fence_system();
}
template <class T> CKD_INLINE T atomic_add(T *sum, T value)
{
    return ptx::atomic_add(sum, value);
}

CKD_INLINE float exp2(float x)
{
    return ptx::exp2(x);
}
CKD_INLINE float reciprocal(float x)
{
    return ptx::reciprocal(x);
}
CKD_INLINE float from_f16(unsigned short bits)
{
    return ptx::from_f16(bits);
}
CKD_INLINE unsigned short to_f16(float value)
{
    return ptx::to_f16(value);
}
#else
#if defined(__GFX8__) || defined(__GFX9__)
constexpr int wave_size = 64;
#else
constexpr int wave_size = 32;
#endif

CKD_INLINE int thread_index()
{
    return __builtin_amdgcn_workitem_id_x();
}
CKD_INLINE unsigned block_index()
{
    return __builtin_amdgcn_workgroup_id_x();
}
CKD_INLINE unsigned block_count()
{
    return __builtin_amdgcn_grid_size_x() / __builtin_amdgcn_workgroup_size_x();
}
#if defined(CKD_SIMT)
CKD_INLINE unsigned char *lds()
{
    return simt_lds_base();
}
#else
extern __shared__ __attribute__((aligned(16))) unsigned char dynamic_lds[];
CKD_INLINE unsigned char *lds()
{
    return dynamic_lds;
}
#endif
CKD_INLINE void barrier()
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
CKD_INLINE unsigned count_arrival(unsigned *counter)
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
    const unsigned before = __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
    return before;
}
CKD_INLINE void fence_system()
{
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
}
template <class T> CKD_INLINE T atomic_add(T *sum, T value)
{
    return __atomic_fetch_add(sum, value, __ATOMIC_RELAXED);
}
CKD_INLINE float exp2(float x)
{
    return __builtin_exp2f(x);
}
CKD_INLINE float reciprocal(float x)
{
    return __builtin_amdgcn_rcpf(x);
}
CKD_INLINE float from_f16(unsigned short bits)
{
    return __builtin_bit_cast(_Float16, bits);
}
CKD_INLINE unsigned short to_f16(float value)
{
    return __builtin_bit_cast(unsigned short, static_cast<_Float16>(value));
}
#endif

// A kernel may start before the one ahead of it has ended. It calls this before it touches global
// memory, and with that lets the next one start. Blocks that are `Small` wait first, or a whole
// chain of kernels would start at once, and lie unevenly on the processors.
template <bool Small = false> CKD_INLINE void await_previous_kernel()
{
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
    if constexpr (Small)
        ptx::grid_dependency_wait();
    ptx::launch_dependents();
    if constexpr (!Small)
        ptx::grid_dependency_wait();
#endif
}

// Starts memory on its way to L2, where one thread can do that for a block. It may come before the
// previous kernel's end, since that writes through the same cache. `bytes` is a multiple of 16.
CKD_INLINE void prefetch([[maybe_unused]] const void *first, [[maybe_unused]] unsigned bytes)
{
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
    ptx::bulk_prefetch(reinterpret_cast<abi_address>(first) & -16ull, bytes);
#endif
}

// Has these values worked out by this point. AMD's compiler would put all the arithmetic of a long,
// straight stretch after all of its loads, until registers spill.
template <int Count> CKD_INLINE void settle([[maybe_unused]] float (&values)[Count])
{
#if defined(__AMDGCN__) && !defined(CKD_SIMT)
    CKD_UNROLL
    for (float &value : values)
        asm volatile("" : "+v"(value)::"memory");
#endif
}

template <class T> CKD_INLINE T *at(abi_address address)
{
#if defined(__AMDGCN__) && !defined(CKD_SIMT)
    // Unless it is known to be global, an access is a flat one, which holds up every wait for LDS.
    return (T *)reinterpret_cast<__attribute__((address_space(1))) T *>(address);
#else
    return reinterpret_cast<T *>(address);
#endif
}
template <class T> CKD_INLINE constexpr T least(T a, T b)
{
    return a < b ? a : b;
}
template <class T> CKD_INLINE constexpr T most(T a, T b)
{
    return a < b ? b : a;
}

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;

template <bool First, class A, class B> struct choice {
    using type = A;
};
template <class A, class B> struct choice<false, A, B> {
    using type = B;
};
template <bool First, class A, class B> using either = typename choice<First, A, B>::type;

// A place in a tile.
struct spot {
    int row, col;
};
} // namespace arch
