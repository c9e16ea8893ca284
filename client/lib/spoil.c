#include "client/lib/spoil.h"

#include "client/lib/program.h"
#include "proto/ir/tensor.h"

#include <sys/param.h>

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
        if (!self->is_lost && self->cause <= seen)
            *self = (spoil){failed, .range = range};
        *self = (spoil){MIN(self->first_writer, failed),
                        MAX(self->cause, cause),
                        self->is_lost || is_lost,
                        {MIN(self->range.begin, range.begin), MAX(self->range.end, range.end)}};
    }
}

ck_ticket spoil_find(const ck_client *client, ck_ticket ticket, const journal_run *run)
{
    ck_ticket cause = 0;
    for (uint32_t i = 0; i < run->entry.count; i++) {
        const spoil *self = &run->buffers[i]->spoil;
        if (concerns(client, self, ticket) &&
            spoil_ranges_meet(self->range, spoil_range_of(&run->views[i])))
            cause = MAX(cause, self->cause);
    }
    return cause;
}

ck_status spoil_check(ck_client *client, buffer *target, const ck_tensor *view, ck_error *err)
{
    spoil *self = &target->spoil;
    if (!self->is_lost && self->first_writer > client->tickets.inherited)
        return CK_OK; /* the daemon knows */
    if (ticket_is_reported(client, self->cause)) {
        if (self->is_lost) /* its earlier dependants failed with it */
            *self = (spoil){0};
        return CK_OK;
    }
    if (!spoil_ranges_meet(self->range, spoil_range_of(view)))
        return CK_OK;
    return ticket_report_unseen_failure(client, self->cause, err);
}
