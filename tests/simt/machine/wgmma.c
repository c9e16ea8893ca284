/* wgmma m64nN over 32 bytes of k, with B in LDS, and A there or in registers. It reads them, and
 * writes its accumulators, only when the warpgroup waits for it. */
#include "tests/simt/machine/state.h"

#include <stdlib.h>
#include <utlist.h>

enum { M = 64, K_BYTES = 32, PIECE_BYTES = 16, MAX_N = 256, SWIZZLE_128 = 1 };

typedef struct wgmma {
    struct wgmma *prev, *next;
    simt_wgmma_op op;
    uint32_t serial, group;
    void *d[WARPGROUP_THREADS];
    const simt_u32 *held[WARPGROUP_THREADS]; /* A, unless it is in LDS */
} wgmma;

static struct warpgroup *own_warpgroup(void)
{
    return &current->lane->block->warpgroups[current->lane->thread / WARPGROUP_THREADS];
}

/* Descriptors hold addresses and offsets as 14 bits, in units of 16 bytes. */
static uint32_t descriptor_field(uint64_t descriptor, int first_bit)
{
    return (uint32_t)(descriptor >> first_bit & 0x3fff) << 4;
}

/* Writes element (row, k) to out[row * row_step + k * k_step]. The layouts are the PTX manual's
 * canonical ones: a 128-byte line holds one row's k values, or, transposed, 64 rows at one k. Eight
 * lines are adjacent, the stride offset leads to the next eight, and the leading offset to the next
 * 64 rows of a transposed operand. */
static void read_operand(uint64_t descriptor, simt_type type, bool transposed, uint32_t rows,
                         float *out, size_t row_step, size_t k_step)
{
    if (descriptor >> 62 != SWIZZLE_128 || (descriptor >> 49 & 7))
        simt_fault("wgmma descriptor %#lx: only the 128-byte swizzle at base offset 0 is emulated",
                   descriptor);
    const uint32_t start =
        simt_lds_address_in(descriptor_field(descriptor, 0), simt_cluster_rank());
    const uint32_t leading = descriptor_field(descriptor, 16);
    const uint32_t stride = descriptor_field(descriptor, 32);
    if (start % 1024 >= 128)
        simt_fault("wgmma descriptor %#lx starts %u bytes into its swizzle pattern", descriptor,
                   start % 1024);

    const uint32_t size = (uint32_t)element_bytes(type), run = PIECE_BYTES / size;
    if (transposed && size != 2)
        simt_fault("wgmma can transpose only 16-bit operands");

    const size_t step = transposed ? row_step : k_step;
    for (uint32_t row = 0; row < rows; row += transposed ? run : 1)
        for (uint32_t k = 0; k < K_BYTES / size; k += transposed ? 1 : run) {
            const uint32_t offset =
                transposed ? row % 64 * 2 + row / 64 * leading + k % 8 * 128 + k / 8 * stride
                           : k * size + row % 8 * 128 + row / 8 * stride;
            const char *piece =
                lds_local(lds_swizzle(start + offset), PIECE_BYTES, PIECE_BYTES, "a wgmma operand");
            for (size_t i = 0; i < run; i++)
                out[row * row_step + k * k_step + i * step] = element_value(type, piece, i);
        }
}

/* Each warp has 16 rows. In every 8 columns, lane 4g + t has columns 2t and 2t + 1 of row g, then
 * of row g + 8. */
static size_t accumulator_index(size_t thread, size_t reg, size_t n)
{
    const size_t row = thread / 32 * 16 + thread % 32 / 4 + reg / 2 % 2 * 8;
    return row * n + reg / 4 * 8 + thread % 4 * 2 + reg % 2;
}

