/* What a kernel can ask of the emulator. The prelude includes this file, so it includes nothing.
 * Each call acts for the lane that makes it. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef __UINT32_TYPE__ simt_u32;
typedef __UINT64_TYPE__ simt_u64;

/* Stops the kernel, and leaves the device faulted with this cause. */
__attribute__((noreturn, format(printf, 1, 2))) void simt_fault(const char *format, ...);

/* ---- Where the lane is ---- */

#define SIMT_CONST __attribute__((const))
SIMT_CONST simt_u32 simt_thread(void);
SIMT_CONST simt_u32 simt_threads(void);
SIMT_CONST simt_u32 simt_block(void);
SIMT_CONST simt_u32 simt_blocks(void);
SIMT_CONST simt_u32 simt_cluster_rank(void);
SIMT_CONST unsigned char *simt_lds_base(void);

/* Addresses in the shared window, which also covers the other blocks of the cluster. */
simt_u32 simt_lds_address(const void *pointer);
simt_u32 simt_lds_address_in(simt_u32 address, simt_u32 rank);

/* ---- Barriers and exchanges ---- */

/* `threads` is 0 for every thread that has not exited. */
void simt_barrier(simt_u32 name, simt_u32 threads);
void simt_cluster_arrive(void);
void simt_cluster_wait(void);
void simt_wave_barrier(void);
simt_u32 simt_shuffle(simt_u32 value, simt_u32 from_lane);
simt_u64 simt_ballot(int vote);
/* Lets the other lanes of the cluster run, for a lane that polls memory. */
void simt_sleep(void);

void simt_mbarrier_init(simt_u32 address, simt_u32 count);
void simt_mbarrier_arrive(simt_u32 address, simt_u32 expected_bytes);
void simt_mbarrier_wait(simt_u32 address, simt_u32 parity);

void simt_set_registers(simt_u32 count);
void simt_grid_dependency_wait(void);

/* ---- Asynchronous copies ---- */

/* `ranks` has a bit for each block that receives the box, or is 0 without multicast. */
void simt_tma_load(simt_u32 to, const void *map, const int at[3], simt_u32 mbarrier,
                   simt_u32 ranks);
void simt_tma_load_windows(simt_u32 to, const void *map, int is_flat, const int at[5],
                           const int tap[3], simt_u32 mbarrier, simt_u32 ranks);
/* Stores 16 bytes in the LDS of any block of the cluster, and counts them at its mbarrier. */
void simt_send_chunk(simt_u32 to, const simt_u32 words[4], simt_u32 mbarrier);
void simt_tma_prefetch(const void *map);
void simt_tma_store(const void *map, const int at[3], simt_u32 from);
void simt_tma_commit(void);
void simt_tma_wait(simt_u32 pending_groups, int only_reads);

/* 16 bytes, which are zeros unless they are `present`. */
void simt_async_copy(simt_u32 to, const void *from, int present);
void simt_async_commit(void);
void simt_async_wait(simt_u32 pending_groups);

/* ---- Matrices ---- */

/* Products of SIMT_I8 are summed in wrapping int32, of SIMT_F64 in double, and of the rest in
 * float. */
typedef enum simt_type {
    SIMT_F16,
    SIMT_BF16,
    SIMT_F32,
    SIMT_TF32,
    SIMT_F64,
    SIMT_I8,
    SIMT_E4M3,
    SIMT_E5M2
} simt_type;

typedef enum simt_atom {
    SIMT_MMA_16X8X32,
    SIMT_MMA_16X8X16,
    SIMT_MMA_16X8X8_F64,
    SIMT_MMA_8X8X4_F64,
    SIMT_MFMA_16X16X32,
    SIMT_MFMA_16X16X16,
    SIMT_MFMA_16X16X8,
    SIMT_MFMA_16X16X4,
    SIMT_MFMA_16X16X4_F64,
    SIMT_WMMA_16X16X16,
    SIMT_ATOM_COUNT
} simt_atom;

/* d += a b, where each pointer is to this lane's registers. */
void simt_multiply(simt_atom atom, simt_type type, const void *a, const void *b, void *d);
float simt_dot2(simt_u32 a, simt_u32 b, float c);
int simt_dot4(simt_u32 a, simt_u32 b, int c);

/* Four 8 by 8 matrices of 16-bit elements, one in each register. */
void simt_store_matrices(simt_u32 row, const simt_u32 registers[4]);
void simt_load_matrices(simt_u32 row, simt_u32 registers[4], int transposed);

typedef struct simt_wgmma_op {
    simt_u64 a, b; /* descriptors */
    simt_type a_type, b_type;
    simt_u32 n;
    int accumulate, a_transposed, b_transposed;
} simt_wgmma_op;

void simt_wgmma_fence(void);
void simt_wgmma(const simt_wgmma_op *op, void *d);
/* With A, of a 16-bit type, in this lane's registers. */
void simt_wgmma_held(const simt_wgmma_op *op, const simt_u32 a[4], void *d);
void simt_wgmma_commit(void);
void simt_wgmma_wait(simt_u32 pending_groups);

/* ---- Numbers ---- */

SIMT_CONST simt_u32 simt_narrow(simt_type type, float value);
SIMT_CONST float simt_widen(simt_type type, simt_u32 bits);
/* a b + c, on pairs of 16-bit floats. */
SIMT_CONST simt_u32 simt_fma_pair(simt_type type, simt_u32 a, simt_u32 b, simt_u32 c);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
