#include "daemon/server/activity.h"

#include "daemon/fail.h"
#include "daemon/fault/quarantine.h"
#include "proto/clock.h"

#define MAX_LISTED 1024 /* in one reply, so that it fits in a frame */

static void describe_device(const service *self, Wire__DeviceActivity *out)
{
    const launcher *launches = &self->scheduler.dispatcher.launcher;
    out->name = self->dev->name;
    out->busy_ns = launches->busy_ns;
    out->runs = launches->landed_runs;
    out->batches = launches->landed_batches;
    out->pool_cap = self->memory.pool.cap;
    out->pool_used = self->memory.pool.used;
}

static void describe_client(const service_list *services, const peer *link, bundle *room,
                            Wire__ClientActivity *out)
{
    reading counts = {0};
    meter_read(&link->meter, &counts);
    out->n_latencies = LATENCY_BUCKETS;
    while (out->n_latencies > 0 && counts.latencies[out->n_latencies - 1] == 0)
        out->n_latencies--;
    out->latencies = bundle_copy(room, counts.latencies, out->n_latencies * sizeof(uint64_t));
    out->failures = counts.failures;
    out->company = counts.company;
    out->priority = counts.runs ? CK_PRIORITY_INTERACTIVE - (int)link->meter.lane : 0;

    out->id = link->entry.id;
    out->joined_ns = link->entry.joined_ns;
    out->label = bundle_text(room, link->entry.label);
    out->pid = (uint32_t)link->pid;
    out->user = link->user;
    for (uint32_t i = 0; i < services->count; i++)
        if (services->items[i]->dev == link->dev)
            out->device = i;
    out->device_bytes = quota_held(link->account, QUOTA_DEVICE);
    out->constant_bytes = quota_held(link->account, QUOTA_CONSTANT);
    out->shared_bytes = quota_held(link->account, QUOTA_PINNED);
}

static bool may_see(const peer *asker, uid_t user)
{
    return user == asker->user || peer_is_privileged(asker);
}

static void list_quarantined(const peer *asker, bundle *room, Wire__Activity *out)
{
    quarantine_entry all[QUARANTINE_MAX_ENTRIES];
    const size_t count = quarantine_list(all, CK_COUNTOF(all));
    const Wire__Quarantined blank = WIRE__QUARANTINED__INIT;
    out->quarantined = bundle_list(room, count, &blank, sizeof blank);
    for (const quarantine_entry *each = all; out->quarantined && each < all + count; each++)
        if (may_see(asker, each->user))
            *out->quarantined[out->n_quarantined++] = (Wire__Quarantined){
                blank.base, each->fingerprint, each->user, each->faults, each->until};
}

static void list_clients(const caller *from, uint64_t after, bundle *room, Wire__Activity *out)
{
    const Wire__ClientActivity blank = WIRE__CLIENT_ACTIVITY__INIT;
    for (const peer *each = from->services->roster.peers; each; each = each->entry.next) {
        if (each->entry.id <= after || each == from->peer || !each->dev || each->is_gone ||
            !may_see(from->peer, each->user))
            continue;
        out->has_more = out->n_clients == MAX_LISTED;
        Wire__ClientActivity *row = bundle_copy(room, &blank, sizeof blank);
        if (out->has_more || !row)
            return;
        describe_client(from->services, each, room, row);
        out->clients[out->n_clients++] = row;
    }
}

ck_status activity_report(request *self, const caller *from, ck_error *err)
{
    service_list *services = from->services;
    bundle *room = &self->room;
    const Wire__DeviceActivity blank = WIRE__DEVICE_ACTIVITY__INIT;
    Wire__Activity report = WIRE__ACTIVITY__INIT;
    report.devices = bundle_list(room, services->count, &blank, sizeof blank);
    report.clients = bundle_take(room, MAX_LISTED * sizeof(Wire__ClientActivity *));
    if (room->exhausted)
        return fail_no_host_memory(err);
    for (; report.n_devices < services->count; report.n_devices++)
        describe_device(services->items[report.n_devices], report.devices[report.n_devices]);

    pthread_mutex_lock(&services->roster.lock);
    list_clients(from, self->message->activity->after, room, &report);
    pthread_mutex_unlock(&services->roster.lock);
    report.now_ns = clock_ns();
    if (self->message->activity->after == 0)
        list_quarantined(from->peer, room, &report);
    report.started_ns = services->started_ns;
    report.lists_all_users = peer_is_privileged(from->peer);
    Wire__Activity *kept = bundle_copy(room, &report, sizeof report);
    if (room->exhausted)
        return fail_no_host_memory(err);
    self->reply.activity = kept;
    return CK_OK;
}
