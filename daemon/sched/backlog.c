#include "daemon/sched/backlog.h"

#include "daemon/fail.h"

#include <inttypes.h>
#include <sys/param.h>
#include <utlist.h>

static void note_deadline(client *owner, const run *queued)
{
    if (queued->deadline_ns)
        owner->next_deadline_ns = MIN(owner->next_deadline_ns, queued->deadline_ns);
}

static bool is_cancelled(const client *owner, const run *queued)
{
    return owner->session->ring->cancellations[queued->ticket % RING_DEPTH] == queued->ticket;
}

/* The last run that must stay ahead of a new one, or NULL. Those up to it become as urgent. */
static run *make_way(client *owner, const run *added)
{
    run *ahead = owner->queue ? owner->queue->prev : NULL;
    while (ahead && ahead->lane > added->lane && !run_conflicts(ahead, added))
        ahead = ahead == owner->queue ? NULL : ahead->prev;
    for (run *each = ahead; each && each->lane > added->lane; each = each->prev)
        each->lane = added->lane;
    return ahead;
}

void backlog_add(client *owner, run *added)
{
    run *ahead = make_way(owner, added);
    DL_APPEND_ELEM(owner->queue, ahead, added);
    owner->is_reordered |= added->next != NULL;
    owner->queued++;
    owner->last_lane = added->lane;
    note_deadline(owner, added);
    if (is_cancelled(owner, added))
        owner->next_deadline_ns = 0; /* the request may have been counted already */
}

static void take_out(client *owner, run *queued)
{
    /* What the client had seen by then says nothing about its earlier runs. */
    if (queued == owner->queue && !owner->is_reordered)
        poison_clear(&owner->poison, queued->failure_seen);
    DL_DELETE(owner->queue, queued);
    owner->is_reordered &= --owner->queued > 0;
}

run *backlog_take(client *owner)
{
    run *first = owner->queue;
    take_out(owner, first);
    return first;
}

static ck_status check_wanted(const client *owner, const run *queued, uint64_t now_ns,
                              ck_error *err)
{
    const bool cancelled = is_cancelled(owner, queued);
    const bool is_late = queued->deadline_ns && now_ns >= queued->deadline_ns;
    if (queued->is_resubmitted && (cancelled || is_late)) /* the other two promise no writes */
        return ck_fail(err, CK_ERR_RESTARTED,
                       "the daemon died with the run, which %s and so was not repeated",
                       cancelled ? "was cancelled" : "then passed its deadline");
    if (cancelled)
        return ck_fail(err, CK_ERR_CANCELLED, "the run was cancelled before it started");
    if (is_late)
        return ck_fail(err, CK_ERR_DEADLINE,
                       "the run had not started by its deadline, %" PRIu64 " us ago",
                       (now_ns - queued->deadline_ns) / 1000);
    return CK_OK;
}

bool backlog_is_tended(const client *owner, uint64_t now_ns)
{
    return now_ns < owner->next_deadline_ns &&
           owner->session->ring->cancellation_count == owner->cancellations_seen;
}

static bool drop_unwanted(client *owner, uint64_t now_ns, run_cache *cache)
{
    if (backlog_is_tended(owner, now_ns))
        return false;
    owner->cancellations_seen = owner->session->ring->cancellation_count;
    owner->next_deadline_ns = UINT64_MAX;
    const uint32_t before = owner->queued;
    run *each, *next;
    DL_FOREACH_SAFE (owner->queue, each, next) {
        ck_error failure;
        if (check_wanted(owner, each, now_ns, &failure) == CK_OK) {
            note_deadline(owner, each);
            continue;
        }
        take_out(owner, each);
        client_fail(owner, each, &failure, each->ticket, cache);
    }
    return owner->queued < before;
}

static bool is_sound(const client *owner, const run *queued)
{
    return queued->status == CK_OK && poison_find(&owner->poison, queued) == 0;
}

static void fail_unsound(client *owner, run_cache *cache)
{
    run *first = backlog_take(owner);
    if (first->status != CK_OK) {
        client_complete(owner, first, first->status, first->ticket, cache);
        return;
    }
    const ck_ticket cause = poison_find(&owner->poison, first);
    ck_error failure;
    error_set(&failure, CK_ERR_DEPENDENCY,
              "an earlier run (number %" PRIu64 ") that this run's tensors depend on failed",
              cause);
    client_fail(owner, first, &failure, cause, cache);
}

void backlog_fail_first(client *owner, const ck_error *failure, run_cache *cache)
{
    run *first = backlog_take(owner);
    client_fail(owner, first, failure, first->ticket, cache);
}

static bool finish_fetch(client *owner, run_cache *cache)
{
    fetch *done = owner->fetch;
    if (!done || !done->is_done)
        return false;
    if (owner->queue && owner->queue->ticket == done->ticket) {
        if (done->outcome.status == CK_OK)
            run_pin(owner->queue, true); /* or the next fetch could always take them away first */
        else
            backlog_fail_first(owner, &done->outcome, cache);
    }
    fetch_free(done);
    owner->fetch = NULL;
    return true;
}

static bool start_fetch(client *owner, run_cache *cache)
{
    if (!owner->queue || run_pin(owner->queue, false))
        return false;
    run *each;
    DL_FOREACH (owner->queue, each)
        run_unpin(each); /* the porter may be waiting for these */
    if (owner->fetch)
        return false;
    owner->fetch = fetch_start(owner->queue);
    if (!owner->fetch) {
        ck_error failure;
        (void)fail_no_host_memory(&failure);
        backlog_fail_first(owner, &failure, cache);
    }
    return true;
}

bool backlog_tend(client *owner, uint64_t now_ns, run_cache *cache)
{
    if (!owner->queue && !owner->fetch)
        return false;
    bool progress = drop_unwanted(owner, now_ns, cache);
    progress |= finish_fetch(owner, cache);
    for (; owner->queue && !is_sound(owner, owner->queue); progress = true)
        fail_unsound(owner, cache);
    return start_fetch(owner, cache) || progress;
}

bool backlog_can_launch(const client *owner, run *queued)
{
    const run *earlier;
    DL_FOREACH (owner->unsettled, earlier)
        if (run_conflicts(earlier, queued))
            return false;
    return is_sound(owner, queued) && run_pin(queued, false);
}
