// What the lanes of a wave do together. Every lane of the wave must make the same call.
#pragma once
#include "arch/number.h"
#include "arch/ptx_lane.h"

namespace arch
{
// A bit for each lane.
using lane_mask = either<wave_size == 64, unsigned long long, unsigned>;

CKD_INLINE int lane_index()
{
    return unsigned(thread_index()) % wave_size;
}
CKD_INLINE int wave_index()
{
    return unsigned(thread_index()) / wave_size;
}

#if defined(__CUDA_ARCH__)
namespace word
{
using ptx::from_lane;
using ptx::from_lane_above;
using ptx::from_lane_below;
using ptx::from_lane_xor;
} // namespace word

using ptx::ballot;
using ptx::count_bits;
using ptx::leading_zeros;

// Orders the wave's accesses to LDS.
CKD_INLINE void wave_barrier()
{
    ptx::warp_barrier();
}
#else
namespace word
{
CKD_INLINE unsigned from_lane(unsigned value, unsigned lane)
{
    return __builtin_amdgcn_ds_bpermute(lane % wave_size * 4, value);
}
CKD_INLINE unsigned from_lane_xor(unsigned value, unsigned mask)
{
    return from_lane(value, lane_index() ^ mask);
}
CKD_INLINE unsigned from_lane_below(unsigned value, unsigned distance)
{
    const unsigned lane = lane_index();
    return from_lane(value, lane < distance ? lane : lane - distance);
}
CKD_INLINE unsigned from_lane_above(unsigned value, unsigned distance)
{
    const unsigned lane = lane_index();
    return from_lane(value, lane + distance < wave_size ? lane + distance : lane);
}
} // namespace word

CKD_INLINE lane_mask ballot(bool vote)
{
    constexpr int not_equal = 33; // LLVM's code; ROCm 5 has no ballot builtin
    return lane_mask(__builtin_amdgcn_uicmp(vote, 0, not_equal));
}
CKD_INLINE int count_bits(unsigned long long bits)
{
    return __builtin_popcountll(bits);
}
CKD_INLINE int count_bits(unsigned bits)
{
    return __builtin_popcount(bits);
}
CKD_INLINE int leading_zeros(unsigned long long bits)
{
    return bits ? __builtin_clzll(bits) : 64;
}
CKD_INLINE int leading_zeros(unsigned bits)
{
    return bits ? __builtin_clz(bits) : 32;
}
CKD_INLINE void wave_barrier()
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
#endif

// Applies `move` to each 32-bit word of a value of any trivial type.
template <class T, class Move> CKD_INLINE T by_words(T value, Move move)
{
    struct alignas(T) alignas(unsigned) padded {
        T value;
    };
    struct words {
        unsigned each[sizeof(padded) / 4];
    };
    if constexpr (sizeof(T) == 1) {
        return bits_as<T>(static_cast<unsigned char>(move(bits_as<unsigned char>(value))));
    } else if constexpr (sizeof(T) == 2) {
        return bits_as<T>(static_cast<unsigned short>(move(bits_as<unsigned short>(value))));
    } else {
        words moved = bits_as<words>(padded{value});
        CKD_UNROLL
        for (unsigned &each : moved.each)
            each = move(each);
        return bits_as<padded>(moved).value;
    }
}

// The value that another lane gives.
template <class T> CKD_INLINE T from_lane(T value, int lane)
{
    return by_words(value, [=](unsigned bits) { return word::from_lane(bits, lane); });
}
template <class T> CKD_INLINE T from_lane_xor(T value, int mask)
{
    return by_words(value, [=](unsigned bits) { return word::from_lane_xor(bits, mask); });
}
// A lane that has no such neighbour keeps its own.
template <class T> CKD_INLINE T from_lane_below(T value, int distance)
{
    return by_words(value, [=](unsigned bits) { return word::from_lane_below(bits, distance); });
}
template <class T> CKD_INLINE T from_lane_above(T value, int distance)
{
    return by_words(value, [=](unsigned bits) { return word::from_lane_above(bits, distance); });
}

// Of 32 or 64 bits. With none set, these give the width, and -1.
template <class Bits> CKD_INLINE int lowest_bit(Bits bits)
{
    return count_bits(Bits(~bits & (bits - 1)));
}
template <class Bits> CKD_INLINE int highest_bit(Bits bits)
{
    return int(8 * sizeof bits) - 1 - leading_zeros(bits);
}

CKD_INLINE lane_mask lanes_below()
{
    return (lane_mask(1) << lane_index()) - 1;
}
// How many lanes of `mask` come before this one.
CKD_INLINE int count_below(lane_mask mask)
{
    return count_bits(mask & lanes_below());
}
} // namespace arch
