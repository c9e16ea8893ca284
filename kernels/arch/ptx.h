// Wrappers of NVIDIA's basic instructions; ptx_*.h have the others. LDS addresses are 32-bit.
#pragma once

#if defined(__CUDA_ARCH__) && !defined(CKD_SIMT)
#define CKD_PTX static __device__ __forceinline__

namespace ptx
{
CKD_PTX unsigned thread_index()
{
    return threadIdx.x;
}
CKD_PTX unsigned block_index()
{
    return blockIdx.x;
}
CKD_PTX unsigned block_count()
{
    return gridDim.x;
}
CKD_PTX unsigned char *lds_base()
{
    extern __shared__ __align__(1024) unsigned char dynamic_lds[];
    return dynamic_lds;
}
CKD_PTX unsigned lds_address(const void *pointer)
{
    return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

CKD_PTX void block_barrier()
{
    __syncthreads();
}
CKD_PTX void named_barrier(unsigned name, unsigned threads)
{
    asm volatile("bar.sync %0, %1;" ::"r"(name), "r"(threads) : "memory");
}
CKD_PTX void warp_barrier()
{
    __syncwarp();
}
CKD_PTX unsigned from_lane(unsigned value, unsigned lane)
{
    return __shfl_sync(~0u, value, lane);
}
CKD_PTX void fence_system()
{
    asm volatile("fence.acq_rel.sys;" ::: "memory");
}
template <class T> CKD_PTX T atomic_add(T *sum, T value)
{
    return atomicAdd(sum, value);
}

CKD_PTX unsigned count_arrival(unsigned *counter)
{
    unsigned before;
    asm volatile("atom.add.acq_rel.gpu.global.u32 %0, [%1], 1;"
                 : "=r"(before)
                 : "l"(counter)
                 : "memory");
    return before;
}

CKD_PTX float exp2(float x)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
CKD_PTX float reciprocal(float x)
{
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
CKD_PTX float from_f16(unsigned short bits)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}
CKD_PTX unsigned short to_f16(float value)
{
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

#if __CUDA_ARCH__ >= 800
CKD_PTX float max_or_nan(float a, float b)
{
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
CKD_PTX unsigned to_f16x2(float low, float high)
{
    unsigned bits;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
}
CKD_PTX unsigned to_bf16x2(float low, float high)
{
    unsigned bits;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
    return bits;
}

#define CKD_MMA(type)                                                                              \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                             \
        "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                                    \
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                           \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

template <bool Bf16>
CKD_PTX void mma_m16n8k16(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2])
{
    if constexpr (Bf16)
        CKD_MMA("bf16");
    else
        CKD_MMA("f16");
}
CKD_PTX void mma_m16n8k32(int (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2])
{
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
        "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
CKD_PTX void mma_m8n8k4(double &c0, double &c1, double a, double b)
{
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
        : "+d"(c0), "+d"(c1)
        : "d"(a), "d"(b));
}

// (bits & mask) ^ flip, which the compiler would otherwise make two instructions of.
CKD_PTX unsigned mask_and_flip(unsigned bits, unsigned mask, unsigned flip)
{
    asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(bits) : "r"(mask), "r"(flip));
    return bits;
}
// a b + c, on pairs of 16-bit floats.
template <bool Bf16> CKD_PTX unsigned fma_pair(unsigned a, unsigned b, unsigned c)
{
    if constexpr (Bf16)
        asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    else
        asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
}
#endif
} // namespace ptx
#endif
