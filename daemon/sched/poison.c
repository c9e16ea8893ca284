#include "daemon/sched/poison.h"

#include <sys/param.h>

/* When room runs out, it errs on the side of failing a run. */
static void add_span(poison *self, span bytes, ck_ticket ticket)
{
    if (self->count < POISON_MAX_SPANS) {
        self->spans[self->count++] = (struct poisoned){bytes, ticket};
        return;
    }
    for (uint32_t i = self->count; i-- > 0;) {
        struct poisoned *old = &self->spans[i];
        if (old->span.buffer_id == bytes.buffer_id) {
            old->span.begin = MIN(old->span.begin, bytes.begin);
            old->span.end = MAX(old->span.end, bytes.end);
            old->ticket = ticket;
            return;
        }
    }
    self->everything = ticket;
}

void poison_add(poison *self, const run *failed)
{
    for (uint32_t i = failed->first_output; i < failed->count; i++)
        if (failed->tensors[i].span.begin < failed->tensors[i].span.end)
            add_span(self, failed->tensors[i].span, failed->ticket);
}

ck_ticket poison_find(const poison *self, const run *later)
{
    for (uint32_t i = 0; i < self->count; i++)
        if (self->spans[i].ticket > later->failure_seen && run_touches(later, self->spans[i].span))
            return self->spans[i].ticket;
    return self->everything > later->failure_seen ? self->everything : 0;
}

void poison_clear(poison *self, ck_ticket seen)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < self->count; i++)
        if (self->spans[i].ticket > seen)
            self->spans[kept++] = self->spans[i];
    self->count = kept;
}
