/* Rates and percentiles, from two sets of the daemon's counts. */
#include "client/lib/answer.h"
#include "proto/latency.h"

#include <stdlib.h>
#include <sys/param.h>

/* One reply, and the user's view of its clients. */
typedef struct page {
    const Wire__Activity *counts;
    struct page *next;
    ck_client_activity clients[];
} page;

typedef struct owned_activity {
    ck_activity activity;
    page *pages;
    ck_device_activity
        devices[]; /* then pointers to them and to the clients, and the quarantined */
} owned_activity;

static void free_pages(page *list)
{
    for (page *next; list; list = next) {
        next = list->next;
        answer_free(list);
    }
}

/* After a failure too, free the list. */
static ck_status fetch(ck_client *client, page **list, size_t *count, ck_error *err)
{
    Wire__Page wanted = WIRE__PAGE__INIT;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_ACTIVITY;
    request.activity = &wanted;
    for (;; list = &(*list)->next) {
        channel_reply reply;
        CK_TRY(answer_ask(client, &request, &reply, err));
        const Wire__Activity *counts = reply.message->activity;
        if (!counts)
            return answer_refuse(&reply, "the activity", err);
        void *room = NULL;
        CK_TRY(answer_adopt(&reply, sizeof(page) + counts->n_clients * sizeof(ck_client_activity),
                            &room, err));
        *list = room;
        (*list)->counts = counts;
        *count += counts->n_clients;
        if (!counts->has_more || counts->n_clients == 0)
            return CK_OK;
        wanted.after = counts->clients[counts->n_clients - 1]->id;
    }
}

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static ck_device_activity device_between(const Wire__DeviceActivity *before,
                                         const Wire__DeviceActivity *now, uint64_t ns)
{
    const uint64_t runs = now->runs - before->runs;
    /* A batch counts when it ends, so it may bring time from before. */
    return (ck_device_activity){.name = now->name,
                                .load = ratio(MIN(now->busy_ns - before->busy_ns, ns), ns),
                                .runs = runs,
                                .rate = 1e9 * ratio(runs, ns),
                                .batch_size = ratio(runs, now->batches - before->batches),
                                .pool_used = now->pool_used,
                                .pool_cap = now->pool_cap};
}

static double percentile_us(const uint64_t *latencies, uint64_t runs, unsigned percent)
{
    uint64_t seen = 0;
    for (unsigned i = 0; runs > 0 && i < LATENCY_BUCKETS; i++) {
        seen += latencies[i];
        if (100 * seen >= percent * runs)
            return (double)(latency_start_us(i) + latency_start_us(i + 1)) / 2;
    }
    return 0;
}

static ck_client_activity client_between(const Wire__ClientActivity *before,
                                         const Wire__ClientActivity *now, uint64_t ns)
{
    uint64_t latencies[LATENCY_BUCKETS] = {0}, runs = 0;
    for (size_t i = 0; i < MIN(now->n_latencies, LATENCY_BUCKETS); i++) {
        latencies[i] = now->latencies[i] - (i < before->n_latencies ? before->latencies[i] : 0);
        runs += latencies[i];
    }
    return (ck_client_activity){.id = now->id,
                                .label = now->label,
                                .pid = now->pid,
                                .user = now->user,
                                .device = now->device,
                                .priority = now->priority,
                                .runs = runs,
                                .failures = now->failures - before->failures,
                                .rate = 1e9 * ratio(runs, ns),
                                .p50_us = percentile_us(latencies, runs, 50),
                                .p99_us = percentile_us(latencies, runs, 99),
                                .batch_size = ratio(now->company - before->company, runs),
                                .device_bytes = now->device_bytes,
                                .constant_bytes = now->constant_bytes,
                                .shared_bytes = now->shared_bytes};
}

static int by_id(const void *id, const void *client)
{
    const uint64_t one = *(const uint64_t *)id,
                   other = (*(Wire__ClientActivity *const *)client)->id;
    return (one > other) - (one < other);
}

/* Counts of zero for a newcomer. */
static const Wire__ClientActivity *find_client(const page *list, uint64_t id)
{
    static const Wire__ClientActivity none = WIRE__CLIENT_ACTIVITY__INIT;
    Wire__ClientActivity *const *found = NULL;
    for (; list && list->counts->n_clients > 0 && !found; list = list->next)
        found =
            (Wire__ClientActivity *const *)bsearch(&id, (const void *)list->counts->clients,
                                                   list->counts->n_clients, sizeof(void *), by_id);
    return found ? *found : &none;
}

static void compare(const page *earlier, owned_activity *self)
{
    static const Wire__DeviceActivity idle = WIRE__DEVICE_ACTIVITY__INIT;
    const Wire__Activity *now = self->pages->counts;
    if (earlier && (earlier->counts->started_ns != now->started_ns ||
                    earlier->counts->n_devices != now->n_devices))
        earlier = NULL;
    const uint64_t start_ns = earlier ? earlier->counts->now_ns : now->started_ns;

    const ck_device_activity **devices =
        (const ck_device_activity **)(self->devices + now->n_devices);
    for (size_t i = 0; i < now->n_devices; i++) {
        self->devices[i] = device_between(earlier ? earlier->counts->devices[i] : &idle,
                                          now->devices[i], now->now_ns - start_ns);
        devices[i] = &self->devices[i];
    }
    const ck_client_activity **clients = (const ck_client_activity **)(devices + now->n_devices);
    size_t count = 0;
    for (page *part = self->pages; part; part = part->next) {
        for (size_t i = 0; i < part->counts->n_clients; i++) {
            const Wire__ClientActivity *each = part->counts->clients[i];
            part->clients[i] =
                client_between(find_client(earlier, each->id), each,
                               part->counts->now_ns - MAX(start_ns, each->joined_ns));
            clients[count++] = &part->clients[i];
        }
    }
    ck_quarantined *quarantined = (ck_quarantined *)(clients + count);
    for (size_t i = 0; i < now->n_quarantined; i++) {
        const Wire__Quarantined *each = now->quarantined[i];
        quarantined[i] = (ck_quarantined){each->fingerprint, each->user, each->faults, each->until};
    }
    self->activity = (ck_activity){.seconds = (double)(now->now_ns - start_ns) / 1e9,
                                   .lists_all_users = now->lists_all_users,
                                   .device_count = now->n_devices,
                                   .devices = devices,
                                   .client_count = count,
                                   .clients = clients,
                                   .quarantined_count = now->n_quarantined,
                                   .quarantined = quarantined};
}

static size_t bytes_for(const Wire__Activity *first, size_t clients)
{
    return sizeof(owned_activity) + first->n_devices * sizeof(ck_device_activity) +
           (first->n_devices + clients) * sizeof(void *) +
           first->n_quarantined * sizeof(ck_quarantined);
}

ck_status ck_activity_get(ck_client *client, const ck_activity *since, ck_activity **out,
                          ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    *out = NULL;
    page *pages = NULL;
    size_t count = 0;
    const ck_status status = fetch(client, &pages, &count, err);
    owned_activity *self = status == CK_OK ? malloc(bytes_for(pages->counts, count)) : NULL;
    if (!self) {
        free_pages(pages);
        return status != CK_OK ? status
                               : ck_fail(err, CK_ERR_NO_MEMORY, "no memory for the activity");
    }
    self->pages = pages;
    compare(since ? ((const owned_activity *)since)->pages : NULL, self);
    *out = &self->activity;
    return CK_OK;
}

void ck_activity_free(ck_activity *activity)
{
    owned_activity *self = (owned_activity *)activity;
    if (self)
        free_pages(self->pages);
    free(self);
}
