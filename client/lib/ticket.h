/* Which runs have finished and how, and waiting for the others. */
#pragma once

#include "proto/ring.h"

/* For a submission that needs no run. It has always succeeded. */
#define TICKET_OF_NOTHING UINT64_MAX

/* The user's tickets count on across forks; the ring's start again from 1. */
typedef struct ticket_book {
    ck_ticket abandoned;    /* the last one of an earlier connection */
    ck_ticket submitted;    /* the last one */
    ck_ticket finished;     /* it and all before it have finished; may lag */
    ck_ticket failure_seen; /* the last failure that the user has been told of */

    struct ticket_failure *failures; /* the latest whose slots have been used again */
    uint64_t failure_count;
    ck_ticket first_forgotten, last_forgotten; /* the span of those that no longer fit there */

    ck_ticket joined[RING_DEPTH]; /* by slot: the earlier run that a ticket also stands for, or 0 */

    uint64_t last_wait_ns;
    uint64_t tested_at; /* when a test last looked at the socket; 0 if none has */
} ticket_book;

/* The number that the daemon knows a ticket by; 0 for one of an earlier connection. */
ck_ticket ticket_on_ring(const ck_client *client, ck_ticket ticket);

/* Fills in failure_seen and the policy, and puts the run on the ring. If there is no room, it waits
 * for some and gives ticket 0: try again. */
ck_status ticket_issue(ck_client *client, ring_entry *entry, ck_ticket *out, ck_error *err);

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

void ticket_abandon_all(ck_client *client);
