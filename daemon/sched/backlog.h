/* A client's queue. The most urgent runs come first, but never before an earlier one that they
 * conflict with, so launching from the front keeps the order of effects. For the device's thread.
 */
#pragma once

#include "daemon/sched/client.h"

void backlog_add(client *owner, run *added);

/* Takes the first run off the queue. */
run *backlog_take(client *owner);

void backlog_fail_first(client *owner, const ck_error *failure, run_cache *cache);

/* Fails the runs that have been cancelled or are too late, and those at the front that cannot be
 * launched. Sends for the first run's constants. Returns whether it did anything. */
bool backlog_tend(client *owner, uint64_t now_ns, run_cache *cache);

/* Whether a queued run can be launched now, if those before it have been. It pins the run. */
bool backlog_can_launch(const client *owner, run *queued);

/* False if a run may have been cancelled, or have missed its deadline, since backlog_tend(). */
bool backlog_is_tended(const client *owner, uint64_t now_ns);
