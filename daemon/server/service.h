/* All that serves one device, and the list of those. */
#pragma once

#include "daemon/sched/scheduler.h"
#include "daemon/server/balancer.h"
#include "daemon/server/settings.h"
#include "daemon/server/spares.h"
#include "daemon/store/store.h"

typedef struct service {
    device *dev;
    uint32_t index;
    _Atomic uint64_t clients;
    double load;       /* as the balancer last measured it */
    bool has_siblings; /* so its clients may move */
    memory memory;
    program_table programs;
    scheduler scheduler;
    spares spares;
} service;

typedef struct service_list {
    service *items[BACKEND_MAX_DEVICES];
    uint32_t count;
    quota_book quotas;
    balancer balancer;
    store store;
    roster roster;
    uint64_t started_ns;
} service_list;

/* Takes the devices. Whatever the outcome, stop the list, run the loop to its end, and close it. */
ck_status services_open(service_list *list, const device_list *devices, const settings *chosen,
                        uv_loop_t *loop, ck_error *err);
void services_stop(service_list *list);

/* Waits for the runs that remain, and releases everything. */
void services_close(service_list *list);

/* The one at `index`, or for CK_ANY_DEVICE the least loaded one. */
ck_status services_choose(const service_list *list, int index, service **out, ck_error *err);

/* The texts are borrowed from the device. Slow. */
void service_describe(service *self, Wire__DeviceInfo *out);

/* Fills in a holding's program and recipe. After a failure, release it. It overwrites the message's
 * handles. Slow. */
ck_status service_make_program(service *self, const peer *owner, handle_table *handles,
                               Wire__CreateProgram *message, holding *out, ck_error *err);
