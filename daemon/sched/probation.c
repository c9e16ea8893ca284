#include "daemon/sched/probation.h"

#include "daemon/fault/blame.h"
#include "daemon/fault/quarantine.h"
#include "proto/error.h"

#include <unistd.h>

#define NAP_US 30

static _Atomic bool has_trial;

static suspect suspect_of(const run *job)
{
    return (suspect){job->program->fingerprint, job->client->peer->user};
}

/* A run that was lost is the likeliest to fault again, however many others have passed. */
static bool needs_trial(const run *job, const quarantine_entry *entry)
{
    return entry &&
           (entry->is_convicted || job->is_resubmitted || quarantine_is_on_probation(entry));
}

bool probation_isolates(const run *job)
{
    return job->is_resubmitted || needs_trial(job, quarantine_find(suspect_of(job)));
}

ck_status probation_admit(const run *job, bool *is_on_trial, ck_error *err)
{
    const quarantine_entry *entry = quarantine_find(suspect_of(job));
    *is_on_trial = needs_trial(job, entry);
    if (!*is_on_trial)
        return CK_OK;
    quarantine_count_trial(entry);
    return quarantine_check(suspect_of(job), false, "this program", err);
}

bool probation_has_trial(void)
{
    return atomic_load_explicit(&has_trial, memory_order_relaxed);
}

static void nap(vitals *own)
{
    counter_add(&own->beats, 1);
    usleep(NAP_US);
}

void probation_begin_trial(vitals *own)
{
    while (atomic_exchange(&has_trial, true))
        nap(own);
    while (blame_sees_flights())
        nap(own);
}

void probation_end_trial(void)
{
    has_trial = false;
}