static void execute(const wgmma *self)
{
    float *a = current->matrices[0], *b = current->matrices[1], *d = current->matrices[2];
    const simt_wgmma_op *op = &self->op;
    const size_t k = K_BYTES / element_bytes(op->a_type);
    if (!self->held[0])
        read_operand(op->a, op->a_type, op->a_transposed, M, a, k, 1);
    /* Held, its elements lie as the accumulators of 16 columns do. */
    for (size_t thread = 0; thread < WARPGROUP_THREADS && self->held[thread]; thread++)
        for (size_t i = 0; i < 8; i++)
            a[accumulator_index(thread, i, k)] = element_value(op->a_type, self->held[thread], i);
    read_operand(op->b, op->b_type, op->b_transposed, op->n, b, 1, op->n);
    multiply_dense(M, op->n, k, a, b, d);
    for (size_t thread = 0; thread < WARPGROUP_THREADS; thread++) {
        void *registers = self->d[thread];
        if (!registers)
            simt_fault("thread %zu of the warpgroup skipped a wgmma", thread);
        if (!op->accumulate)
            memset(registers, 0, op->n / 2 * sizeof(uint32_t));
        for (size_t reg = 0; reg < op->n / 2; reg++)
            accumulate(op->a_type, registers, reg, d[accumulator_index(thread, reg, op->n)]);
    }
}

void simt_wgmma_fence(void)
{
    current->lane->wgmma_fenced = true;
}

static bool is_fp8(simt_type type)
{
    return type == SIMT_E4M3 || type == SIMT_E5M2;
}

void simt_wgmma_held(const simt_wgmma_op *op, const simt_u32 a[4], void *d)
{
    lane *self = current->lane;
    if (!self->wgmma_fenced)
        simt_fault("its first wgmma comes before any wgmma.fence");
    if (op->n == 0 || op->n % 8 || op->n > MAX_N)
        simt_fault("wgmma's n is a multiple of 8 up to %d, not %u", MAX_N, op->n);
    if (op->a_type != op->b_type && !(is_fp8(op->a_type) && is_fp8(op->b_type)))
        simt_fault("wgmma's operands can differ in type only if both are fp8");

    struct warpgroup *group = own_warpgroup();
    wgmma *issued = NULL;
    DL_SEARCH_SCALAR(group->pending, issued, serial, self->wgmmas);
    if (!issued) {
        issued = machine_allocate(sizeof *issued);
        *issued = (wgmma){.op = *op, .serial = self->wgmmas, .group = self->wgmma_groups};
        DL_APPEND(group->pending, issued);
    }
    if (memcmp(&issued->op, op, sizeof *op) != 0 || issued->group != self->wgmma_groups)
        simt_fault("the threads of a warpgroup disagree on a wgmma's operands");
    issued->d[self->thread % WARPGROUP_THREADS] = d;
    issued->held[self->thread % WARPGROUP_THREADS] = a;
    self->wgmmas++;
}

void simt_wgmma(const simt_wgmma_op *op, void *d)
{
    simt_wgmma_held(op, NULL, d);
}

void simt_wgmma_commit(void)
{
    current->lane->wgmma_groups++;
}

static void retire_oldest(struct warpgroup *group)
{
    wgmma *oldest = group->pending;
    DL_DELETE(group->pending, oldest);
    free(oldest);
}

void simt_wgmma_wait(simt_u32 pending_groups)
{
    struct warpgroup *group = own_warpgroup();
    if (!lanes_meet(&group->meeting, WARPGROUP_THREADS, "wgmma.wait_group", NULL))
        return;
    while (group->pending && group->pending->group + pending_groups < current->lane->wgmma_groups) {
        execute(group->pending);
        retire_oldest(group);
    }
}

void wgmma_discard(block *owner)
{
    for (size_t i = 0; i < MACHINE_MAX_THREADS / WARPGROUP_THREADS; i++)
        while (owner->warpgroups[i].pending) {
            machine_record_fault("block %u never waits for a wgmma", owner->index);
            retire_oldest(&owner->warpgroups[i]);
        }
}
