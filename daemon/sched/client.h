/* A client as its device sees it: a ring, handles, and a queue of checked runs. */
#pragma once

#include "daemon/sched/fetch.h"
#include "daemon/sched/peer.h"
#include "daemon/sched/poison.h"
#include "daemon/sched/session.h"
#include "daemon/sched/waitlist.h"

typedef enum client_fate {
    CLIENT_STAYS,
    CLIENT_FINISHES, /* it goes once the runs that it has submitted so far are done */
    CLIENT_LEAVES    /* it goes once its launched runs are done */
} client_fate;

typedef enum rota_line { ROTA_NONE, ROTA_CALLED, ROTA_URGENT, ROTA_WAITING, ROTA_LINES } rota_line;

typedef struct client {
    peer *peer;
    session *session;
    handle_table handles;
    _Atomic(const char *) last_kernel;
    _Atomic bool launching;     /* last_kernel is about to change */
    _Atomic uint64_t demand_ns; /* for how long it has had unfinished runs, in all */

    /* A client that moves to another device reads no more of the ring. Once its runs have finished
     * it hands its place in the ring to its successor, which has waited for that. */
    _Atomic(struct client *) successor;
    _Atomic bool awaits_predecessor;

    /* Guarded by the scheduler's mailbox. */
    struct client *next_mail;
    bool has_mail;
    client_fate mailed_fate;

    /* The rest is the device thread's. */
    client_fate fate;
    uint64_t head;
    uint64_t read_limit; /* the ring position at which reading stops */
    ck_ticket last_ticket, last_answered;
    uint64_t cancellations_seen;
    uint64_t next_deadline_ns; /* no queued run's is earlier */

    run *queue;        /* read, and not launched yet: see backlog.h */
    bool is_reordered; /* not in the order of their tickets */
    run *unsettled;    /* launched runs that may yet fail, or are not wholly on the device */
    uint32_t queued, launched;
    fetch *fetch;
    poison poison;

    /* The batcher's. */
    waiter place;
    struct client *next_joined;
    run *candidate; /* the first of the queue that the batch being gathered has not taken */
    uint64_t used_ns[RUN_LANES];
    uint64_t due_back_ns; /* if it is to count as prompt; 0 unless it has just been answered */
    int lateness;         /* see batcher.c */

    /* The dispatcher's. */
    rota_line line;
    bool answered; /* a run has finished since the last poll */
    bool had_work;
    run_lane last_lane;
    uint64_t last_busy_ns;
    struct client *prev, *next, *next_answered;
    reaper_job destroy;
} client;

/* Takes the session, even if it fails, and a new reference to the peer. */
ck_status client_create(peer *link, session *start, client **out, ck_error *err);

/* Leaves all that it holds to the reaper. Requires that it has no work. */
void client_release(client *self);

/* What computed its latest run. It may wait briefly, so call it on a worker thread. */
const char *client_last_kernel(const client *self);

/* The remaining calls are for the device's thread. */

static inline bool client_has_work(const client *self)
{
    return self->queued > 0 || self->launched > 0 || self->fetch || self->awaits_predecessor;
}

bool client_has_entries(const client *self);

/* Moves new entries from the ring to the queue. A corrupt ring expels the client. Returns whether
 * there were any. */
bool client_read(client *self, uint64_t now_ns, run_cache *cache);

/* Completes a run that is in no list, and frees it. `cause` is the ticket whose failure it counts
 * as. A refused run's message has been written already. */
void client_complete(client *self, run *done, ck_status status, ck_ticket cause, run_cache *cache);
void client_fail(client *self, run *failed, const ck_error *failure, ck_ticket cause,
                 run_cache *cache);

/* Notes a completion that has been stored. */
void client_answered(client *self, ck_ticket finished);

/* Wakes it, if it sleeps and one of those concerns it. */
void client_wake(client *self);

/* Asks for a wake-up with the next entry. False if one has arrived meanwhile. */
bool client_doze(client *self);

/* Drops the queue, and reads no more of the ring. */
void client_abandon_runs(client *self, run_cache *cache);
