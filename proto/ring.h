/* The data plane: one client's submission ring and completion words, in memory that both map. */
#pragma once

#include <ckclient.h>

#include <stdalign.h>
#include <stdatomic.h>

#define RING_DEPTH 256       /* unfinished runs of one client */
#define RING_WORDS 8192      /* of entries that the daemon has not read yet */
#define RING_MAX_TENSORS 128 /* in one run */

/* Tickets count a ring's entries from 1. Ticket t owns slot t % RING_DEPTH of `completions` and
 * `messages`, so a client submits it only once it has seen t - RING_DEPTH finish. */
typedef struct ring {
    /* Stored by the GPU for a run that succeeds, and by the daemon for one that it refuses. First,
     * so that only one page needs pinning. The daemon never reads them. */
    _Atomic uint64_t completions[RING_DEPTH];

    alignas(4096) _Atomic uint64_t tail; /* words that the client has written, ever */
    alignas(128) _Atomic uint64_t head;  /* words that the daemon has read, ever */

    /* A sleeper sets its flag, fences, and looks again before it blocks. The other side publishes
     * its work, fences, and sends a wake-up over the socket if it can exchange the flag for 0. */
    alignas(128) _Atomic uint32_t daemon_asleep;
    _Atomic uint32_t cores_are_scarce; /* the daemon's advice: sleep through long waits */
    alignas(128) _Atomic ck_ticket client_asleep; /* the first ticket that is worth a wake-up */

    /* To cancel a run, the client stores its ticket in its slot, and then counts the request. */
    alignas(128) _Atomic uint64_t cancellation_count;
    _Atomic ck_ticket cancellations[RING_DEPTH];

    alignas(128) _Atomic uint64_t words[RING_WORDS];
    char messages[RING_DEPTH][CK_MESSAGE_SIZE]; /* written before a failing completion */
} ring;

static inline uint64_t ring_completion(ck_ticket ticket, ck_status status)
{
    return ticket << 8 | (uint64_t)status;
}

static inline ck_ticket ring_completion_ticket(uint64_t word)
{
    return word >> 8;
}

static inline ck_status ring_completion_status(uint64_t word)
{
    return (ck_status)(word & 0xff);
}

/* In place of a ck_priority: the run goes in the background, with each of its steps timed. */
#define RING_PRIORITY_TIMED 16

/* An entry is five words (alone << 32 | count, program, failure_seen, priority, deadline_ns), then
 * for each tensor its buffer, its offset, type << 32 | rank, created_after, its shape and its
 * strides. Entries wrap around the ring's end. */
#define RING_ENTRY_WORDS 5u  /* before its tensors */
#define RING_TENSOR_WORDS 4u /* before its shape */

typedef struct ring_entry {
    uint64_t program;
    ck_ticket failure_seen; /* the latest failed run that the client's user has been told of */
    uint32_t count;
    ck_tensor *tensors; /* over the daemon's handles; inputs, then outputs */
    /* For each tensor, the last ticket before its bytes became its own: failures up to there do not
     * concern it. NULL stands for zeros, or for not wanting them. */
    ck_ticket *created_after;
    int64_t priority;     /* a ck_priority */
    uint64_t deadline_ns; /* on CLOCK_MONOTONIC; 0 for none */
    bool alone;           /* an earlier daemon died with this run: it must share no batch */
} ring_entry;

uint64_t ring_entry_words(const ring_entry *entry);

/* Appends and publishes an entry, or returns false if it does not fit yet. Requires a count and
 * ranks within their limits, and one writer at a time. */
bool ring_push(ring *shared, const ring_entry *entry);

/* Copies the entry at *head, reading each word once, and moves *head past it. `head` is the
 * daemon's private position, which must differ from the tail; out->tensors has room for
 * RING_MAX_TENSORS. Only the framing is checked: after a failure the ring is beyond use. */
ck_status ring_pop(ring *shared, uint64_t *head, ring_entry *out, ck_error *err);

/* The same, without handing the entry's words back to the writer. */
ck_status ring_read(ring *shared, uint64_t *head, ring_entry *out, ck_error *err);

/* Refuses what is not a ck_priority. */
ck_status ring_check_priority(int64_t priority, ck_error *err);

/* Asks that the run should not start. Requires that the ticket still owns its slot. */
void ring_cancel(ring *shared, ck_ticket ticket);
