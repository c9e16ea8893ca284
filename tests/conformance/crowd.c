#include "tests/conformance/crowd.h"

#include "tests/conformance/gemm_case.h"

#include <stdlib.h>

enum { MAX_ROUNDS = 200 };

typedef struct gathering {
    const crowd *all;
    gemm_trial obstacle; /* keeps the device busy while the others queue up */
    ck_ticket *tickets;
} gathering;

ck_client *crowd_connect(void)
{
    ck_client *client = NULL;
    suite_must(ck_connect(&suite.connect, &client, &suite.err));
    return client;
}

/* How many runs so far have joined another's batch. */
static uint64_t joined_runs(void)
{
    ck_info *info = suite_info(suite.client);
    const ck_device_info *device = info->devices[info->device];
    const uint64_t joined = device->runs - device->batches;
    ck_info_free(info);
    return joined;
}

static void *member_at(const crowd *all, size_t index)
{
    return (char *)all->members + index * all->member_bytes;
}

/* The scheduler decides what shares a batch, so try until most of these runs have. */
static void attempt(void *context)
{
    gathering *self = context;
    const crowd *all = self->all;
    for (int round = 0; round < MAX_ROUNDS; round++) {
        for (size_t i = 0; all->prepare && i < all->count; i++)
            all->prepare(member_at(all, i));
        const uint64_t before = joined_runs();
        ck_ticket obstacle = 0;
        suite_must(gemm_trial_submit(&self->obstacle, &obstacle));
        for (size_t i = 0; i < all->count; i++)
            suite_must(all->submit(member_at(all, i), &self->tickets[i]));
        suite_wait(suite.client, obstacle);
        for (size_t i = 0; i < all->count; i++)
            all->await(member_at(all, i), self->tickets[i]);
        const uint64_t joined = joined_runs() - before;
        for (size_t i = 0; i < all->count; i++)
            all->check(member_at(all, i));
        if (joined >= all->count / 2 || suite.failures)
            return;
    }
    suite_wrong("the runs never shared a batch in %d rounds", MAX_ROUNDS);
}

void crowd_run(const crowd *all)
{
    static const int64_t obstacle_sides[] = {
        [SCALE_SMALL] = 136, [SCALE_NORMAL] = 1024, [SCALE_LARGE] = 4096};
    const int64_t side = obstacle_sides[suite.scale];
    gathering self = {all, .tickets = suite_allocate(all->count * sizeof(ck_ticket))};
    gemm_trial_open(&self.obstacle, suite.client,
                    &(gemm_case){"obstacle", side, side, side, .b = {COLUMNS}});
    suite_on_each_kernel(attempt, &self);
    gemm_trial_close(&self.obstacle);
    free(self.tickets);
}
