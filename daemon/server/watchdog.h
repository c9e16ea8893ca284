/* Watches the devices on the loop's thread: it has their faults put on record, and pings systemd's
 * watchdog for as long as each makes progress. Where there is no such watchdog, it ends a hang
 * itself. */
#pragma once

#include "daemon/server/service.h"

typedef struct watchdog {
    service_list *services;
    uv_timer_t timer;
    uint64_t tick_ns; /* 0 unless the timer runs */
    bool is_supervised;
    const service *hung;
    unsigned missed_pings;
    struct watched_device {
        enum { AWAITS_NOTHING, AWAITS_FLIGHT, AWAITS_THREAD, AWAITS_ERRAND } awaits;
        uint64_t mark; /* changes when that makes progress */
        uint64_t beats, stalled_ns;
    } devices[BACKEND_MAX_DEVICES];
} watchdog;

/* The watchdog starts as all zeros, and may be stopped without having started. */
void watchdog_start(watchdog *self, uv_loop_t *loop, service_list *services, const char *state_dir);
void watchdog_stop(watchdog *self);
