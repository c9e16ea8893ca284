#include "client/lib/client.h"
#include "client/lib/object.h"
#include "client/lib/policy.h"
#include "client/lib/poller.h"
#include "client/lib/spoil.h"
#include "proto/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#define KEPT_FAILURES 256
#define SHORT_WAIT_NS 25000u
#define SPIN_NS 300000u
#define LONG_SPIN_NS 3000000u   /* covers a batch of a whole network, and the one before it */
#define TEST_PERIOD_NS 1000000u /* between a busy tester's looks at the socket */

typedef struct ticket_failure {
    ck_ticket ticket;
    ticket_notice notice;
    ck_error error;
} ticket_failure;

ck_ticket ticket_on_ring(const ck_client *client, ck_ticket ticket)
{
    const ticket_book *book = &client->tickets;
    if (ticket > book->inherited)
        return ticket - book->inherited + book->resubmitted;
    return book->inherited - ticket < RING_DEPTH ? book->old_numbers[book->inherited - ticket] : 0;
}

static uint64_t completion_of(ring *shared, ck_ticket number)
{
    /* Pairs with the fence between a run's outputs, or its message, and its completion. */
    return atomic_load_explicit(&shared->completions[number % RING_DEPTH], memory_order_acquire);
}

static bool has_completed(ring *shared, ck_ticket number)
{
    return ring_completion_ticket(completion_of(shared, number)) >= number;
}

/* Whether the ticket's slot is still its own. */
static bool has_slot(const ticket_book *book, ck_ticket ticket)
{
    return book->submitted - ticket < RING_DEPTH;
}

ticket_progress ticket_progress_of(const ck_client *client, ck_ticket ticket)
{
    if (client->tickets.slots[ticket % RING_DEPTH].is_settled)
        return TICKET_SETTLED;
    return has_completed(client->channel.ring, ticket_on_ring(client, ticket)) ? TICKET_COMPLETED
                                                                               : TICKET_PENDING;
}

/* Of one run that still has its slot. CK_OK while it is pending. */
static ck_status own_outcome(const ck_client *client, ck_ticket ticket, ck_error *err)
{
    const ticket_slot *slot = &client->tickets.slots[ticket % RING_DEPTH];
    if (slot->is_settled && slot->status == CK_OK)
        return CK_OK;
    if (slot->is_settled)
        return ck_fail(err, slot->status, "%s",
                       slot->message ? slot->message : "there was no memory to keep the cause");
    ring *shared = client->channel.ring;
    const ck_ticket number = ticket_on_ring(client, ticket);
    const uint64_t word = completion_of(shared, number);
    const ck_status status = ring_completion_status(word);
    if (status == CK_OK || ring_completion_ticket(word) < number)
        return CK_OK;
    if (status == CK_ERR_DEPENDENCY && number != ticket) /* the daemon names it by its own number */
        return ck_fail(err, status, "an earlier run that this run's tensors depend on failed");
    return ck_fail(err, status, "%.*s", CK_MESSAGE_SIZE - 1, shared->messages[number % RING_DEPTH]);
}

void ticket_note_outcome(ck_client *client, ck_ticket ticket)
{
    ticket_book *book = &client->tickets;
    const ck_status status =
        book->slots[ticket % RING_DEPTH].is_settled ? CK_OK : own_outcome(client, ticket, NULL);
    if (status == CK_OK)
        return;
    if (status != CK_ERR_DEPENDENCY || !book->last_cause || book->last_cause > ticket)
        book->last_cause = ticket;
    spoil_outputs(client, ticket, book->last_cause, false);
}

bool ticket_finished(const ck_client *client, ck_ticket ticket)
{
    /* A run that is refused can complete before an earlier one. */
    const ticket_book *book = &client->tickets;
    for (; ticket > book->finished; ticket = book->slots[ticket % RING_DEPTH].joined)
        if (ticket_progress_of(client, ticket) == TICKET_PENDING)
            return false;
    return true;
}

bool ticket_all_finished(ck_client *client, ck_ticket last)
{
    ticket_book *book = &client->tickets;
    for (; book->finished < last && ticket_finished(client, book->finished + 1); book->finished++)
        ticket_note_outcome(client, book->finished + 1);
    return book->finished >= last;
}

static void settle(ticket_slot *slot, const ck_error *outcome)
{
    slot->is_settled = true;
    slot->status = outcome->status;
    slot->message = outcome->status == CK_OK ? NULL : strdup(outcome->message);
}

void ticket_lose(ck_client *client, ck_ticket ticket, ck_ticket cause, const ck_error *failure)
{
    ticket_slot *slot = &client->tickets.slots[ticket % RING_DEPTH];
    settle(slot, failure);
    slot->notice.lost_with = cause;
}

