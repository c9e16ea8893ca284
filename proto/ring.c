#include "proto/ring.h"

#include "proto/error.h"

#include <inttypes.h>

#define ALONE (UINT64_C(1) << 32)

_Static_assert(RING_ENTRY_WORDS + RING_MAX_TENSORS * (RING_TENSOR_WORDS + 2 * CK_MAX_RANK) <=
                   RING_WORDS,
               "the largest entry must fit an empty ring");

static void put(ring *shared, uint64_t *at, uint64_t word)
{
    atomic_store_explicit(&shared->words[(*at)++ % RING_WORDS], word, memory_order_relaxed);
}

static uint64_t take(ring *shared, uint64_t *at)
{
    return atomic_load_explicit(&shared->words[(*at)++ % RING_WORDS], memory_order_relaxed);
}

uint64_t ring_entry_words(const ring_entry *entry)
{
    uint64_t words = RING_ENTRY_WORDS;
    for (uint32_t i = 0; i < entry->count; i++)
        words += RING_TENSOR_WORDS + 2 * entry->tensors[i].rank;
    return words;
}

bool ring_push(ring *shared, const ring_entry *entry)
{
    const uint64_t words = ring_entry_words(entry);
    uint64_t at = atomic_load_explicit(&shared->tail, memory_order_relaxed);
    /* Pairs with the release in ring_pop(): the daemon has done with the words before its head. */
    if (at + words - atomic_load_explicit(&shared->head, memory_order_acquire) > RING_WORDS)
        return false;

    put(shared, &at, (entry->alone ? ALONE : 0) | entry->count);
    put(shared, &at, entry->program);
    put(shared, &at, entry->failure_seen);
    put(shared, &at, (uint64_t)entry->priority);
    put(shared, &at, entry->deadline_ns);
    for (uint32_t i = 0; i < entry->count; i++) {
        const ck_tensor *tensor = &entry->tensors[i];
        put(shared, &at, tensor->buffer);
        put(shared, &at, tensor->offset);
        put(shared, &at, (uint64_t)tensor->type << 32 | tensor->rank);
        put(shared, &at, entry->created_after ? entry->created_after[i] : 0);
        for (uint32_t axis = 0; axis < tensor->rank; axis++)
            put(shared, &at, (uint64_t)tensor->shape[axis]);
        for (uint32_t axis = 0; axis < tensor->rank; axis++)
            put(shared, &at, (uint64_t)tensor->strides[axis]);
    }
    atomic_store_explicit(&shared->tail, at, memory_order_release);
    return true;
}

ck_status ring_read(ring *shared, uint64_t *head, ring_entry *out, ck_error *err)
{
    /* Pairs with the release in ring_push(). */
    const uint64_t written = atomic_load_explicit(&shared->tail, memory_order_acquire) - *head;
    if (written > RING_WORDS)
        return ck_fail(err, CK_ERR_PROTOCOL,
                       "the ring's tail is %" PRIu64 " words past its head; it holds %d", written,
                       RING_WORDS);

    /* Reading past the tail stays inside the ring, so one check at the end is enough. */
    uint64_t at = *head;
    const uint64_t first = take(shared, &at), count = first & ~ALONE;
    if (count > RING_MAX_TENSORS)
        return ck_fail(err, CK_ERR_PROTOCOL,
                       "a ring entry has %" PRIu64 " tensors; the limit is %d", count,
                       RING_MAX_TENSORS);
    out->count = (uint32_t)count;
    out->alone = first & ALONE;
    out->program = take(shared, &at);
    out->failure_seen = take(shared, &at);
    out->priority = (int64_t)take(shared, &at);
    out->deadline_ns = take(shared, &at);

    for (uint32_t i = 0; i < count; i++) {
        ck_tensor *tensor = &out->tensors[i];
        tensor->buffer = take(shared, &at);
        tensor->offset = take(shared, &at);
        const uint64_t type_and_rank = take(shared, &at);
        const uint32_t rank = (uint32_t)type_and_rank;
        if (rank > CK_MAX_RANK)
            return ck_fail(err, CK_ERR_PROTOCOL,
                           "tensor %u of a ring entry has rank %u; the limit is %d", i, rank,
                           CK_MAX_RANK);
        tensor->type = (ck_type)(type_and_rank >> 32);
        tensor->rank = rank;
        const ck_ticket created_after = take(shared, &at);
        if (out->created_after)
            out->created_after[i] = created_after;
        for (uint32_t axis = 0; axis < CK_MAX_RANK; axis++)
            tensor->shape[axis] = axis < rank ? (int64_t)take(shared, &at) : 0;
        for (uint32_t axis = 0; axis < CK_MAX_RANK; axis++)
            tensor->strides[axis] = axis < rank ? (int64_t)take(shared, &at) : 0;
    }
    if (at - *head > written)
        return ck_fail(err, CK_ERR_PROTOCOL,
                       "a ring entry of %" PRIu64 " words runs past the tail, %" PRIu64 " words on",
                       at - *head, written);

    *head = at;
    return CK_OK;
}

ck_status ring_pop(ring *shared, uint64_t *head, ring_entry *out, ck_error *err)
{
    CK_TRY(ring_read(shared, head, out, err));
    atomic_store_explicit(&shared->head, *head, memory_order_release);
    return CK_OK;
}

ck_status ring_check_priority(int64_t priority, ck_error *err)
{
    if (priority < CK_PRIORITY_BACKGROUND || priority > CK_PRIORITY_INTERACTIVE)
        return ck_fail(err, CK_ERR_INVALID,
                       "priority is %" PRId64
                       "; it must be from %d (background) to %d (interactive)",
                       priority, CK_PRIORITY_BACKGROUND, CK_PRIORITY_INTERACTIVE);
    return CK_OK;
}

void ring_cancel(ring *shared, ck_ticket ticket)
{
    shared->cancellations[ticket % RING_DEPTH] = ticket;
    shared->cancellation_count++;
}
