/* A lane's clients whose first runs can be launched, with the least served first: all together,
 * and among those whose runs could share a batch. */
#pragma once

#include <bsd/sys/tree.h>
#include <stddef.h>
#include <stdint.h>

typedef struct waitlist waitlist;

typedef struct waiter_key {
    uint64_t program_id, row_class; /* waiters are alike if both are equal */
    uint64_t used_ns;
} waiter_key;

/* It starts as all zeros. */
typedef struct waiter {
    waitlist *list; /* or NULL */
    waiter_key key;
    uint64_t number; /* breaks ties, in the order of arrival */
    RB_ENTRY(waiter) among_all, among_alike;
} waiter;

/* It starts as all zeros. */
struct waitlist {
    RB_HEAD(waitlist_all, waiter) all;
    RB_HEAD(waitlist_alike, waiter) alike;
    uint64_t arrivals;
};

/* Moves the waiter there, from any list or none. */
void waitlist_place(waitlist *self, waiter *one, waiter_key key);

/* From whichever list has it, if any. */
void waitlist_remove(waiter *one);

/* These give NULL at the end. */
waiter *waitlist_first(waitlist *self);
waiter *waitlist_next(waiter *one);
waiter *waitlist_next_alike(waiter *one);