static ck_ticket first_with_slot(const ticket_book *book)
{
    return book->submitted - MIN(book->submitted - book->abandoned, RING_DEPTH) + 1;
}

void ticket_renumber(ck_client *client)
{
    ticket_book *book = &client->tickets;
    uint16_t numbers[RING_DEPTH] = {0}, pending = 0;
    for (ck_ticket ticket = first_with_slot(book); ticket <= book->submitted; ticket++) {
        const ticket_progress progress = ticket_progress_of(client, ticket);
        if (progress == TICKET_COMPLETED) {
            ck_error outcome = {CK_OK};
            own_outcome(client, ticket, &outcome);
            settle(&book->slots[ticket % RING_DEPTH], &outcome);
        }
        numbers[book->submitted - ticket] = pending += progress == TICKET_PENDING;
    }
    memcpy(book->old_numbers, numbers, sizeof numbers);
    book->inherited = book->submitted;
    book->resubmitted = pending;
}

static void forget_failure(ticket_book *book, ck_ticket ticket)
{
    if (!book->first_forgotten)
        book->first_forgotten = ticket;
    book->last_forgotten = ticket;
}

static void keep_failure(ticket_book *book, ck_ticket ticket, const ck_error *error)
{
    if (!book->failures && !(book->failures = calloc(KEPT_FAILURES, sizeof *book->failures))) {
        forget_failure(book, ticket);
        return;
    }
    ticket_failure *kept = &book->failures[book->failure_count++ % KEPT_FAILURES];
    if (kept->ticket)
        forget_failure(book, kept->ticket);
    *kept = (ticket_failure){ticket, book->slots[ticket % RING_DEPTH].notice, *error};
}

static ticket_failure *end_of_kept(const ticket_book *book)
{
    return book->failures ? book->failures + MIN(book->failure_count, KEPT_FAILURES) : NULL;
}

static const ticket_failure *find_kept(const ticket_book *book, ck_ticket ticket)
{
    for (const ticket_failure *each = book->failures; each != end_of_kept(book); each++)
        if (each->ticket == ticket)
            return each;
    return NULL;
}

static ck_status kept_outcome(const ticket_book *book, ck_ticket ticket, ck_error *err)
{
    const ticket_failure *kept = find_kept(book, ticket);
    if (kept)
        return ck_fail(err, kept->error.status, "%s", kept->error.message);
    if (ticket >= book->first_forgotten && ticket <= book->last_forgotten)
        return ck_fail(err, CK_ERR_HANDLE,
                       "run %" PRIu64 " may have failed: more than %d runs have failed since, and "
                       "its outcome is no longer kept",
                       ticket, KEPT_FAILURES);
    return CK_OK;
}

