/* An mbarrier's phase ends when it has had all its arrivals and all the bytes that it expects. */
#include "tests/simt/machine/state.h"

#include <stdio.h>

enum { INITIALISED = 0x35, MAX_BYTES = (1 << 20) - 1 };

/* It lies in LDS, so a stray write or a missing init shows. */
typedef struct mbarrier {
    signed bytes : 24;
    unsigned tag : 7, parity : 1;
    uint16_t pending, count;
} mbarrier;

static const char waiting[] = "the mbarrier at LDS offset";

static mbarrier *state_of(const block *owner, uint32_t address)
{
    return (mbarrier *)lds_at(owner, address);
}

static uint32_t offset_of(uint32_t address)
{
    return simt_lds_address_in(address, 0) - LDS_FIRST_ADDRESS;
}

static void end_phase_if_complete(block *owner, uint32_t address)
{
    mbarrier *self = state_of(owner, address);
    if (self->pending || self->bytes)
        return;
    self->pending = self->count;
    self->parity ^= 1;
    block_wake(owner, waiting, offset_of(address));
}

block *mbarrier_owner(uint32_t address, const char *user)
{
    block *owner = lds_owner(address, sizeof(mbarrier), sizeof(mbarrier), user);
    if (state_of(owner, address)->tag != INITIALISED)
        simt_fault("%s finds no initialised mbarrier at LDS offset %u of block %u", user,
                   offset_of(address), owner->index);
    return owner;
}

void simt_mbarrier_init(simt_u32 address, simt_u32 count)
{
    if (count == 0 || count > UINT16_MAX)
        simt_fault("an mbarrier cannot count %u arrivals", count);
    *(mbarrier *)lds_local(address, sizeof(mbarrier), sizeof(mbarrier), "mbarrier.init") =
        (mbarrier){.tag = INITIALISED, .pending = (uint16_t)count, .count = (uint16_t)count};
}

void simt_mbarrier_arrive(simt_u32 address, simt_u32 expected_bytes)
{
    block *owner = mbarrier_owner(address, "mbarrier.arrive");
    mbarrier *self = state_of(owner, address);
    if (self->pending == 0)
        simt_fault("the mbarrier at LDS offset %u gets more than its %u arrivals in one phase",
                   offset_of(address), self->count);
    if (expected_bytes > MAX_BYTES)
        simt_fault("an mbarrier cannot expect %u bytes", expected_bytes);
    self->bytes += (int)expected_bytes;
    self->pending--;
    end_phase_if_complete(owner, address);
}

void mbarrier_complete_bytes(block *owner, uint32_t address, uint32_t bytes)
{
    state_of(owner, address)->bytes -= (int)bytes;
    end_phase_if_complete(owner, address);
}

void simt_mbarrier_wait(simt_u32 address, simt_u32 parity)
{
    lds_local(address, sizeof(mbarrier), sizeof(mbarrier), "mbarrier.try_wait");
    const mbarrier *self = state_of(mbarrier_owner(address, "mbarrier.try_wait"), address);
    if (parity > 1)
        simt_fault("a phase's parity is 0 or 1, not %u", parity);
    while (self->parity == parity)
        lane_wait(waiting, offset_of(address));
}

bool mbarrier_is_awaited(const block *owner, uint32_t address)
{
    const uint32_t offset = offset_of(address);
    for (uint32_t thread = 0; thread < current->launch->threads; thread++)
        if (owner->lanes[thread].waits_for == waiting && owner->lanes[thread].waits_at == offset)
            return true;
    return false;
}

void mbarrier_describe(const lane *sleeper, char *text, size_t size)
{
    if (sleeper->waits_for != waiting)
        return;
    const mbarrier *self = state_of(sleeper->block, LDS_FIRST_ADDRESS + sleeper->waits_at);
    snprintf(text, size, " (parity %u lacks %u of %u arrivals, and %d bytes)",
             (unsigned)self->parity, self->pending, self->count, (int)self->bytes);
}
