#include "daemon/server/watchdog.h"

#include "daemon/fault/blame.h"
#include "daemon/fault/quarantine.h"
#include "daemon/log.h"
#include "proto/error.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <xxhash.h>

#define TICKS_PER_PERIOD 4
#define DEFAULT_PERIOD_US 30000000

_Static_assert(BLAME_MAX_DEVICES == BACKEND_MAX_DEVICES, "every device can be blamed");

/* It changes with a new ckd, driver, compiler or GPU, any of which may have mended a fault. */
static uint64_t setting_of(const service_list *services)
{
    struct stat file = {0};
    (void)stat("/proc/self/exe", &file);
    const int64_t build[] = {file.st_size, file.st_mtime};
    uint64_t hash = XXH3_64bits(build, sizeof build);
    for (uint32_t i = 0; i < services->count; i++) {
        const device *dev = services->items[i]->dev;
        const char *const texts[] = {CKD_VERSION, dev->name, dev->target, dev->driver,
                                     dev->compiler};
        for (size_t j = 0; j < CK_COUNTOF(texts); j++)
            hash = XXH3_64bits_withSeed(texts[j], strlen(texts[j]), hash);
    }
    return hash;
}

static struct watched_device observe(service *each, uint64_t earlier_beats)
{
    const vitals *signs = &each->dev->vitals;
    const uint64_t beats = signs->beats, oldest_ns = vitals_oldest_flight_ns(signs);
    if (signs->compiler_waits > 0 && signs->compilers > 0)
        return (struct watched_device){AWAITS_NOTHING, 0, beats};
    if (oldest_ns != UINT64_MAX)
        return (struct watched_device){AWAITS_FLIGHT, oldest_ns, beats};
    if (beats == earlier_beats && !scheduler_is_idle(&each->scheduler))
        return (struct watched_device){AWAITS_THREAD, beats, beats};
    if (signs->errands > 0)
        return (struct watched_device){AWAITS_ERRAND, signs->errands_ended + signs->landings,
                                       beats};
    return (struct watched_device){AWAITS_NOTHING, 0, beats};
}

/* Time is counted in ticks, so that none passes while the process is stopped. */
static bool is_overdue(const watchdog *self, service *each, struct watched_device *seen)
{
    struct watched_device now = observe(each, seen->beats);
    if (now.awaits != AWAITS_NOTHING && now.awaits == seen->awaits && now.mark == seen->mark)
        now.stalled_ns = seen->stalled_ns + self->tick_ns;
    *seen = now;
    return now.stalled_ns > vitals_allowance_ns(&each->dev->vitals);
}

static void report(const watchdog *self, const service *hung)
{
    blame_hang(hung ? &hung->dev->vitals : NULL);
    if (hung) {
        static const char *const places[] = {[AWAITS_FLIGHT] = "a run",
                                             [AWAITS_THREAD] = "its thread",
                                             [AWAITS_ERRAND] = "a call to the driver"};
        const struct watched_device *seen = &self->devices[hung->index];
        log_line(LOG_ERR, "%s has been stuck in %s for %.1f s; ckd will end unless it moves on",
                 hung->dev->name, places[seen->awaits], (double)seen->stalled_ns / 1e9);
        sd_notifyf(false, "STATUS=%s seems to hang in %s", hung->dev->name, places[seen->awaits]);
    } else {
        log_line(LOG_NOTICE, "%s makes progress again", self->hung->dev->name);
        sd_notifyf(false, "STATUS=Serving %s again", self->hung->dev->name);
    }
}

static void on_tick(uv_timer_t *timer)
{
    watchdog *self = timer->data;
    const service *hung = NULL;
    for (uint32_t i = 0; i < self->services->count; i++)
        if (is_overdue(self, self->services->items[i], &self->devices[i]) &&
            (!hung || self->services->items[i] == self->hung))
            hung = self->services->items[i];
    if (hung != self->hung)
        report(self, hung);
    self->hung = hung;
    self->missed_pings = hung ? self->missed_pings + 1 : 0;
    if (!hung && self->is_supervised)
        sd_notify(false, "WATCHDOG=1");
    if (hung && !self->is_supervised && self->missed_pings >= TICKS_PER_PERIOD)
        blame_lost_device(&hung->dev->vitals, hung->dev->name, "it hangs");
}

void watchdog_start(watchdog *self, uv_loop_t *loop, service_list *services, const char *state_dir)
{
    const vitals *devices[BACKEND_MAX_DEVICES];
    for (uint32_t i = 0; i < services->count; i++)
        devices[i] = &services->items[i]->dev->vitals;
    quarantine_open(state_dir, setting_of(services));
    blame_start(devices, services->count);

    uint64_t period_us = DEFAULT_PERIOD_US;
    self->is_supervised = sd_watchdog_enabled(false, &period_us) > 0 && getenv("NOTIFY_SOCKET");
    const uint64_t tick_ms = MAX(period_us / 1000 / TICKS_PER_PERIOD, 1);
    self->services = services;
    self->tick_ns = tick_ms * 1000000;
    uv_timer_init(loop, &self->timer);
    self->timer.data = self;
    uv_timer_start(&self->timer, on_tick, tick_ms, tick_ms);
}

void watchdog_stop(watchdog *self)
{
    blame_stop();
    if (self->tick_ns)
        uv_close((uv_handle_t *)&self->timer, NULL);
    self->tick_ns = 0;
}
