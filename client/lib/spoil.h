/* The bytes of a shared buffer that failed runs were to write.
 *
 * A daemon fails the runs that depend on its own failures. The library does so for the failures
 * that the present daemon never saw. */
#pragma once

#include <ckclient.h>

struct buffer;
struct journal_run;

typedef struct spoil_range {
    uint64_t begin, end;
} spoil_range;

/* Of a checked view. */
spoil_range spoil_range_of(const ck_tensor *view);
bool spoil_ranges_meet(spoil_range a, spoil_range b);

/* A buffer's own has the daemon's failures, merged: a report of the latest covers them all. Threads
 * hear of their losses apart, so each cause of those has one of its own, listed after it. */
typedef struct spoil {
    ck_ticket first_writer; /* 0 if there is none */
    ck_ticket cause;        /* the failure that the user must be told of */
    bool is_lost;           /* the library failed one of them: see ticket_is_reported() */
    spoil_range range;      /* in the arena */
    struct spoil *next;
} spoil;

static inline bool spoil_is_present(const spoil *self)
{
    return self->first_writer || self->next;
}

void spoil_destroy(spoil *self);

/* Marks what a failed run writes. Requires what journal_recall() does. */
void spoil_outputs(ck_client *client, ck_ticket failed, ck_ticket cause, bool is_lost);

/* The failure that an unfinished run depends on, or 0. */
ck_ticket spoil_find(const ck_client *client, ck_ticket ticket, const struct journal_run *run);

/* CK_ERR_DEPENDENCY reports the failures that have spoilt these bytes. For a new run, it leaves out
 * those that the daemon knows of. */
ck_status spoil_check(ck_client *client, struct buffer *target, spoil_range range, bool is_for_run,
                      ck_error *err);
