#include "daemon/sched/pace.h"

#include <sys/param.h>
#include <xxhash.h>

static size_t batch_index(uint64_t program_id, uint64_t cost)
{
    return XXH3_64bits_withSeed(&cost, sizeof cost, program_id) % PACE_ENTRIES;
}

static const struct pace_of_program *find(const pace *self, uint64_t program_id)
{
    static const struct pace_of_program unknown = {0};
    const struct pace_of_program *found = &self->programs[program_id % PACE_ENTRIES];
    return found->program_id == program_id ? found : &unknown;
}

static struct pace_of_program *claim(pace *self, uint64_t program_id)
{
    struct pace_of_program *found = &self->programs[program_id % PACE_ENTRIES];
    if (found->program_id != program_id)
        *found = (struct pace_of_program){.program_id = program_id};
    return found;
}

void pace_record(pace *self, uint64_t program_id, uint64_t cost, uint32_t runs, uint64_t run_ns)
{
    self->batches[batch_index(program_id, cost)] = (struct pace_of_batch){program_id, cost, run_ns};
    struct pace_of_program *known = claim(self, program_id);
    known->last_cost = cost;
    known->last_ns = run_ns;
    if (runs == 1)
        known->lone_ns = run_ns;
    known->ns_per_cost[1] = known->ns_per_cost[0];
    known->ns_per_cost[0] = (double)run_ns / (double)MAX(cost, 1);
}

/* It errs on the short side, which never leaves the device idle. */
uint64_t pace_expect(const pace *self, uint64_t program_id, uint64_t cost)
{
    const struct pace_of_batch *same = &self->batches[batch_index(program_id, cost)];
    if (same->program_id == program_id && same->cost == cost)
        return same->run_ns;
    const struct pace_of_program *known = find(self, program_id);
    const double share = cost < known->last_cost ? (double)cost / (double)known->last_cost : 1;
    return MAX((uint64_t)(share * (double)known->last_ns), PACE_UNKNOWN_NS);
}

uint64_t pace_affordable_cost(const pace *self, uint64_t program_id)
{
    const struct pace_of_program *known = find(self, program_id);
    const double budget_ns = (double)MAX(PACE_BATCH_NS, PACE_BATCH_LONE_RUNS * known->lone_ns);
    const double ns_per_cost = MIN(known->ns_per_cost[0], known->ns_per_cost[1]);
    return ns_per_cost * 0x1p63 > budget_ns ? (uint64_t)(budget_ns / ns_per_cost) : UINT64_MAX;
}

double pace_slowness(const pace *self, uint64_t program_id)
{
    const double slowness = find(self, program_id)->slowness;
    return slowness > 0 ? slowness : 1;
}

void pace_record_slice(pace *self, uint64_t program_id, double estimate_ns, uint64_t run_ns)
{
    /* Too long an expectation idles the device, so a stall may raise it only a little. */
    const double before = pace_slowness(self, program_id);
    const double seen = MIN((double)run_ns / estimate_ns, 2 * before);
    claim(self, program_id)->slowness = before + (seen - before) / 4;
}
