#include "daemon/sched/fetch.h"

#include <stdlib.h>

static void work(void *object)
{
    fetch *self = object;
    self->outcome.status =
        residency_fetch((constant_list){self->constants, self->count}, &self->outcome);
    self->is_done = true;
}

fetch *fetch_start(const run *waiting)
{
    const constant_list weights = placement_constants(&waiting->program->placement);
    fetch *self = malloc(sizeof *self + (weights.count + waiting->count) * sizeof(buffer *));
    if (!self)
        return NULL;
    *self = (fetch){.ticket = waiting->ticket, .job = {.work = work, .object = self}};
    self->count = run_constant_inputs(waiting, self->constants).count;
    for (size_t i = 0; i < weights.count; i++)
        self->constants[self->count++] = weights.items[i];
    for (size_t i = 0; i < self->count; i++)
        buffer_retain(self->constants[i]);
    reaper_post(&waiting->program->table->home->porter, &self->job);
    return self;
}

void fetch_free(fetch *self)
{
    if (self->outcome.status == CK_OK)
        residency_unpin((constant_list){self->constants, self->count});
    for (size_t i = 0; i < self->count; i++)
        buffer_release(self->constants[i]);
    free(self);
}
