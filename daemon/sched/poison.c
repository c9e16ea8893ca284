#include "daemon/sched/poison.h"

#include <sys/param.h>

/* When room runs out, it errs on the side of failing a run. */
static void add_span(poison *self, span bytes, ck_ticket writer, ck_ticket cause)
{
    if (self->count < POISON_MAX_SPANS) {
        self->spans[self->count++] = (struct poisoned){bytes, writer, writer, cause};
        return;
    }
    for (uint32_t i = self->count; i-- > 0;) {
        struct poisoned *old = &self->spans[i];
        if (old->span.buffer_id == bytes.buffer_id) {
            old->span.begin = MIN(old->span.begin, bytes.begin);
            old->span.end = MAX(old->span.end, bytes.end);
            old->first_writer = MIN(old->first_writer, writer);
            old->writer = MAX(old->writer, writer);
            old->cause = MAX(old->cause, cause);
            return;
        }
    }
    self->everything = MAX(self->everything, cause);
}

void poison_add(poison *self, const run *failed, ck_ticket cause)
{
    for (uint32_t i = 0; i < failed->count; i++)
        if (failed->tensors[i].written &&
            failed->tensors[i].span.begin < failed->tensors[i].span.end)
            add_span(self, failed->tensors[i].span, failed->ticket, cause);
}

ck_ticket poison_find(const poison *self, const run *later)
{
    ck_ticket cause = self->everything;
    for (const struct poisoned *each = self->spans; each < self->spans + self->count; each++)
        for (const run_tensor *own = later->tensors; own < later->tensors + later->count; own++)
            if (each->first_writer < later->ticket && each->writer > own->created_after &&
                span_overlaps(own->span, each->span))
                cause = MAX(cause, each->cause);
    return cause > later->failure_seen ? cause : 0;
}

void poison_clear(poison *self, ck_ticket seen)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < self->count; i++)
        if (self->spans[i].cause > seen)
            self->spans[kept++] = self->spans[i];
    self->count = kept;
}
