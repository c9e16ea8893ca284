#include "daemon/server/balancer.h"

#include "daemon/server/connection.h"
#include "daemon/server/request.h"
#include "proto/clock.h"

#include <sys/param.h>

#define PERIOD_MS 50
#define MARGIN 0.5 /* by which a move must pay, so that noise moves nobody to and fro */
#define LEAST_LOAD 0.05
#define REST_NS UINT64_C(1000000000)
#define REST_AFTER_FAILURE_NS UINT64_C(10000000000)

static void measure(balancer *self, uint64_t now_ns, bool forgets)
{
    for (uint32_t i = 0; i < self->services->count; i++)
        self->services->items[i]->load = 0;
    for (connection *each = *self->connections; each; each = connection_next(each)) {
        caller *who = connection_caller(each);
        if (!who)
            continue;
        standing *known = &who->standing;
        const uint64_t demand_ns = who->client->demand_ns;
        const double share =
            (double)(demand_ns - known->demand_ns) / (double)(now_ns - self->measured_ns + 1);
        known->load = forgets ? 0 : (known->load + MIN(share, 1)) / 2;
        known->demand_ns = demand_ns;
        who->service->load += known->load;
    }
    self->measured_ns = now_ns;
}

static bool may_move(const caller *who, uint64_t now_ns)
{
    const standing *known = &who->standing;
    return !known->is_pinned && known->load >= LEAST_LOAD &&
           who->client->handles.device_buffers == 0 &&
           now_ns - known->moved_ns >=
               (known->has_failed_to_move ? REST_AFTER_FAILURE_NS : REST_NS);
}

/* One at a time: the move that most evens out the loads. */
static void move_one(const balancer *self, uint64_t now_ns)
{
    service *idlest = self->services->items[0];
    for (uint32_t i = 1; i < self->services->count; i++)
        if (self->services->items[i]->load < idlest->load)
            idlest = self->services->items[i];

    connection *best = NULL;
    double best_gain = 0;
    for (connection *each = *self->connections; each; each = connection_next(each)) {
        if (connection_is_moving(each))
            return;
        const caller *who = connection_caller(each);
        if (!who || !connection_is_idle(each) || !may_move(who, now_ns))
            continue;
        const double load = who->standing.load;
        const double gain = load * (who->service->load - idlest->load - load - MARGIN);
        if (gain > best_gain) {
            best = each;
            best_gain = gain;
        }
    }
    if (best) {
        connection_caller(best)->standing.moved_ns = now_ns;
        connection_move(best, idlest);
    }
}

static void on_tick(uv_timer_t *timer)
{
    balancer *self = timer->data;
    const uint64_t now_ns = clock_ns();
    bool is_quiet = true;
    for (uint32_t i = 0; i < self->services->count; i++)
        is_quiet &= scheduler_is_idle(&self->services->items[i]->scheduler);
    measure(self, now_ns, false);
    for (uint32_t i = 0; i < self->services->count; i++)
        is_quiet &= self->services->items[i]->load < LEAST_LOAD;
    if (!is_quiet) {
        move_one(self, now_ns);
        return;
    }
    measure(self, now_ns, true);
    uv_timer_stop(timer);
}

void balancer_start(balancer *self, uv_loop_t *loop, service_list *services,
                    connection **connections)
{
    *self = (balancer){.services = services, .connections = connections};
    uv_timer_init(loop, &self->timer);
    self->timer.data = self;
}

void balancer_stop(balancer *self)
{
    uv_close((uv_handle_t *)&self->timer, NULL);
}

void balancer_stir(balancer *self)
{
    if (self->services->count > 1 && !uv_is_active((uv_handle_t *)&self->timer)) {
        self->measured_ns = clock_ns();
        uv_timer_start(&self->timer, on_tick, PERIOD_MS, PERIOD_MS);
    }
}
