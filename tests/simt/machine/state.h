/* The running cluster, as the files that emulate instructions see it. */
#pragma once

#include "proto/number.h"
#include "tests/simt/machine/fiber.h"
#include "tests/simt/machine/instructions.h"
#include "tests/simt/machine/machine.h"

enum {
    MAX_WAVES = MACHINE_MAX_THREADS / 32,
    WARPGROUP_THREADS = 128,
    NAMED_BARRIERS = 16,
    LDS_FIRST_ADDRESS = 1024, /* the system keeps what lies below */
    LDS_RANK_SHIFT = 24
};

typedef struct lane {
    fiber fiber;
    struct block *block;
    struct lane *next; /* of those that linger */
    uint32_t thread;
    bool exited;
    const char *waits_for; /* NULL while it can run */
    uint32_t waits_at;     /* which barrier of that kind */
    void *operands;        /* of the collective instruction that it waits in */
    uint32_t registers;    /* after setmaxnreg */
    uint32_t cluster_arrivals, cluster_waits;
    uint32_t store_groups, wgmma_groups, wgmmas; /* committed or issued so far */
    bool wgmma_fenced;
    uint32_t copy_groups;
    struct async_copy *copies; /* that it has not waited for */
} lane;

/* Lanes that are gathering for one instruction. */
typedef struct meeting {
    const char *instruction;
    uint32_t arrived;
} meeting;

typedef struct block {
    lane lanes[MACHINE_MAX_THREADS];
    char *lds;
    uint32_t index, rank;
    uint32_t live; /* lanes that have not exited */
    uint64_t runnable[MAX_WAVES];
    meeting waves[MAX_WAVES];
    struct barrier {
        uint32_t arrived, threads;
    } barriers[NAMED_BARRIERS];
    struct warpgroup {
        meeting meeting;
        struct wgmma *pending;
    } warpgroups[MACHINE_MAX_THREADS / WARPGROUP_THREADS];
} block;

struct machine {
    const machine_launch *launch;
    block blocks[MACHINE_MAX_CLUSTER];
    lane *lane; /* the one that is running, or NULL */
    lane *lingering;
    uint32_t cluster_arrived, cluster_phase;
    struct tma_copy *loads, *stores;
    bool waited_for_grid;
    unsigned short random[3];
    char fault[400];
    _Alignas(64) float matrices[3][64 * 256]; /* room for the A, B and D of any instruction */
};

extern _Thread_local machine *current __attribute__((tls_model("initial-exec")));

/* ---- machine.c ---- */

uint32_t machine_random(uint32_t bound);
/* Keeps the first fault. Unlike simt_fault(), it returns, and needs no running lane. */
__attribute__((format(printf, 1, 2))) void machine_record_fault(const char *format, ...);

/* Suspends the running lane until it is woken. `what` is compared by address. */
void lane_wait(const char *what, uint32_t at);
/* Suspends it until no other lane can run. */
void lane_linger(void);
void lane_wake(lane *sleeper);
void block_wake(block *owner, const char *what, uint32_t at);

/* ---- barrier.c ---- */

/* Gathers the `count` lanes around this one. The last to come gets the first of them, and must do
 * the work for all; the others get NULL once that is done. */
lane *lanes_meet(meeting *place, uint32_t count, const char *instruction, void *operands);
lane *wave_meet(const char *instruction, void *operands);
void barriers_notice_exit(const lane *gone);

/* ---- lds.c ---- */

/* Both fault unless all the bytes are in the LDS of a block that is still running. */
block *lds_owner(uint32_t address, uint32_t bytes, uint32_t alignment, const char *user);
char *lds_local(uint32_t address, uint32_t bytes, uint32_t alignment, const char *user);

static inline char *lds_at(const block *owner, uint32_t address)
{
    return owner->lds + (address % (1u << LDS_RANK_SHIFT) - LDS_FIRST_ADDRESS);
}

/* Exchanges the 16-byte pieces of each 128-byte row, by the row's place in its group of eight. */
static inline uint32_t lds_swizzle(uint32_t address)
{
    return address ^ (address >> 7 & 7) << 4;
}

/* ---- mbarrier.c ---- */

block *mbarrier_owner(uint32_t address, const char *user);
void mbarrier_complete_bytes(block *owner, uint32_t address, uint32_t bytes);
bool mbarrier_is_awaited(const block *owner, uint32_t address);
/* Adds the counts of the mbarrier that `sleeper` waits for, if it does, to `text`. */
void mbarrier_describe(const lane *sleeper, char *text, size_t size);

/* ---- tma.c, wgmma.c, feed.c ---- */

/* Completes one load, for choice one that a lane waits for. False if none is in flight. */
bool tma_land_one(void);
void tma_notice_block_exit(const block *gone);
void tma_finish_launch(void);
void wgmma_discard(block *owner);
void feed_discard(block *owner);

/* ---- multiply.c ---- */

static inline size_t element_bytes(simt_type type)
{
    static const unsigned char bytes[] = {
        [SIMT_F16] = 2, [SIMT_BF16] = 2, [SIMT_F32] = 4,  [SIMT_TF32] = 4,
        [SIMT_F64] = 8, [SIMT_I8] = 1,   [SIMT_E4M3] = 1, [SIMT_E5M2] = 1};
    return bytes[type];
}

/* Of any type but SIMT_F64. */
__attribute__((always_inline)) static inline float element_value(simt_type type,
                                                                 const void *elements, size_t index)
{
    const uint8_t *bytes = elements;
    if (element_bytes(type) == 2) {
        uint16_t bits;
        memcpy(&bits, bytes + index * sizeof bits, sizeof bits);
        return type == SIMT_F16 ? number_from_f16(bits) : number_from_bf16(bits);
    }
    if (element_bytes(type) == 4) {
        uint32_t bits;
        memcpy(&bits, bytes + index * sizeof bits, sizeof bits);
        return number_from_bits(type == SIMT_TF32 ? bits & ~0x1fffu : bits);
    }
    if (type == SIMT_I8)
        return (int8_t)bytes[index];
    return number_from_fp8(bytes[index], type == SIMT_E4M3 ? CK_E4M3 : CK_E5M2);
}

/* A float holds the sum of one instruction's i8 products exactly. */
static inline void accumulate(simt_type type, void *sums, size_t index, float products)
{
    if (type == SIMT_I8)
        ((uint32_t *)sums)[index] += (uint32_t)(int32_t)products;
    else
        ((float *)sums)[index] += products;
}

/* d = a b, for dense row-major matrices; n is a multiple of 8. */
void multiply_dense(size_t m, size_t n, size_t k, const float *restrict a, const float *restrict b,
                    float *restrict d);
