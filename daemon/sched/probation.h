/* A program that was in flight at a fault has every device to itself for some batches. If it faults
 * again, nothing else can have been the cause. For the devices' threads. */
#pragma once

#include "daemon/sched/client.h"

/* Whether the run must not share a batch. */
bool probation_isolates(const run *job);

/* Refuses a run of a quarantined program. Otherwise says whether the run is on trial. */
ck_status probation_admit(const run *job, bool *is_on_trial, ck_error *err);

/* While a trial is on, only its own flight may be launched. */
bool probation_has_trial(void);

/* Waits for its turn, and then for the other devices' flights. The caller's device has none. */
void probation_begin_trial(vitals *own);
void probation_end_trial(void);
