/* The shared window: 32-bit addresses of LDS, whose top byte is the block's rank in its cluster. */
#include "tests/simt/machine/state.h"

unsigned char *simt_lds_base(void)
{
    return (unsigned char *)current->lane->block->lds;
}

simt_u32 simt_lds_address(const void *pointer)
{
    const uintptr_t offset = (uintptr_t)pointer - (uintptr_t)simt_lds_base();
    if (offset > current->launch->lds_bytes)
        simt_fault("%p is not in the block's %u bytes of LDS", pointer, current->launch->lds_bytes);
    return simt_lds_address_in(LDS_FIRST_ADDRESS + (uint32_t)offset, simt_cluster_rank());
}

simt_u32 simt_lds_address_in(simt_u32 address, simt_u32 rank)
{
    return rank << LDS_RANK_SHIFT | address % (1u << LDS_RANK_SHIFT);
}

block *lds_owner(uint32_t address, uint32_t bytes, uint32_t alignment, const char *user)
{
    const machine_launch *launch = current->launch;
    const uint32_t rank = address >> LDS_RANK_SHIFT;
    const int64_t offset = (int64_t)simt_lds_address_in(address, 0) - LDS_FIRST_ADDRESS;
    if (rank >= launch->cluster)
        simt_fault("%s names block %u of a cluster of %u", user, rank, launch->cluster);
    if (current->blocks[rank].live == 0)
        simt_fault("%s reaches into block %u, which has exited", user, current->blocks[rank].index);
    if (offset < 0 || offset + bytes > launch->lds_bytes)
        simt_fault("%s overruns LDS: %u bytes at offset %ld of %u", user, bytes, offset,
                   launch->lds_bytes);
    if (address % alignment)
        simt_fault("%s is misaligned: LDS offset %ld is no multiple of %u", user, offset,
                   alignment);
    return &current->blocks[rank];
}

char *lds_local(uint32_t address, uint32_t bytes, uint32_t alignment, const char *user)
{
    const block *owner = lds_owner(address, bytes, alignment, user);
    if (owner != current->lane->block)
        simt_fault("%s needs the block's own LDS, not that of block %u", user, owner->index);
    return lds_at(owner, address);
}

/* Lane 8i + r gives the address of row r of matrix i. Register i of lane 4r + p holds elements 2p
 * and 2p + 1 of that row. */
void simt_store_matrices(simt_u32 row, const simt_u32 registers[4])
{
    struct given {
        char *row;
        const simt_u32 *registers;
    } mine = {lds_local(row, 16, 16, "stmatrix"), registers};
    const lane *lanes = wave_meet("stmatrix", &mine);
    for (size_t i = 0; lanes && i < 4; i++)
        for (size_t holder = 0; holder < 32; holder++) {
            const struct given *from = lanes[holder].operands;
            const struct given *to = lanes[8 * i + holder / 4].operands;
            memcpy(to->row + holder % 4 * 4, &from->registers[i], 4);
        }
}
