/* The kernels' wrappers of PTX instructions, for the host. */
#pragma once

namespace ptx
{
// clang-format off
inline unsigned thread_index() { return simt_thread(); }
inline unsigned block_index() { return simt_block(); }
inline unsigned block_count() { return simt_blocks(); }
inline unsigned char *lds_base() { return simt_lds_base(); }
inline unsigned lds_address(const void *pointer) { return simt_lds_address(pointer); }

inline void block_barrier() { simt_barrier(0, 0); }
inline void named_barrier(unsigned name, unsigned threads) { simt_barrier(name, threads); }
inline void warp_barrier() { simt_wave_barrier(); }
inline unsigned from_lane(unsigned value, unsigned lane) { return simt_shuffle(value, lane); }
inline unsigned count_arrival(unsigned *counter) { return __atomic_fetch_add(counter, 1, __ATOMIC_ACQ_REL); }
inline void fence_system() { __atomic_thread_fence(__ATOMIC_ACQ_REL); }
template <class T> T atomic_add(T *sum, T value)
{
    return __atomic_fetch_add(sum, value, __ATOMIC_RELAXED);
}

inline unsigned from_lane_xor(unsigned value, unsigned mask) { return from_lane(value, simt_thread() ^ mask); }
inline unsigned from_lane_below(unsigned value, unsigned distance)
{
    return from_lane(value, simt_thread() - (simt_thread() % 32 >= distance ? distance : 0));
}
inline unsigned from_lane_above(unsigned value, unsigned distance)
{
    return from_lane(value, simt_thread() + (simt_thread() % 32 + distance < 32 ? distance : 0));
}
inline unsigned ballot(bool vote) { return simt_ballot(vote); }
template <class T> int count_bits(T bits) { return __builtin_popcountll(bits); }
template <class T> int leading_zeros(T bits) { return 8 * sizeof bits - (bits ? 64 - __builtin_clzll(bits) : 0); }
template <class T> T atomic_max(T *word, T value) { return __atomic_fetch_max(word, value, __ATOMIC_RELAXED); }
template <class T> T atomic_min(T *word, T value) { return __atomic_fetch_min(word, value, __ATOMIC_RELAXED); }
template <class T> T atomic_or(T *word, T value) { return __atomic_fetch_or(word, value, __ATOMIC_RELAXED); }
template <class T> T load_relaxed(const T *word) { return __atomic_load_n(word, __ATOMIC_RELAXED); }
template <class T> T load_acquire(const T *word) { return __atomic_load_n(word, __ATOMIC_ACQUIRE); }
template <class T, class V> void store_relaxed(T *word, V value) { __atomic_store_n(word, value, __ATOMIC_RELAXED); }
template <class T, class V> void store_release(T *word, V value) { __atomic_store_n(word, value, __ATOMIC_RELEASE); }
inline void fence_device() { __atomic_thread_fence(__ATOMIC_ACQ_REL); }
inline void sleep(unsigned) { simt_sleep(); }

inline float flushed(float x) { return __builtin_fabsf(x) < 0x1p-126f ? x * 0 : x; }
inline float exp2(float x) { return flushed(__builtin_exp2f(x)); }
inline float reciprocal(float x) { return flushed(1 / flushed(x)); }
inline float from_f16(unsigned short bits) { return simt_widen(SIMT_F16, bits); }
inline unsigned short to_f16(float value) { return simt_narrow(SIMT_F16, value); }

#if __CUDA_ARCH__ >= 800
inline float max_or_nan(float a, float b) { return b > a || b != b ? b : a; }
inline unsigned to_f16x2(float low, float high) { return to_f16(low) | unsigned(to_f16(high)) << 16; }
inline unsigned to_bf16x2(float low, float high)
{
    return simt_narrow(SIMT_BF16, low) | simt_narrow(SIMT_BF16, high) << 16;
}

template <bool Bf16>
void mma_m16n8k16(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2])
{
    simt_multiply(SIMT_MMA_16X8X16, Bf16 ? SIMT_BF16 : SIMT_F16, a, b, c);
}
inline void mma_m16n8k32(int (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2])
{
    simt_multiply(SIMT_MMA_16X8X32, SIMT_I8, a, b, c);
}
inline void mma_m8n8k4(double &c0, double &c1, double a, double b)
{
    double c[] = {c0, c1};
    simt_multiply(SIMT_MMA_8X8X4_F64, SIMT_F64, &a, &b, c);
    c0 = c[0];
    c1 = c[1];
}

