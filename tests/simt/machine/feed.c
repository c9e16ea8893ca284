/* cp.async and ldmatrix. A copy spoils its destination at once, and fills it at its lane's wait. */
#include "tests/simt/machine/state.h"

#include <stdlib.h>
#include <utlist.h>

enum { PIECE_BYTES = 16 };

typedef struct async_copy {
    struct async_copy *prev, *next;
    char *to;
    const void *from; /* NULL for zeros */
    uint32_t group;
} async_copy;

void simt_async_copy(simt_u32 to, const void *from, int present)
{
    lane *self = current->lane;
    if (present && (uintptr_t)from % PIECE_BYTES)
        simt_fault("cp.async is misaligned: %p is no multiple of %d", from, PIECE_BYTES);
    char *place = lds_local(to, PIECE_BYTES, PIECE_BYTES, "cp.async");
    async_copy *copy = machine_allocate(sizeof *copy);
    *copy = (async_copy){.to = memset(place, MACHINE_GARBAGE, PIECE_BYTES),
                         .from = present ? from : NULL,
                         .group = self->copy_groups};
    DL_APPEND(self->copies, copy);
}

void simt_async_commit(void)
{
    current->lane->copy_groups++;
}

static void retire_oldest(lane *owner)
{
    async_copy *oldest = owner->copies;
    DL_DELETE(owner->copies, oldest);
    free(oldest);
}

void simt_async_wait(simt_u32 pending_groups)
{
    static const char zeros[PIECE_BYTES];
    lane *self = current->lane;
    while (self->copies && self->copies->group + pending_groups < self->copy_groups) {
        memcpy(self->copies->to, self->copies->from ? self->copies->from : zeros, PIECE_BYTES);
        retire_oldest(self);
    }
}

void feed_discard(block *owner)
{
    for (lane *each = owner->lanes; each < owner->lanes + current->launch->threads; each++)
        while (each->copies) {
            machine_record_fault("block %u never waits for a cp.async", owner->index);
            retire_oldest(each);
        }
}

/* Lane 8i + r gives the address of row r of matrix i. Register i of lane 4r + p gets elements 2p
 * and 2p + 1 of that row or, transposed, of column r. */
void simt_load_matrices(simt_u32 row, simt_u32 registers[4], int transposed)
{
    struct given {
        const uint16_t *row;
        simt_u32 *registers;
    } mine = {(const uint16_t *)lds_local(row, PIECE_BYTES, PIECE_BYTES, "ldmatrix"), registers};
    const lane *lanes = wave_meet("ldmatrix", &mine);
    for (size_t i = 0; lanes && i < 4; i++) {
        uint16_t matrix[8][8];
        for (size_t r = 0; r < 8; r++)
            memcpy(matrix[r], ((const struct given *)lanes[8 * i + r].operands)->row, PIECE_BYTES);
        for (size_t holder = 0; holder < 32; holder++) {
            const size_t r = holder / 4, c = holder % 4 * 2;
            ((struct given *)lanes[holder].operands)->registers[i] =
                transposed ? matrix[c][r] | (uint32_t)matrix[c + 1][r] << 16
                           : matrix[r][c] | (uint32_t)matrix[r][c + 1] << 16;
        }
    }
}
