#include "client/lib/spoil.h"

#include "client/lib/program.h"
#include "proto/ir/tensor.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

spoil_range spoil_range_of(const ck_tensor *view)
{
    uint64_t extent = 0;
    (void)tensor_check(view, "", UINT64_MAX, &extent, NULL);
    return (spoil_range){view->offset, view->offset + extent};
}

bool spoil_ranges_meet(spoil_range a, spoil_range b)
{
    return MAX(a.begin, b.begin) < MIN(a.end, b.end);
}

static bool concerns(const ck_client *client, const spoil *self, ck_ticket ticket)
{
    return self->first_writer && self->first_writer < ticket &&
           (self->is_lost || self->cause > client->journal.notes[ticket % RING_DEPTH].failure_seen);
}

void spoil_destroy(spoil *self)
{
    spoil *each, *next;
    LL_FOREACH_SAFE (self->next, each, next)
        free(each);
}

/* Without the memory for another, the loss merges with the daemon's failures. */
static spoil *place_for_loss(spoil *first, ck_ticket cause)
{
    spoil *found;
    LL_SEARCH_SCALAR(first->next, found, cause, cause);
    if (!found && (found = calloc(1, sizeof *found)))
        LL_PREPEND(first->next, found);
    return found ? found : first;
}

void spoil_outputs(ck_client *client, ck_ticket failed, ck_ticket cause, bool is_lost)
{
    journal_run run;
    journal_recall(client, failed, &run);
    const ck_ticket seen = client->journal.notes[failed % RING_DEPTH].failure_seen;
    for (uint32_t i = 0; i < run.entry.count; i++) {
        spoil *self = &run.buffers[i]->spoil;
        const spoil_range range = spoil_range_of(&run.views[i]);
        if (!run.buffers[i]->block || !program_writes(run.program, i) || range.begin == range.end)
            continue;
        if (is_lost)
            self = place_for_loss(self, cause);
        if (!self->is_lost && self->cause <= seen)
            *self = (spoil){failed, .range = range, .next = self->next};
        *self = (spoil){MIN(self->first_writer, failed),
                        MAX(self->cause, cause),
                        self->is_lost || is_lost,
                        {MIN(self->range.begin, range.begin), MAX(self->range.end, range.end)},
                        self->next};
    }
}

ck_ticket spoil_find(const ck_client *client, ck_ticket ticket, const journal_run *run)
{
    ck_ticket cause = 0;
    for (uint32_t i = 0; i < run->entry.count; i++)
        for (const spoil *each = &run->buffers[i]->spoil; each; each = each->next)
            if (concerns(client, each, ticket) &&
                spoil_ranges_meet(each->range, spoil_range_of(&run->views[i])))
                cause = MAX(cause, each->cause);
    return cause;
}

/* Their earlier dependants failed with them. */
static void forget_reported_losses(const ck_client *client, spoil *first)
{
    for (spoil **link = &first->next, *each; (each = *link);) {
        if (ticket_is_reported(client, each->cause)) {
            *link = each->next;
            free(each);
        } else {
            link = &each->next;
        }
    }
    if (first->is_lost && ticket_is_reported(client, first->cause))
        *first = (spoil){.next = first->next};
}

ck_status spoil_check(ck_client *client, buffer *target, spoil_range range, bool is_for_run,
                      ck_error *err)
{
    const ticket_book *book = &client->tickets;
    ck_status status = CK_OK;
    const spoil *each = &target->spoil;
    do {
        const bool is_dealt_with =
            !each->is_lost && (each->cause <= book->failure_seen ||
                               (is_for_run && each->first_writer > book->inherited));
        if (!is_dealt_with && spoil_ranges_meet(each->range, range) &&
            ticket_report_unseen_failure(client, each->cause, err) != CK_OK)
            status = CK_ERR_DEPENDENCY;
    } while ((each = each->next));
    forget_reported_losses(client, &target->spoil);
    return status;
}
