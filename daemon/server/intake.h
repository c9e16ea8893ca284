/* Reads one client's requests, and charges its user for the memory and descriptors that they take.
 * For the loop's thread. */
#pragma once

#include "daemon/sched/peer.h"

/* It starts as all zeros. */
typedef struct intake {
    frame_reader frame;
    quota_charge *charge;
    bool is_whole;
    Wire__Request *message; /* in the frame; NULL if it is not whole, or has been refused */
    ck_error refusal;
} intake;

/* Prepares a new client's socket and account. */
ck_status intake_open(peer *from, quota_book *book, ck_error *err);

/* Reads what is there of a request. A descriptor that is not a memfd becomes -1. A failure ends the
 * connection. */
ck_status intake_read(intake *self, peer *from, ck_error *err);

/* Gets ready for the next request. It never waits. */
void intake_reset(intake *self, const peer *from);
