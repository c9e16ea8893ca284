/* The scheduler. It runs a random wave until none of its lanes can go on, and completes a copy only
 * when no wave can: the extremes, where missing synchronisation shows. */
#include "tests/simt/machine/state.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

_Thread_local machine *current;

void *machine_allocate(size_t bytes)
{
    void *memory = NULL;
    if (posix_memalign(&memory, bytes < 1024 ? 16 : 1024, bytes) != 0)
        errx(EXIT_FAILURE, "simt: cannot allocate %zu bytes", bytes);
    return memset(memory, 0, bytes);
}

machine *machine_create(uint64_t seed)
{
    machine *self = machine_allocate(sizeof *self);
    seed = (seed + 1) * UINT64_C(0x9e3779b97f4a7c15) >> 16;
    memcpy(self->random, &seed, sizeof self->random);
    return self;
}

void machine_destroy(machine *self)
{
    for (size_t rank = 0; rank < MACHINE_MAX_CLUSTER; rank++)
        for (size_t thread = 0; thread < MACHINE_MAX_THREADS; thread++)
            fiber_destroy(&self->blocks[rank].lanes[thread].fiber);
    free(self);
}

uint32_t machine_random(uint32_t bound)
{
    return (uint32_t)(erand48(current->random) * bound);
}

void machine_record_fault(const char *format, ...)
{
    if (current->fault[0])
        return;
    char cause[sizeof current->fault - 80];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    snprintf(current->fault, sizeof current->fault, "kernel %.60s: %s", current->launch->name,
             cause);
}

void simt_fault(const char *format, ...)
{
    char cause[sizeof current->fault];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    machine_record_fault("block %u, thread %u: %s", simt_block(), simt_thread(), cause);
    fiber_leave(&current->lane->fiber);
}

void lane_wait(const char *what, uint32_t at)
{
    lane *self = current->lane;
    self->waits_for = what;
    self->waits_at = at;
    fiber_yield(&self->fiber);
}

void lane_linger(void)
{
    LL_PREPEND(current->lingering, current->lane);
    lane_wait("the other lanes", 0);
}

static bool wake_lingering(void)
{
    const bool any = current->lingering;
    for (; current->lingering; current->lingering = current->lingering->next)
        lane_wake(current->lingering);
    return any;
}

void lane_wake(lane *sleeper)
{
    const uint32_t wave_size = current->launch->wave_size;
    sleeper->waits_for = NULL;
    sleeper->block->runnable[sleeper->thread >> __builtin_ctz(wave_size)] |=
        UINT64_C(1) << (sleeper->thread & (wave_size - 1));
}

void block_wake(block *owner, const char *what, uint32_t at)
{
    for (lane *each = owner->lanes; each < owner->lanes + current->launch->threads; each++)
        if (each->waits_for == what && each->waits_at == at)
            lane_wake(each);
}

static void lane_main(void)
{
    /* The kernel takes one struct, of a type unknown here. The ABI passes it in two registers if it
     * is small, and else at the top of the stack: this call does both. */
    typedef void any_kernel(uint64_t, uint64_t, machine_arguments);
    const machine_arguments *arguments = &current->launch->arguments;
    ((any_kernel *)current->launch->kernel)(arguments->words[0], arguments->words[1], *arguments);

    lane *self = current->lane;
    self->exited = true;
    self->block->live--;
    barriers_notice_exit(self);
    if (self->block->live == 0)
        tma_notice_block_exit(self->block);
    fiber_leave(&self->fiber);
}

static void block_start(block *self, uint32_t index, uint32_t rank)
{
    const machine_launch *launch = current->launch;
    memset(&self->index, 0, sizeof *self - offsetof(block, index));
    self->index = index;
    self->rank = rank;
    self->live = launch->threads;
    memset(self->lds, MACHINE_GARBAGE, launch->lds_bytes);
    for (uint32_t thread = 0; thread < launch->threads; thread++) {
        lane *each = &self->lanes[thread];
        *each = (lane){.fiber = each->fiber, .block = self, .thread = thread};
        fiber_reset(&each->fiber, lane_main);
        lane_wake(each);
    }
}

