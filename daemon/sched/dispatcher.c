#include "daemon/sched/dispatcher.h"

#include <utlist.h>

void dispatcher_init(dispatcher *self, memory *home, uint64_t (*clock)(void))
{
    memset(self, 0, sizeof *self);
    launcher_init(&self->launcher, home, &self->batcher, &self->cache, clock);
}

void dispatcher_destroy(dispatcher *self)
{
    launcher_destroy(&self->launcher);
    run_cache_destroy(&self->cache);
}

void dispatcher_activate(dispatcher *self, client *woken, client_fate fate)
{
    ring *shared = woken->session->ring;
    if (!woken->active)
        DL_APPEND(self->active, woken);
    woken->active = true;
    woken->last_busy_ns = self->last_busy_ns = self->launcher.clock();
    shared->daemon_asleep = 0;

    woken->fate = fate;
    if (fate == CLIENT_FINISHES && woken->read_limit != 0)
        woken->read_limit = shared->tail;
    if (fate == CLIENT_LEAVES) {
        client_abandon_runs(woken, &self->cache);
        batcher_forget(&self->batcher, woken);
    }
}

static void deactivate(dispatcher *self, client *quiet)
{
    DL_DELETE(self->active, quiet);
    quiet->active = false;
}

static void tend(dispatcher *self, client *each, uint64_t now_ns, bool *progress)
{
    const bool collected = client_collect(each, &self->cache);
    *progress |= collected;
    if (collected || each->queued > 0 || each->launched > 0 || each->answered) {
        each->answered = false;
        each->last_busy_ns = self->last_busy_ns = now_ns;
    } else if (each->fate != CLIENT_STAYS) {
        deactivate(self, each);
        batcher_forget(&self->batcher, each);
        client_release(each);
    } else if ((now_ns - self->last_busy_ns >= DISPATCHER_LINGER_NS ||
                now_ns - each->last_busy_ns >= DISPATCHER_BUSY_LINGER_NS) &&
               client_doze(each)) {
        deactivate(self, each);
    }
}

static bool launch_next(dispatcher *self, uint64_t now_ns)
{
    if (!launcher_has_room(&self->launcher))
        return false;
    run *runs[BATCH_MAX_RUNS];
    const uint32_t count = batcher_choose(&self->batcher, self->active, now_ns, runs);
    for (uint32_t i = 0; i < count; i++) {
        client *served = runs[i]->client;
        client_dequeue(served);
        DL_DELETE(self->active, served);
        DL_APPEND(self->active, served);
    }
    if (count > 0)
        launcher_launch(&self->launcher, runs, count);
    return count > 0;
}

bool dispatcher_step(dispatcher *self)
{
    bool progress = launcher_land(&self->launcher);
    const uint64_t now_ns = self->launcher.clock();
    if (progress)
        self->last_busy_ns = now_ns;
    client *each, *next;
    DL_FOREACH_SAFE (self->active, each, next)
        tend(self, each, now_ns, &progress);
    return launch_next(self, now_ns) || progress;
}