/* Of any finished run of this process. Of several that are joined, the first failure counts. */
static ck_status outcome(const ck_client *client, ck_ticket ticket, ck_error *err)
{
    const ticket_book *book = &client->tickets;
    ck_status status = CK_OK, earlier;
    for (; ticket && has_slot(book, ticket); ticket = book->slots[ticket % RING_DEPTH].joined) {
        earlier = own_outcome(client, ticket, err);
        status = earlier != CK_OK ? earlier : status;
    }
    earlier = ticket ? kept_outcome(book, ticket, err) : CK_OK;
    return earlier != CK_OK ? earlier : status;
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Waking a sleeper costs the daemon as much as a launch, and delays the whole of its next batch. So
 * a wait that is likely to end within a spin gets one, if cores can be spared. */
static uint64_t spin_ns(const ck_client *client)
{
    const uint64_t last_ns = client->tickets.last_wait_ns;
    if (atomic_load_explicit(&client->channel.ring->cores_are_scarce, memory_order_relaxed))
        return last_ns < SPIN_NS ? SPIN_NS : 0;
    return last_ns < LONG_SPIN_NS ? LONG_SPIN_NS : SPIN_NS;
}

/* Clients may outnumber cores, so only one whose runs have been quick keeps its core. */
static void spin(ck_client *client, ck_ticket ticket, uint64_t start, uint64_t deadline)
{
    channel_mapping *mapping = client->channel.mapping;
    ring *shared = mapping->ring;
    const ck_ticket number = ticket_on_ring(client, ticket);
    const uint64_t yield_at =
        start + (client->tickets.last_wait_ns < SHORT_WAIT_NS ? SHORT_WAIT_NS : 0);
    const uint64_t end = MIN(start + spin_ns(client), deadline);
    yielder yields = client->tickets.yields;
    mapping->references++;
    pthread_mutex_unlock(&client->lock);
    uint64_t now = start;
    for (; now < MIN(yield_at, end) && !has_completed(shared, number); now = clock_ns())
        relax();
    while (now < end && !has_completed(shared, number) && yield_pays(&yields, now))
        now = yield_core(&yields, now);
    pthread_mutex_lock(&client->lock);
    client->tickets.yields = yields;
    channel_release_mapping(mapping);
}

/* Why a run that was waited for has not finished. */
static ck_status unfinished(const ck_client *client, ck_ticket ticket, ck_error *err)
{
    CK_TRY(recovery_health(client, err));
    return ck_fail(err, CK_ERR_TIMEOUT, "run %" PRIu64 " has not finished%s", ticket,
                   client->channel.state == CHANNEL_OPEN ? "" : ": the daemon is restarting");
}

static ck_status await(ck_client *client, ck_ticket ticket, uint64_t deadline, ck_error *err)
{
    if (ticket_finished(client, ticket))
        return CK_OK;
    const uint64_t start = clock_ns();
    if (client->channel.state == CHANNEL_OPEN)
        spin(client, ticket, start, deadline);
    /* Short waits may never come to sleep, and only the socket shows that the daemon has died. */
    for (bool has_looked = false; !ticket_finished(client, ticket); has_looked = true) {
        if (client->channel.state == CHANNEL_BROKEN || (has_looked && clock_ns() >= deadline))
            return unfinished(client, ticket, err);
        channel_ask_for_wake_up(client, ticket_on_ring(client, ticket));
        if (!ticket_finished(client, ticket))
            channel_sleep(client, deadline);
    }
    client->tickets.last_wait_ns = clock_ns() - start;
    return CK_OK;
}

static ck_status test(ck_client *client, ck_ticket ticket, ck_error *err)
{
    ticket_book *book = &client->tickets;
    if (client->poller) {
        poller_watch(client, ticket);
    } else if (!ticket_finished(client, ticket) && clock_ns() - book->tested_at > TEST_PERIOD_NS) {
        book->tested_at = clock_ns();
        channel_receive(client); /* only the socket shows that the daemon has died */
    }
    return ticket_finished(client, ticket) ? CK_OK : unfinished(client, ticket, err);
}

static ck_status await_all(ck_client *client, ck_ticket last, uint64_t deadline, ck_error *err)
{
    while (!ticket_all_finished(client, last))
        CK_TRY(await(client, client->tickets.finished + 1, deadline, err));
    return CK_OK;
}

ck_status ticket_await_all(ck_client *client, ck_ticket last, ck_error *err)
{
    return await_all(client, last, CHANNEL_NEVER, err);
}

static ck_status await_room(ck_client *client, ck_ticket last, ck_error *err)
{
    const int timeout_ms = policy_of(client)->full_timeout_ms;
    const ck_status status = await_all(client, last, channel_deadline(timeout_ms), err);
    if (status == CK_ERR_TIMEOUT)
        error_prefix(err, "the client's ring is still full after %d ms", timeout_ms);
    return status;
}

/* The last run that must finish before the next, of this many words, has a slot and room. */
static ck_ticket last_in_the_way(const ck_client *client, uint64_t words)
{
    const ticket_book *book = &client->tickets;
    ck_ticket last = book->finished + (book->submitted - book->finished == RING_DEPTH);
    while (last < book->submitted && !journal_has_room(&client->journal, last + 1, words))
        last++;
    return last;
}

ck_status ticket_issue(ck_client *client, ring_entry *entry, struct program *code,
                       struct buffer *const *buffers, ck_ticket *out, ck_error *err)
{
    ticket_book *book = &client->tickets;
    ring *shared = client->channel.ring;
    const uint64_t words = ring_entry_words(entry);
    const ck_ticket ticket = book->submitted + 1, obstacle = last_in_the_way(client, words);
    *out = 0;
    if (!ticket_all_finished(client, obstacle))
        return await_room(client, obstacle, err);

    /* Copied first: the daemon may write to the slot as soon as the entry is there. */
    ck_error failure;
    const ck_ticket evicted = ticket - book->abandoned > RING_DEPTH ? ticket - RING_DEPTH : 0;
    const bool failed = evicted && outcome(client, evicted, &failure) != CK_OK;
    const journal_note note = {code, atomic_load_explicit(&shared->tail, memory_order_relaxed),
                               .failure_seen = book->failure_seen};
    entry->failure_seen = ticket_on_ring(client, book->failure_seen);
    policy_apply(client, entry);
    if (!ring_push(shared, entry)) {
        if (book->finished < book->submitted)
            return await_room(client, book->finished + 1, err);
        if (client->channel.state != CHANNEL_OPEN) /* it is full of runs that were lost unread */
            return recovery_reach_daemon(client, err);
        return ck_fail(err, CK_ERR_PROTOCOL, "the ring is full, though every run has finished");
    }
    channel_wake_daemon(client);
    if (failed)
        keep_failure(book, evicted, &failure);
    journal_add(&client->journal, ticket, note, buffers, words);
    ticket_slot *slot = &book->slots[ticket % RING_DEPTH];
    if (slot->message)
        free(slot->message);
    *slot = (ticket_slot){.notice = {pthread_self()}};
    *out = book->submitted = ticket;
    return CK_OK;
}

void ticket_join(ck_client *client, ck_ticket earlier, ck_ticket latest)
{
    client->tickets.slots[latest % RING_DEPTH].joined = earlier;
}

/* NULL for an old run that succeeded, or whose failure has been forgotten. */
static const ticket_notice *notice_of(const ticket_book *book, ck_ticket ticket)
{
    if (has_slot(book, ticket))
        return &book->slots[ticket % RING_DEPTH].notice;
    const ticket_failure *kept = find_kept(book, ticket);
    return kept ? &kept->notice : NULL;
}

static ck_ticket lost_with(const ticket_book *book, ck_ticket ticket)
{
    const ticket_notice *notice = notice_of(book, ticket);
    return notice ? notice->lost_with : 0;
}

bool ticket_is_reported(const ck_client *client, ck_ticket ticket)
{
    const ticket_book *book = &client->tickets;
    const ticket_notice *notice = notice_of(book, ticket);
    if (!notice)
        return ticket <= MAX(book->failure_seen, book->loss_seen);
    return notice->lost_with ? notice->is_reported : ticket <= book->failure_seen;
}

static void pass_on(const ticket_notice *told, ck_ticket earlier, ticket_notice *its)
{
    its->is_reported |= its->lost_with && (earlier == told->lost_with ||
                                           pthread_equal(its->submitter, told->submitter));
}

static void note_reported(ticket_book *book, ck_ticket ticket)
{
    const ck_ticket cause = lost_with(book, ticket);
    if (cause)
        book->loss_seen = MAX(book->loss_seen, ticket);
    /* That is the ticket itself, or a daemon's failure that it depends on. */
    if (!cause || !lost_with(book, cause))
        book->failure_seen = MAX(book->failure_seen, cause ? cause : ticket);
    const ticket_notice *told = notice_of(book, ticket);
    if (!told)
        return;
    for (ck_ticket earlier = first_with_slot(book); earlier <= ticket; earlier++)
        pass_on(told, earlier, &book->slots[earlier % RING_DEPTH].notice);
    for (ticket_failure *each = book->failures; each != end_of_kept(book); each++)
        if (each->ticket <= ticket)
            pass_on(told, each->ticket, &each->notice);
}

ck_status ticket_report_unseen_failure(ck_client *client, ck_ticket ticket, ck_error *err)
{
    ck_error failure;
    if (!ticket || ticket_is_reported(client, ticket) || outcome(client, ticket, &failure) == CK_OK)
        return CK_OK;
    note_reported(&client->tickets, ticket);
    return ck_fail(err, CK_ERR_DEPENDENCY,
                   "run %" PRIu64 ", on which the buffer depends, failed: %s", ticket,
                   failure.message);
}

void ticket_abandon_all(ck_client *client)
{
    ticket_book *book = &client->tickets;
    const ck_ticket last = book->submitted;
    free(book->failures);
    for (ticket_slot *slot = book->slots; slot < book->slots + RING_DEPTH; slot++)
        free(slot->message);
    *book =
        (ticket_book){.abandoned = last, .inherited = last, .submitted = last, .finished = last};
}

ck_status ticket_check(const ck_client *client, ck_ticket ticket, ck_error *err)
{
    const ticket_book *book = &client->tickets;
    if (ticket == 0 || ticket > book->submitted)
        return ck_fail(err, CK_ERR_HANDLE,
                       "ticket %" PRIu64 " is unknown: this client has submitted %" PRIu64 " runs",
                       ticket, book->submitted);
    if (ticket <= book->abandoned)
        return ck_fail(err, CK_ERR_LOST,
                       "ticket %" PRIu64 " belongs to the process that forked this one", ticket);
    return CK_OK;
}

static ck_status wait_locked(ck_client *client, ck_ticket ticket, int timeout_ms, ck_error *err)
{
    ticket_book *book = &client->tickets;
    if (ticket == TICKET_OF_NOTHING)
        return CK_OK;
    CK_TRY(ticket_check(client, ticket, err));
    CK_TRY(timeout_ms ? await(client, ticket, channel_deadline(timeout_ms), err)
                      : test(client, ticket, err));

    poller_unwatch(client, ticket);
    object_collect(client);
    const ck_status status = outcome(client, ticket, err);
    if (status != CK_OK)
        note_reported(book, ticket);
    return status;
}

ck_status ck_wait(ck_client *client, ck_ticket ticket, int timeout_ms, ck_error *err)
{
    CK_TRY(client_lock(client, err));
    return client_unlock(client, wait_locked(client, ticket, timeout_ms, err));
}