static void run_wave(block *owner, uint32_t wave)
{
    lane *lanes = &owner->lanes[(size_t)wave * current->launch->wave_size];
    uint64_t *runnable = &owner->runnable[wave];
    const bool upwards = machine_random(2);
    while (*runnable && !current->fault[0]) {
        const int next = upwards ? __builtin_ctzll(*runnable) : 63 - __builtin_clzll(*runnable);
        *runnable &= ~(UINT64_C(1) << next);
        current->lane = &lanes[next];
        fiber_resume(&lanes[next].fiber);
    }
    current->lane = NULL;
}

static bool run_any_wave(void)
{
    uint32_t ready[MACHINE_MAX_CLUSTER * MAX_WAVES], count = 0;
    for (uint32_t i = 0; i < current->launch->cluster * MAX_WAVES; i++)
        if (current->blocks[i / MAX_WAVES].runnable[i % MAX_WAVES])
            ready[count++] = i;
    if (count == 0)
        return false;
    const uint32_t chosen = ready[machine_random(count)];
    run_wave(&current->blocks[chosen / MAX_WAVES], chosen % MAX_WAVES);
    return true;
}

/* Prints each run of neighbouring lanes that wait for the same thing. */
static void report_deadlock(const block *stuck)
{
    const lane *end = stuck->lanes + current->launch->threads;
    for (const lane *first = stuck->lanes, *next = first; first < end; first = next) {
        while (next < end && next->waits_for == first->waits_for &&
               next->waits_at == first->waits_at)
            next++;
        if (first->exited)
            continue;
        char counts[100] = "", line[240];
        mbarrier_describe(first, counts, sizeof counts);
        snprintf(line, sizeof line, "deadlock: in block %u, threads %u to %u wait for %s %u%s",
                 stuck->index, first->thread, next[-1].thread, first->waits_for, first->waits_at,
                 counts);
        fprintf(stderr, "simt: %s\n", line);
        machine_record_fault("%s", line);
    }
}

static void run_cluster(uint32_t index)
{
    const uint32_t size = current->launch->cluster;
    current->lingering = NULL;
    current->cluster_arrived = current->cluster_phase = 0;
    for (uint32_t rank = 0; rank < size; rank++)
        block_start(&current->blocks[rank], index * size + rank, rank);
    while (!current->fault[0] && (run_any_wave() || wake_lingering() || tma_land_one()))
        continue;
    const bool faulted = current->fault[0];
    for (block *each = current->blocks; each < current->blocks + size; each++) {
        if (each->live && !faulted)
            report_deadlock(each);
        wgmma_discard(each);
        feed_discard(each);
    }
}

const char *machine_run(machine *self, const machine_launch *launch)
{
    const uint32_t clusters = launch->blocks / launch->cluster;
    current = self;
    self->launch = launch;
    self->fault[0] = '\0';
    self->waited_for_grid = false;
    /* Of the exact size, so that AddressSanitizer sees an overrun. */
    for (uint32_t rank = 0; rank < launch->cluster; rank++)
        self->blocks[rank].lds = machine_allocate(launch->lds_bytes);

    /* Steps of a prime that is larger than the count visit every cluster once. */
    static const uint64_t primes[] = {2147483659, 2654435761, 3266489917, 4294967291};
    const uint64_t step = primes[machine_random(4)], first = machine_random(clusters);
    for (uint32_t i = 0; i < clusters && !self->fault[0]; i++)
        run_cluster((uint32_t)((first + i * step) % clusters));

    if (launch->early && !self->waited_for_grid)
        machine_record_fault("it may start early, but never waits for the kernel before it");
    tma_finish_launch();
    for (uint32_t rank = 0; rank < launch->cluster; rank++)
        free(self->blocks[rank].lds);
    return self->fault[0] ? self->fault : NULL;
}
