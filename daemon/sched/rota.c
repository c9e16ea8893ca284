#include "daemon/sched/rota.h"

#include <sys/param.h>
#include <utlist.h>

static void join(rota *self, client *each, rota_line line)
{
    DL_APPEND(self->lines[line], each);
    each->line = line;
    self->count++;
    self->called += line == ROTA_CALLED;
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
    self->called -= gone->line == ROTA_CALLED;
    gone->line = ROTA_NONE;
}

uint32_t rota_begin_step(rota *self, uint64_t now_ns)
{
    const uint64_t others = ROTA_LEAST_TURNS + (now_ns - self->stepped_ns) / ROTA_TURN_NS;
    self->stepped_ns = now_ns;
    return (uint32_t)MIN(self->called + others, self->count);
}

client *rota_take_turn(rota *self)
{
    client *taken = self->lines[self->called ? ROTA_CALLED : ROTA_WAITING];
    rota_remove(self, taken);
    join(self, taken, ROTA_WAITING);
    return taken;
}
