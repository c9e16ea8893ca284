/* A client as its device sees it: a ring, handles, and a queue of checked runs. */
#pragma once

#include "daemon/sched/peer.h"
#include "daemon/sched/poison.h"
#include "daemon/sched/session.h"

typedef enum client_fate {
    CLIENT_STAYS,
    CLIENT_FINISHES, /* it goes once the runs that it has submitted so far are done */
    CLIENT_LEAVES    /* it goes once its launched runs are done */
} client_fate;

typedef struct client {
    peer *peer;
    session *session;
    handle_table handles;
    _Atomic(const char *) last_kernel;
    _Atomic bool launching; /* last_kernel is about to change */

    /* Guarded by the scheduler's mailbox. */
    struct client *next_mail;
    bool has_mail;
    client_fate mailed_fate;

    /* The rest is the device thread's. */
    client_fate fate;
    uint64_t head;
    uint64_t read_limit; /* the ring position at which reading stops */
    ck_ticket last_ticket, last_answered;
    run *queue; /* read, and not launched yet */
    uint32_t queued, launched;
    run *candidate; /* the first of the queue that the batch being gathered has not taken */
    poison poison;
    bool active;   /* its ring is being polled */
    bool answered; /* a run has finished since the last poll */
    uint64_t last_busy_ns;
    struct client *prev, *next;
    reaper_job destroy;
} client;

/* Takes the session, even if it fails, and a new reference to the peer. */
ck_status client_create(peer *link, session *start, client **out, ck_error *err);

/* Leaves all that it holds to the reaper. Requires that it has no runs. */
void client_release(client *self);

/* What computed its latest run. It may wait briefly, so call it on a worker thread. */
const char *client_last_kernel(const client *self);

/* The remaining calls are for the device's thread. */

bool client_has_entries(const client *self);

/* Moves new entries from the ring to the queue, and fails the runs at its front that cannot be
 * launched. A corrupt ring expels the client. Returns whether it did anything. */
bool client_collect(client *self, run_cache *cache);

/* Whether a queued run can be launched, if those before it can. */
bool client_can_launch(const client *self, const run *queued);

/* Takes the first run off the queue. */
run *client_dequeue(client *self);

/* Completes a dequeued run with an error, and frees it. */
void client_fail(client *self, run *failed, const ck_error *cause, run_cache *cache);

/* Call it after completions have been stored. */
void client_wake(client *self, ck_ticket finished);

/* Asks for a wake-up with the next entry. False if one has arrived meanwhile. */
bool client_doze(client *self);

/* Drops the queue, and reads no more of the ring. */
void client_abandon_runs(client *self, run_cache *cache);
