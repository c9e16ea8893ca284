#include "daemon/server/exposition.h"

#include "daemon/fault/quarantine.h"
#include "proto/clock.h"
#include "proto/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define ESCAPED_SIZE TEXT_ESCAPED_SIZE(ROSTER_LABEL_SIZE)
#define FIRST_BOUND_US 16 /* of the histograms, whose bounds double */
#define LAST_BOUND_US (UINT64_C(1) << 24)

static const struct {
    const char *name;
    quota_kind kind;
} memories[] = {{"device", QUOTA_DEVICE}, {"constant", QUOTA_CONSTANT}, {"shared", QUOTA_PINNED}};

/* A roster's group, with its present members counted in. */
typedef struct group_state {
    char labels[2 * ESCAPED_SIZE + 48];
    uint64_t clients;
    uint64_t held[CK_COUNTOF(memories)];
    reading counts;
} group_state;

typedef struct quoted {
    char text[2 * ESCAPED_SIZE];
} quoted;

/* For text that has been through text_escape(), and so has no line break. */
static quoted quote(const char *text)
{
    quoted out = {""};
    for (char *to = out.text; *text; text++) {
        if (*text == '\\' || *text == '"')
            *to++ = '\\';
        *to++ = *text;
    }
    return out;
}

static quoted escape_and_quote(const char *text)
{
    char safe[ESCAPED_SIZE];
    text_escape(text, safe, sizeof safe);
    return quote(safe);
}

static void introduce(FILE *to, const char *name, const char *type, const char *help)
{
    fprintf(to, "# HELP ckd_%s %s\n# TYPE ckd_%s %s\n", name, help, name, type);
}

static void write_daemon(FILE *to, const service_list *services)
{
    quarantine_entry convicted[QUARANTINE_MAX_ENTRIES];
    introduce(to, "build_info", "gauge", "The daemon's version.");
    fputs("ckd_build_info{version=\"" CKD_VERSION "\"} 1\n", to);
    introduce(to, "uptime_seconds", "gauge", "Time since the daemon opened its devices.");
    fprintf(to, "ckd_uptime_seconds %.3f\n", (double)(clock_ns() - services->started_ns) / 1e9);
    introduce(to, "quarantined_programs", "gauge", "Programs that are refused for causing faults.");
    fprintf(to, "ckd_quarantined_programs %zu\n",
            quarantine_list(convicted, CK_COUNTOF(convicted)));
}

typedef struct sample {
    const char *name, *type, *help;
    double value;
} sample;

/* False past the last. */
static bool device_sample(const service *self, size_t index, sample *out)
{
    const launcher *launches = &self->scheduler.dispatcher.launcher;
    const memory *held = &self->memory;
    const sample samples[] = {
        {"clients", "gauge", "Connected clients.", (double)self->clients},
        {"programs", "gauge", "Distinct programs.", (double)self->programs.count},
        {"runs_total", "counter", "Runs that have left the device.", (double)launches->landed_runs},
        {"batches_total", "counter", "Batches that have left the device.",
         (double)launches->landed_batches},
        {"busy_seconds_total", "counter", "Time with a batch on the device.",
         (double)launches->busy_ns / 1e9},
        {"pool_cap_bytes", "gauge", "The most that the pool may take.", (double)held->pool.cap},
        {"pool_reserved_bytes", "gauge", "What the pool has taken.", (double)held->pool.reserved},
        {"pool_used_bytes", "gauge", "What the pool has handed out.", (double)held->pool.used},
        {"shared_bytes", "gauge", "Shared buffers.", (double)held->shared_bytes},
        {"constant_bytes", "gauge", "Stored constants.", (double)held->constant_bytes},
        {"constant_saved_bytes", "gauge", "What merging equal constants saves.",
         (double)held->constant_saved},
    };
    if (index < CK_COUNTOF(samples))
        *out = samples[index];
    return index < CK_COUNTOF(samples);
}

