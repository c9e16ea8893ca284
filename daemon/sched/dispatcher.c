#include "daemon/sched/dispatcher.h"

#include "daemon/sched/backlog.h"

#include <sched.h>
#include <utlist.h>

/* Where the device is the CPU, its clients have no cores to spare. */
static uint32_t most_spinners(const device *dev)
{
    cpu_set_t cores;
    if (dev->processors == 0 || sched_getaffinity(0, sizeof cores, &cores) != 0)
        return 0;
    return DISPATCHER_SPINNERS_PER_CORE * (uint32_t)CPU_COUNT(&cores);
}

ck_status dispatcher_init(dispatcher *self, memory *home, uint64_t (*clock)(void), ck_error *err)
{
    memset(self, 0, sizeof *self);
    self->batcher.rota = &self->active;
    self->most_spinners = most_spinners(home->dev);
    return launcher_init(&self->launcher, home, &self->batcher, &self->cache, clock, err);
}

void dispatcher_destroy(dispatcher *self)
{
    launcher_destroy(&self->launcher);
    run_cache_destroy(&self->cache);
}

static void set_fate(dispatcher *self, client *each, client_fate fate)
{
    each->fate = fate;
    if (fate == CLIENT_FINISHES && each->read_limit != 0)
        each->read_limit = each->session->ring->tail;
    if (fate == CLIENT_LEAVES) {
        client_abandon_runs(each, &self->cache);
        batcher_forget(&self->batcher, each);
    }
}

void dispatcher_activate(dispatcher *self, client *woken, client_fate fate)
{
    rota_call(&self->active, woken);
    self->last_busy_ns = self->launcher.clock();
    if (!woken->had_work)
        woken->last_busy_ns = self->last_busy_ns;
    woken->session->ring->daemon_asleep = 0;
    set_fate(self, woken, fate);
}

static bool has_gone_quiet(const dispatcher *self, const client *each, uint64_t now_ns)
{
    const uint64_t linger_ns = each->last_lane == RUN_INTERACTIVE ? DISPATCHER_INTERACTIVE_LINGER_NS
                                                                  : DISPATCHER_BUSY_LINGER_NS;
    return now_ns - self->last_busy_ns >= DISPATCHER_LINGER_NS ||
           now_ns - each->last_busy_ns >= linger_ns;
}

static bool collect(dispatcher *self, client *each, uint64_t now_ns)
{
    if (each->successor && each->peer->is_gone)
        set_fate(self, each, CLIENT_LEAVES); /* only the successor was told */
    const bool arrived = client_read(each, now_ns, &self->cache);
    if (arrived)
        batcher_arrived(&self->batcher, each, now_ns);
    return backlog_tend(each, now_ns, &self->cache) || arrived;
}

static void tend(dispatcher *self, client *each, uint64_t now_ns, client **answered, bool *progress)
{
    /* Asked before the ring is read, since a predecessor can hand over at any moment. */
    const bool had_work = client_has_work(each);
    *progress |= collect(self, each, now_ns);
    if (each->had_work)
        counter_add(&each->demand_ns, now_ns - each->last_busy_ns);
    each->had_work = client_has_work(each);
    batcher_offer(&self->batcher, each);

    if (had_work || each->had_work || each->answered) {
        each->last_busy_ns = self->last_busy_ns = now_ns;
        if (each->answered)
            LL_PREPEND2(*answered, each, next_answered);
        each->answered = false;
    } else if (each->fate != CLIENT_STAYS) {
        rota_remove(&self->active, each);
        batcher_forget(&self->batcher, each);
        client_release(each);
    } else if (has_gone_quiet(self, each, now_ns) && client_doze(each)) {
        rota_remove(&self->active, each);
    }
}

static void wake(dispatcher *self, client *answered)
{
    if (!answered)
        return;
    const uint64_t start_ns = self->launcher.clock();
    const uint32_t scarce = self->active.count > self->most_spinners;
    client *each;
    LL_FOREACH2(answered, each, next_answered)
    {
        _Atomic uint32_t *advice = &each->session->ring->cores_are_scarce;
        if (atomic_load_explicit(advice, memory_order_relaxed) != scarce)
            atomic_store_explicit(advice, scarce, memory_order_relaxed);
        client_wake(each);
    }
    self->batcher.waking_ns += self->launcher.clock() - start_ns;
}

bool dispatcher_step(dispatcher *self)
{
    launcher *launches = &self->launcher;
    bool progress = launcher_land(launches);
    const uint64_t now_ns = launches->clock();
    if (progress)
        self->last_busy_ns = now_ns;
    client *answered = NULL;
    for (uint32_t turns = rota_begin_step(&self->active, now_ns); turns > 0; turns--)
        tend(self, rota_take_turn(&self->active), now_ns, &answered, &progress);

    /* Wake-ups are slow, so an idle GPU gets its next batch first. On the CPU a launch is slower.
     */
    const bool launches_first = launcher_in_flight(launches) == 0 && launches->dev->processors > 0;
    if (launches_first)
        progress |= arbiter_launch(&self->arbiter, launches, now_ns);
    wake(self, answered);
    if (!launches_first)
        progress |= arbiter_launch(&self->arbiter, launches, answered ? launches->clock() : now_ns);
    return progress || answered;
}
