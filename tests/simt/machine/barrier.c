/* Where lanes wait for one another: in a wave, a block or a cluster. */
#include "tests/simt/machine/state.h"

static const char named_barrier[] = "barrier", cluster_barrier[] = "cluster barrier phase";

lane *lanes_meet(meeting *place, uint32_t count, const char *instruction, void *operands)
{
    lane *self = current->lane;
    if (place->arrived && place->instruction != instruction)
        simt_fault("it is at %s while its neighbours are at %s", instruction, place->instruction);
    place->instruction = instruction;
    self->operands = operands;
    if (++place->arrived < count) {
        lane_wait(instruction, 0);
        return NULL;
    }
    place->arrived = 0;
    lane *first = self - self->thread % count;
    for (lane *each = first; each < first + count; each++)
        if (each != self)
            lane_wake(each);
    return first;
}

lane *wave_meet(const char *instruction, void *operands)
{
    const uint32_t size = current->launch->wave_size;
    const lane *self = current->lane;
    return lanes_meet(&self->block->waves[self->thread >> __builtin_ctz(size)], size, instruction,
                      operands);
}

void simt_wave_barrier(void)
{
    wave_meet("a wave barrier", NULL);
}

simt_u32 simt_shuffle(simt_u32 value, simt_u32 from_lane)
{
    struct exchange {
        uint32_t given, from, taken;
    } mine = {value, from_lane % current->launch->wave_size, 0};
    const lane *lanes = wave_meet("a shuffle", &mine);
    for (uint32_t i = 0; lanes && i < current->launch->wave_size; i++) {
        struct exchange *each = lanes[i].operands;
        each->taken = ((const struct exchange *)lanes[each->from].operands)->given;
    }
    return mine.taken;
}

simt_u64 simt_ballot(int vote)
{
    uint64_t mine = vote != 0, votes = 0;
    const lane *lanes = wave_meet("a ballot", &mine);
    for (uint32_t i = 0; lanes && i < current->launch->wave_size; i++)
        votes |= *(const uint64_t *)lanes[i].operands << i;
    for (uint32_t i = 0; lanes && i < current->launch->wave_size; i++)
        *(uint64_t *)lanes[i].operands = votes;
    return mine;
}

static bool barrier_release_if_full(block *owner, uint32_t name)
{
    struct barrier *barrier = &owner->barriers[name];
    if (!barrier->arrived || barrier->arrived < (barrier->threads ? barrier->threads : owner->live))
        return false;
    barrier->arrived = 0;
    block_wake(owner, named_barrier, name);
    return true;
}

void simt_barrier(simt_u32 name, simt_u32 threads)
{
    if (name >= NAMED_BARRIERS || threads % 32 || threads > simt_threads())
        simt_fault("there is no barrier %u for %u threads in a block of %u", name, threads,
                   simt_threads());
    block *owner = current->lane->block;
    struct barrier *barrier = &owner->barriers[name];
    if (barrier->arrived && barrier->threads != threads)
        simt_fault("barrier %u is in use for %u threads, not %u", name, barrier->threads, threads);
    barrier->threads = threads;
    barrier->arrived++;
    if (!barrier_release_if_full(owner, name))
        lane_wait(named_barrier, name);
}

static void cluster_release_if_full(void)
{
    uint32_t live = 0;
    for (uint32_t rank = 0; rank < current->launch->cluster; rank++)
        live += current->blocks[rank].live;
    if (current->cluster_arrived == 0 || current->cluster_arrived < live)
        return;
    for (uint32_t rank = 0; rank < current->launch->cluster; rank++)
        block_wake(&current->blocks[rank], cluster_barrier, current->cluster_phase);
    current->cluster_arrived = 0;
    current->cluster_phase++;
}

void simt_cluster_arrive(void)
{
    lane *self = current->lane;
    if (self->cluster_arrivals++ != self->cluster_waits)
        simt_fault("it arrives at the cluster barrier twice without waiting");
    current->cluster_arrived++;
    cluster_release_if_full();
}

void simt_cluster_wait(void)
{
    lane *self = current->lane;
    if (++self->cluster_waits != self->cluster_arrivals)
        simt_fault("it waits for the cluster barrier without arriving");
    if (current->cluster_phase < self->cluster_waits)
        lane_wait(cluster_barrier, current->cluster_phase);
}

/* Barriers over all threads stop counting on one that has exited. */
void barriers_notice_exit(const lane *gone)
{
    for (uint32_t name = 0; name < NAMED_BARRIERS; name++)
        barrier_release_if_full(gone->block, name);
    if (gone->cluster_arrivals > current->cluster_phase)
        current->cluster_arrived--;
    cluster_release_if_full();
}