static void write_devices(FILE *to, const service_list *services)
{
    introduce(to, "device_info", "gauge", "What each device is.");
    for (uint32_t i = 0; i < services->count; i++) {
        const device *dev = services->items[i]->dev;
        fprintf(to, "ckd_device_info{device=\"%u\",name=\"%s\",backend=\"%s\",target=\"%s\"} 1\n",
                i, escape_and_quote(dev->name).text, dev->backend,
                escape_and_quote(dev->target).text);
    }
    sample each;
    for (size_t index = 0; device_sample(services->items[0], index, &each); index++) {
        char name[64];
        snprintf(name, sizeof name, "device_%s", each.name);
        introduce(to, name, each.type, each.help);
        for (uint32_t i = 0; i < services->count; i++) {
            device_sample(services->items[i], index, &each);
            fprintf(to, "ckd_%s{device=\"%u\"} %.15g\n", name, i, each.value);
        }
    }
}

static size_t gather_groups(roster *from, group_state *out)
{
    pthread_mutex_lock(&from->lock);
    const size_t count = from->group_count;
    for (size_t i = 0; i < count; i++) {
        const roster_group *group = &from->groups[i];
        out[i] =
            (group_state){"uid=\"other\",label=\"\"", group->members, .counts = group->departed};
        if (i > 0)
            snprintf(out[i].labels, sizeof out[i].labels, "uid=\"%u\",label=\"%s\"", group->user,
                     quote(group->label).text);
    }
    for (const peer *each = from->peers; each; each = each->entry.next) {
        group_state *group = &out[each->entry.group - from->groups];
        meter_read(&each->meter, &group->counts);
        for (size_t i = 0; i < CK_COUNTOF(memories); i++)
            group->held[i] += quota_held(each->account, memories[i].kind);
    }
    pthread_mutex_unlock(&from->lock);
    return count;
}

static void write_latencies(FILE *to, const group_state *group)
{
    static const char name[] = "ckd_run_duration_seconds";
    const reading *counts = &group->counts;
    uint64_t below = 0;
    unsigned bucket = 0;
    for (uint64_t us = FIRST_BOUND_US; us <= LAST_BOUND_US; us *= 2) {
        for (; bucket < latency_bucket(us); bucket++)
            below += counts->latencies[bucket];
        fprintf(to, "%s_bucket{%s,le=\"%.8g\"} %" PRIu64 "\n", name, group->labels,
                (double)us / 1e6, below);
    }
    fprintf(to, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, group->labels, counts->runs);
    fprintf(to, "%s_sum{%s} %.9f\n", name, group->labels, (double)counts->latency_ns / 1e9);
    fprintf(to, "%s_count{%s} %" PRIu64 "\n", name, group->labels, counts->runs);
}

static void write_groups(FILE *to, const group_state *groups, const group_state *end)
{
    const group_state *each;
    introduce(to, "clients", "gauge", "Connected clients.");
    for (each = groups; each < end; each++)
        fprintf(to, "ckd_clients{%s} %" PRIu64 "\n", each->labels, each->clients);
    introduce(to, "client_memory_bytes", "gauge", "Memory that clients hold.");
    for (each = groups; each < end; each++)
        for (size_t i = 0; i < CK_COUNTOF(memories); i++)
            fprintf(to, "ckd_client_memory_bytes{%s,kind=\"%s\"} %" PRIu64 "\n", each->labels,
                    memories[i].name, each->held[i]);
    introduce(to, "run_failures_total", "counter", "Runs that ended with an error.");
    for (each = groups; each < end; each++)
        fprintf(to, "ckd_run_failures_total{%s} %" PRIu64 "\n", each->labels,
                each->counts.failures);
    introduce(to, "run_batch_sizes_total", "counter", "The size of each run's batch, summed.");
    for (each = groups; each < end; each++)
        fprintf(to, "ckd_run_batch_sizes_total{%s} %" PRIu64 "\n", each->labels,
                each->counts.company);
    introduce(to, "run_duration_seconds", "histogram",
              "From the reading of a run until it has left the device.");
    for (each = groups; each < end; each++)
        write_latencies(to, each);
}

char *exposition_write(service_list *services, size_t *length)
{
    char *text = NULL;
    group_state *groups = malloc(CK_COUNTOF(services->roster.groups) * sizeof *groups);
    FILE *to = groups ? open_memstream(&text, length) : NULL;
    if (to) {
        write_daemon(to, services);
        write_devices(to, services);
        write_groups(to, groups, groups + gather_groups(&services->roster, groups));
        const bool is_short = ferror(to);
        if (fclose(to) != 0 || is_short) {
            free(text);
            text = NULL;
        }
    }
    free(groups);
    return text;
}
