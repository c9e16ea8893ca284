#include "client/lib/lost.h"

#include "client/lib/program.h"

#include <inttypes.h>

/* The book's `finished` does not move in any of these loops. */
#define EACH_OPEN_TICKET(ticket, client)                                                           \
    for (ck_ticket ticket = (client)->tickets.finished + 1;                                        \
         (ticket) <= (client)->tickets.submitted; (ticket)++)

static bool is_pending(const ck_client *client, ck_ticket ticket)
{
    return ticket_progress_of(client, ticket) == TICKET_PENDING;
}

/* A daemon moves its head past an entry before it does anything with it. */
static bool may_have_started(const ck_client *client, ck_ticket ticket)
{
    return client->journal.notes[ticket % RING_DEPTH].position < client->channel.ring->head;
}

static void fail(ck_client *client, ck_ticket ticket, ck_ticket cause, const ck_error *failure)
{
    spoil_outputs(client, ticket, cause, true);
    ticket_lose(client, ticket, cause, failure);
}

static ck_status check_buffers(const journal_run *run, ck_error *err)
{
    for (uint32_t i = 0; i < run->entry.count; i++)
        if (run->buffers[i]->kind == WIRE__CREATE_BUFFER__KIND__DEVICE)
            return buffer_refuse_lost(run->buffers[i], program_tensor_name(run->program, i), err);
    return CK_OK;
}

/* Which of the run's first `count` tensors `writer` writes, or -1. */
static int overwritten(const journal_run *run, uint32_t count, const journal_run *writer)
{
    for (uint32_t out = 0; out < writer->entry.count; out++) {
        if (!program_writes(writer->program, out))
            continue;
        for (uint32_t own = 0; own < count && own < run->entry.count; own++)
            if (run->buffers[own] == writer->buffers[out] &&
                spoil_ranges_meet(spoil_range_of(&run->views[own]),
                                  spoil_range_of(&writer->views[out])))
                return (int)own;
    }
    return -1;
}

/* An earlier run that has finished wrote the inputs before this one could start. A later one that
 * has finished must keep its results too. */
static ck_status check_writers(const ck_client *client, ck_ticket ticket, const journal_run *run,
                               ck_error *err)
{
    journal_run writer;
    EACH_OPEN_TICKET (other, client) {
        const ticket_progress progress = ticket_progress_of(client, other);
        if (progress == TICKET_SETTLED || (progress == TICKET_COMPLETED && other < ticket) ||
            !may_have_started(client, other))
            continue;
        journal_recall(client, other, &writer);
        const int tensor = overwritten(
            run, progress == TICKET_COMPLETED ? run->entry.count : run->program->ir->input_count,
            &writer);
        if (tensor >= 0)
            return ck_fail(err, CK_ERR_RESTARTED,
                           "the daemon died with run %" PRIu64 ", which cannot be repeated: its "
                           "tensor %s may be partly written, by run %" PRIu64,
                           ticket, program_tensor_name(run->program, (uint32_t)tensor), other);
    }
    return CK_OK;
}

static ck_status check_repeatable(const ck_client *client, ck_ticket ticket, const journal_run *run,
                                  ck_error *err)
{
    const ck_ticket number = ticket_on_ring(client, ticket);
    const bool is_cancelled = client->channel.ring->cancellations[number % RING_DEPTH] == number;
    /* One that the last daemon never read may have been started by the one before. */
    if (is_cancelled && !run->entry.alone && !may_have_started(client, ticket))
        return ck_fail(err, CK_ERR_CANCELLED, "the run was cancelled before it started");
    if (is_cancelled)
        return ck_fail(err, CK_ERR_RESTARTED,
                       "the daemon died with run %" PRIu64
                       ", which was cancelled and so not repeated",
                       ticket);
    if (!may_have_started(client, ticket))
        return CK_OK;
    if (run->entry.alone)
        return ck_fail(err, CK_ERR_RESTARTED,
                       "the daemon died twice with run %" PRIu64 ", which may be the cause",
                       ticket);
    return check_writers(client, ticket, run, err);
}

static void review(ck_client *client, ck_ticket ticket)
{
    journal_run run;
    journal_recall(client, ticket, &run);
    ck_error failure;
    const ck_ticket cause = spoil_find(client, ticket, &run);
    if (check_buffers(&run, &failure) != CK_OK ||
        (!cause && check_repeatable(client, ticket, &run, &failure) != CK_OK)) {
        fail(client, ticket, ticket, &failure);
    } else if (cause) {
        error_set(&failure, CK_ERR_DEPENDENCY,
                  "an earlier run (number %" PRIu64 ") that this run's tensors depend on failed "
                  "or was lost with the daemon",
                  cause);
        fail(client, ticket, cause, &failure);
    }
}

void lost_review(ck_client *client)
{
    EACH_OPEN_TICKET (ticket, client) {
        if (is_pending(client, ticket))
            review(client, ticket);
        else
            ticket_note_outcome(client, ticket);
    }
}

static supply_item need_of(const ck_client *client, ck_ticket ticket)
{
    if (!is_pending(client, ticket))
        return (supply_item){0};
    buffer *buffers[RING_MAX_TENSORS];
    const uint32_t count = journal_buffers(&client->journal, ticket, buffers);
    return supply_find(client, client->journal.notes[ticket % RING_DEPTH].program, buffers, count);
}

supply_item lost_next_need(const ck_client *client)
{
    EACH_OPEN_TICKET (ticket, client) {
        const supply_item item = need_of(client, ticket);
        if (item.object)
            return item;
    }
    return (supply_item){0};
}

void lost_fail_users(ck_client *client, supply_item refused, const ck_error *cause)
{
    ck_error failure = *cause;
    error_prefix(&failure, "after the daemon restarted");
    EACH_OPEN_TICKET (ticket, client)
        if (need_of(client, ticket).object == refused.object)
            fail(client, ticket, ticket, &failure);
    lost_review(client);
}

void lost_fail_all(ck_client *client, const ck_error *cause)
{
    EACH_OPEN_TICKET (ticket, client)
        if (is_pending(client, ticket))
            fail(client, ticket, ticket, cause);
    ticket_all_finished(client, client->tickets.submitted);
    ring *shared = client->channel.ring;
    if (shared) /* no daemon will read them */
        shared->head = shared->tail;
}

static void resubmit(ck_client *client, ck_ticket ticket, ring *fresh)
{
    journal_run run;
    journal_recall(client, ticket, &run);
    ck_ticket created_after[RING_MAX_TENSORS];
    for (uint32_t i = 0; i < run.entry.count; i++) {
        run.views[i].buffer = buffer_handle(run.buffers[i]);
        created_after[i] = ticket_on_ring(client, run.buffers[i]->created_after);
    }
    run.entry.program = run.program->object.handle;
    run.entry.created_after = created_after;
    run.entry.failure_seen = 0; /* nothing has failed on this ring */
    run.entry.alone |= may_have_started(client, ticket);
    client->journal.notes[ticket % RING_DEPTH].position = fresh->tail;
    ring_push(fresh, &run.entry); /* they all fitted the last ring */
}

void lost_resubmit(ck_client *client, ring *fresh)
{
    lost_review(client); /* for those submitted or cancelled during the replay */
    ticket_renumber(client);
    EACH_OPEN_TICKET (ticket, client)
        if (!client->tickets.slots[ticket % RING_DEPTH].is_settled)
            resubmit(client, ticket, fresh);
}