inline unsigned mask_and_flip(unsigned bits, unsigned mask, unsigned flip) { return (bits & mask) ^ flip; }
template <bool Bf16> unsigned fma_pair(unsigned a, unsigned b, unsigned c)
{
    return simt_fma_pair(Bf16 ? SIMT_BF16 : SIMT_F16, a, b, c);
}
#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
inline void grid_dependency_wait() { simt_grid_dependency_wait(); }
inline void launch_dependents() {}
template <int Count> void registers_raise() { simt_set_registers(Count); }
template <int Count> void registers_lower() { simt_set_registers(Count); }
inline bool elect() { return simt_thread() % 32 == 0; }
inline void cluster_barrier() { simt_cluster_arrive(); simt_cluster_wait(); }

inline void mbarrier_init(unsigned barrier, unsigned count) { simt_mbarrier_init(barrier, count); }
inline void mbarrier_arrive(unsigned barrier) { simt_mbarrier_arrive(barrier, 0); }
inline void mbarrier_arrive_at(unsigned barrier, unsigned rank)
{
    simt_mbarrier_arrive(simt_lds_address_in(barrier, rank), 0);
}
inline void mbarrier_arrive_expect(unsigned barrier, unsigned bytes)
{
    simt_mbarrier_arrive(barrier, bytes);
}
inline void mbarrier_wait(unsigned barrier, unsigned parity) { simt_mbarrier_wait(barrier, parity); }
inline void fence_async_proxy() {}

inline void bulk_prefetch(unsigned long long address, unsigned bytes)
{
    if ((address | bytes) % 16)
        simt_fault("a bulk prefetch of %u bytes at %#llx is misaligned", bytes, address);
}
inline void tensor_map_prefetch(const void *map) { simt_tma_prefetch(map); }

inline void tma_prefetch(const void *map, int, int, int) { simt_tma_prefetch(map); }
inline void tma_load_multicast(unsigned to, const void *map, int x, int y, int z, unsigned barrier,
                               unsigned short blocks)
{
    const int at[] = {x, y, z};
    simt_tma_load(to, map, at, barrier, blocks);
}
inline void tma_load(unsigned to, const void *map, int x, int y, int z, unsigned barrier)
{
    tma_load_multicast(to, map, x, y, z, barrier, 0);
}
inline void tma_load_windows(unsigned to, const void *map, bool flat, const int (&at)[5],
                             const int (&tap)[3], unsigned barrier, unsigned short blocks)
{
    simt_tma_load_windows(to, map, flat, at, tap, barrier, blocks);
}
inline void send_chunk(unsigned to, const unsigned (&words)[4], unsigned barrier, unsigned rank)
{
    simt_send_chunk(simt_lds_address_in(to, rank), words, simt_lds_address_in(barrier, rank));
}
constexpr auto tma_load_passing = tma_load;
inline void tma_store(const void *map, int x, int y, int z, unsigned from)
{
    const int at[] = {x, y, z};
    simt_tma_store(map, at, from);
}
inline void bulk_commit() { simt_tma_commit(); }
template <int Pending> void bulk_wait_read() { simt_tma_wait(Pending, true); }
inline void bulk_wait() { simt_tma_wait(0, false); }
inline void stmatrix_x4(unsigned row, const unsigned (&pairs)[4]) { simt_store_matrices(row, pairs); }

inline void mma_m16n8k8(double (&c)[4], const double (&a)[4], const double (&b)[2])
{
    simt_multiply(SIMT_MMA_16X8X8_F64, SIMT_F64, a, b, c);
}

inline void wgmma_fence() { simt_wgmma_fence(); }
inline void wgmma_commit() { simt_wgmma_commit(); }
template <int Pending> void wgmma_wait() { simt_wgmma_wait(Pending); }
inline void pin(float &) {}
inline void pin(int &) {}
// clang-format on

/* The codes are ck_type's. The kernel's source names them, but comes after this file. */
template <int Code> extern const simt_type wgmma_type;
template <> inline constexpr simt_type wgmma_type<1> = SIMT_F16;
template <> inline constexpr simt_type wgmma_type<2> = SIMT_BF16;
template <> inline constexpr simt_type wgmma_type<3> = SIMT_TF32;
template <> inline constexpr simt_type wgmma_type<6> = SIMT_I8;
template <> inline constexpr simt_type wgmma_type<8> = SIMT_E4M3;
template <> inline constexpr simt_type wgmma_type<9> = SIMT_E5M2;

template <int N, int A, int B, bool MnMajorA, bool MnMajorB, class Sum>
void wgmma(Sum *d, unsigned long long a, unsigned long long b, bool accumulate)
{
    constexpr simt_type a_type = wgmma_type<A>, b_type = wgmma_type<B>;
    static_assert(a_type == SIMT_I8 ? __is_same(Sum, int) : __is_same(Sum, float));
    const simt_wgmma_op op{a, b, a_type, b_type, N, accumulate, MnMajorA, MnMajorB};
    simt_wgmma(&op, d);
}
#endif
} // namespace ptx
