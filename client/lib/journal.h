/* What it takes to submit a client's unfinished runs again.
 *
 * Their entries stay in the ring, which is not overwritten past the oldest of them. So a submission
 * only notes where its entry lies, and which objects its handles stand for. Those objects live
 * until the run, and every run before it, has finished. */
#pragma once

#include "proto/ring.h"

struct buffer;
struct program;

typedef struct journal_note {
    struct program *program;
    uint64_t position;      /* of the entry, in the present ring */
    uint64_t words_before;  /* in all the client's rings */
    ck_ticket failure_seen; /* when it was submitted */
} journal_note;

#define JOURNAL_BUFFERS (RING_WORDS / RING_TENSOR_WORDS)

typedef struct journal {
    uint64_t words;
    journal_note notes[RING_DEPTH];          /* by the ticket's slot */
    struct buffer *buffers[JOURNAL_BUFFERS]; /* a run's start at words_before / RING_TENSOR_WORDS */
} journal;

/* Whether an entry of this many words would leave those from the run `oldest` on intact. */
static inline bool journal_has_room(const journal *self, ck_ticket oldest, uint64_t words)
{
    return self->words + words - self->notes[oldest % RING_DEPTH].words_before <= RING_WORDS;
}

/* Fills in note.words_before. */
void journal_add(journal *self, ck_ticket ticket, journal_note note, struct buffer *const *buffers,
                 uint64_t words);

/* Gives their number. */
uint32_t journal_buffers(const journal *self, ck_ticket ticket,
                         struct buffer *out[RING_MAX_TENSORS]);

typedef struct journal_run {
    struct program *program;
    ring_entry entry; /* without tensors, if the program has scribbled on its ring */
    ck_tensor views[RING_MAX_TENSORS];
    struct buffer *buffers[RING_MAX_TENSORS];
} journal_run;

/* Of a run that is on the present ring, and after book.finished. */
void journal_recall(const ck_client *client, ck_ticket ticket, journal_run *out);
