/* The bytes that a client's failed runs should have written. A later run that touches them fails
 * too, unless it was submitted after the first failure of the chain had been reported, or the
 * bytes have passed to a new buffer since. */
#pragma once

#include "daemon/plan/run.h"

/* An event loop may have a ring's worth of runs cancelled or late before it hears of any. */
#define POISON_MAX_SPANS 256

/* It starts as all zeros. */
typedef struct poison {
    struct poisoned {
        span span;
        ck_ticket first_writer, writer; /* they differ in a span that has been widened */
        ck_ticket cause;                /* the writer, or the failed run that it depended on */
    } spans[POISON_MAX_SPANS];
    uint32_t count;
    ck_ticket everything; /* a cause whose spans found no room, which poisons every byte */
} poison;

void poison_add(poison *self, const run *failed, ck_ticket cause);

/* The latest cause that `later` depends on, or 0. */
ck_ticket poison_find(const poison *self, const run *later);

/* Forgets the causes up to this ticket. */
void poison_clear(poison *self, ck_ticket seen);
