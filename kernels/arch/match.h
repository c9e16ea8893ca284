// Finding the lanes that hold the same digit, which is most of a radix sort's work. On NVIDIA it is
// spelled out, since what the compiler makes of the plain form is twice as long.
#pragma once
#include "arch/lane.h"

namespace arch
{
#if defined(__CUDA_ARCH__) && !defined(CKD_SIMT)
// The lanes that agree with this one on whether `bits` has `bit`. Eight tests of one byte become
// one instruction. A multiply by a -1 that the compiler cannot see inverts the votes, on a unit
// that is otherwise idle.
CKD_INLINE lane_mask lanes_agreeing(unsigned bits, unsigned bit)
{
    unsigned lanes;
    asm volatile("{.reg .pred set; .reg .b32 below, others;"
                 "mov.b32 below, %%lanemask_lt; mov.b32 others, %%lanemask_ge;"
                 "or.b32 others, others, below; and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0;"
                 "vote.sync.ballot.b32 %0, set, 0xffffffff;"
                 "@!set mad.lo.s32 %0, %0, others, others;}"
                 : "=r"(lanes)
                 : "r"(bits), "r"(bit));
    return lanes;
}

CKD_INLINE lane_mask in_all(lane_mask a, lane_mask b, lane_mask c)
{
    asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(a) : "r"(b), "r"(c));
    return a;
}

// The compiler does not see that this is a shift and a mask, so it keeps no earlier result alive.
CKD_INLINE unsigned byte_of(unsigned word, int byte)
{
    asm volatile("prmt.b32 %0, %0, 0, %1;" : "+r"(word) : "r"(0x4440 + byte));
    return word;
}

// Nor does it then work out an address in global memory again at each use.
template <class T> CKD_INLINE T *opaque(T *global)
{
    asm volatile("" : "+l"(global));
    __builtin_assume(__isGlobal(global));
    return global;
}
#else
CKD_INLINE lane_mask lanes_agreeing(unsigned bits, unsigned bit)
{
    return ballot(bits & bit) ^ (bits & bit ? 0 : ~lane_mask(0));
}
CKD_INLINE lane_mask in_all(lane_mask a, lane_mask b, lane_mask c)
{
    return a & b & c;
}
CKD_INLINE unsigned byte_of(unsigned word, int byte)
{
    return word >> 8 * byte & 255;
}
template <class T> CKD_INLINE T *opaque(T *global)
{
    return global;
}
#endif

// The lanes whose `digit` equals this lane's in its low `Bits` bits.
template <int Bits> CKD_INLINE lane_mask lanes_matching(unsigned digit)
{
    lane_mask matching = lanes_agreeing(digit, 1);
    CKD_UNROLL
    for (int bit = 1; bit < Bits; bit += 2) {
        const lane_mask next = lanes_agreeing(digit, 1u << bit);
        matching = in_all(matching, next, bit + 1 < Bits ? lanes_agreeing(digit, 2u << bit) : next);
    }
    return matching;
}
} // namespace arch
