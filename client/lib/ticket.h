/* Which runs have finished and how, and waiting for the others. */
#pragma once

#include "proto/ring.h"
#include "proto/yield.h"

#include <pthread.h>

struct buffer;
struct program;

/* For a submission that needs no run. It has always succeeded. */
#define TICKET_OF_NOTHING UINT64_MAX

/* Who has to hear of a run that the library fails. */
typedef struct ticket_notice {
    pthread_t submitter;
    ck_ticket lost_with; /* the run that is the cause, perhaps itself; 0 unless it was lost */
    bool is_reported;
} ticket_notice;

/* Of each of the last RING_DEPTH tickets. */
typedef struct ticket_slot {
    ck_ticket joined; /* the earlier run that the ticket also stands for, or 0 */
    ticket_notice notice;

    bool is_settled; /* its outcome is here, and not on the ring */
    ck_status status;
    char *message; /* NULL for success, or if memory ran out */
} ticket_slot;

/* The user's tickets count on across forks and restarts. A ring's numbers start again from 1, with
 * the runs that were resubmitted to it. */
typedef struct ticket_book {
    ck_ticket abandoned;    /* the last one of the process that forked this one */
    ck_ticket inherited;    /* the last one that is older than the ring */
    ck_ticket resubmitted;  /* how many of those are on it */
    ck_ticket submitted;    /* the last one */
    ck_ticket finished;     /* it and all before it have finished; may lag */
    ck_ticket failure_seen; /* the last of a daemon's failures that the user has been told of */
    ck_ticket loss_seen;    /* and the last of the library's */
    ck_ticket last_cause;   /* the last failure up to `finished` that no other caused */

    struct ticket_failure *failures; /* the latest whose slots have been used again */
    uint64_t failure_count;
    ck_ticket first_forgotten, last_forgotten; /* the span of those that no longer fit there */

    ticket_slot slots[RING_DEPTH];
    uint16_t old_numbers[RING_DEPTH]; /* ticket_on_ring() of inherited, inherited - 1, ... */

    uint64_t last_wait_ns;
    yielder yields;
    uint64_t tested_at; /* when a test last looked at the socket; 0 if none has */
} ticket_book;

/* The number that the daemon knows a ticket by. For one that is not on the ring, that of the last
 * earlier one that is, or 0. */
ck_ticket ticket_on_ring(const ck_client *client, ck_ticket ticket);

/* Fills in failure_seen and the policy, and puts the run on the ring and in the journal. If there
 * is no room, it waits for some and gives ticket 0: try again. */
ck_status ticket_issue(ck_client *client, ring_entry *entry, struct program *code,
                       struct buffer *const *buffers, ck_ticket *out, ck_error *err);

/* Makes the ticket just issued finish only once `earlier` has, and fail if that one does. */
void ticket_join(ck_client *client, ck_ticket earlier, ck_ticket latest);

/* Refuses a ticket that this process was never given. */
ck_status ticket_check(const ck_client *client, ck_ticket ticket, ck_error *err);

bool ticket_finished(const ck_client *client, ck_ticket ticket);

/* Whether `last` and every run before it have finished. */
bool ticket_all_finished(ck_client *client, ck_ticket last);

/* Waits for that, whatever their outcomes. */
ck_status ticket_await_all(ck_client *client, ck_ticket last, ck_error *err);

/* CK_ERR_DEPENDENCY if the finished run failed and the user has yet to be told. */
ck_status ticket_report_unseen_failure(ck_client *client, ck_ticket ticket, ck_error *err);

/* Whether the user knows of a failure. A daemon's counts once a later one has been reported. A
 * restart fails many threads' runs at once, so for a lost run the later one must be its dependant,
 * or come from the same thread. */
bool ticket_is_reported(const ck_client *client, ck_ticket ticket);

/* The next three are for one run that has its slot, whatever is joined to it. */

typedef enum ticket_progress { TICKET_PENDING, TICKET_COMPLETED, TICKET_SETTLED } ticket_progress;
ticket_progress ticket_progress_of(const ck_client *client, ck_ticket ticket);

/* If the run has failed on the ring, marks its outputs. Requires that it is after `finished`. */
void ticket_note_outcome(ck_client *client, ck_ticket ticket);

/* Fails a pending run. */
void ticket_lose(ck_client *client, ck_ticket ticket, ck_ticket cause, const ck_error *failure);

/* For a new ring: settles the completed runs, and numbers the pending ones from 1. */
void ticket_renumber(ck_client *client);

void ticket_abandon_all(ck_client *client);
