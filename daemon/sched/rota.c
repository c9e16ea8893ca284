#include "daemon/sched/rota.h"

#include <sys/param.h>
#include <utlist.h>

static void join(rota *self, client *each, rota_line line)
{
    DL_APPEND(self->lines[line], each);
    each->line = line;
    self->count++;
    self->lengths[line]++;
}

void rota_call(rota *self, client *changed)
{
    if (changed->line == ROTA_CALLED)
        return;
    if (changed->line != ROTA_NONE)
        rota_remove(self, changed);
    join(self, changed, ROTA_CALLED);
}

void rota_remove(rota *self, client *gone)
{
    DL_DELETE(self->lines[gone->line], gone);
    self->count--;
    self->lengths[gone->line]--;
    gone->line = ROTA_NONE;
}

uint32_t rota_begin_step(rota *self, uint64_t now_ns)
{
    const uint64_t others = ROTA_LEAST_TURNS + (now_ns - self->stepped_ns) / ROTA_TURN_NS;
    self->stepped_ns = now_ns;
    self->turns[ROTA_CALLED] = self->lengths[ROTA_CALLED];
    self->turns[ROTA_URGENT] = (uint32_t)MIN(self->lengths[ROTA_URGENT], others);
    self->turns[ROTA_WAITING] = (uint32_t)MIN(self->lengths[ROTA_WAITING], others);
    return self->turns[ROTA_CALLED] + self->turns[ROTA_URGENT] + self->turns[ROTA_WAITING];
}

client *rota_take_turn(rota *self)
{
    const rota_line line = self->turns[ROTA_CALLED]   ? ROTA_CALLED
                           : self->turns[ROTA_URGENT] ? ROTA_URGENT
                                                      : ROTA_WAITING;
    client *taken = self->lines[line];
    self->turns[line]--;
    rota_remove(self, taken);
    join(self, taken, taken->last_lane == RUN_INTERACTIVE ? ROTA_URGENT : ROTA_WAITING);
    return taken;
}
