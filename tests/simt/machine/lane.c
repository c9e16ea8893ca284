/* Instructions that involve one lane alone. */
#include "tests/simt/machine/state.h"

simt_u32 simt_thread(void)
{
    return current->lane->thread;
}

simt_u32 simt_threads(void)
{
    return current->launch->threads;
}

simt_u32 simt_block(void)
{
    return current->lane->block->index;
}

simt_u32 simt_blocks(void)
{
    return current->launch->blocks;
}

simt_u32 simt_cluster_rank(void)
{
    return current->lane->block->rank;
}

void simt_sleep(void)
{
    lane_linger();
}

void simt_grid_dependency_wait(void)
{
    current->waited_for_grid = true;
}

void simt_set_registers(simt_u32 count)
{
    if (count < 24 || count > 256 || count % 8)
        simt_fault("setmaxnreg takes a multiple of 8 from 24 to 256, not %u", count);
    lane *self = current->lane;
    self->registers = count;

    /* A block starts with at most an equal share of the register file for each thread. */
    const uint32_t threads = simt_threads(), owned = 65536 / threads / 8 * 8 * threads;
    if (self->thread % WARPGROUP_THREADS)
        return;
    uint32_t wanted = 0;
    for (uint32_t thread = 0; thread < threads; thread += WARPGROUP_THREADS)
        wanted += self->block->lanes[thread].registers * WARPGROUP_THREADS;
    if (wanted > owned)
        simt_fault("setmaxnreg would wait for ever: the block wants %u registers and owns %u",
                   wanted, owned);
}

simt_u32 simt_narrow(simt_type type, float value)
{
    return type == SIMT_F16 ? number_to_f16(value) : number_to_bf16(value);
}

float simt_widen(simt_type type, simt_u32 bits)
{
    return element_value(type, &bits, 0);
}

simt_u32 simt_fma_pair(simt_type type, simt_u32 a, simt_u32 b, simt_u32 c)
{
    simt_u32 pair = 0;
    for (size_t i = 0; i < 2; i++) {
        const double product = (double)element_value(type, &a, i) * element_value(type, &b, i);
        pair |= simt_narrow(type, number_to_odd_float(product + element_value(type, &c, i)))
                << 16 * i;
    }
    return pair;
}
