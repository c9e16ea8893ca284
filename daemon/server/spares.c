#include "daemon/server/spares.h"

#include "daemon/log.h"
#include "proto/error.h"

#include <utlist.h>

#define SPARE_COUNT 4
#define REFILL_DELAY_MS 20 /* pinning stalls the GPU's driver, so let the newcomer start first */

static void keep(spares *self, session *made)
{
    LL_PREPEND(self->ready, made);
    self->count++;
}

static void make_one(uv_work_t *work)
{
    spares *self = work->data;
    ck_error err;
    self->made = NULL;
    if (session_create(self->home, &self->made, &err) != CK_OK)
        log_line(LOG_WARNING, "cannot prepare for the next client: %s", err.message);
}

static void refill(uv_timer_t *timer);

static void made_one(uv_work_t *work, int status)
{
    (void)status;
    spares *self = work->data;
    if (self->made)
        keep(self, self->made);
    self->refilling = self->made && self->count < SPARE_COUNT && !self->stopped;
    if (self->refilling)
        refill(&self->timer);
}

static void refill(uv_timer_t *timer)
{
    spares *self = timer->data;
    uv_queue_work(timer->loop, &self->work, make_one, made_one);
}

ck_status spares_start(spares *self, uv_loop_t *loop, memory *home, ck_error *err)
{
    *self = (spares){.home = home};
    uv_timer_init(loop, &self->timer);
    self->timer.data = self->work.data = self;
    while (self->count < SPARE_COUNT) {
        session *made = NULL;
        CK_TRY(session_create(home, &made, err));
        keep(self, made);
    }
    return CK_OK;
}

session *spares_take(spares *self)
{
    session *taken = self->ready;
    if (taken) {
        self->ready = taken->next;
        self->count--;
    }
    if (!self->refilling)
        uv_timer_start(&self->timer, refill, REFILL_DELAY_MS, 0);
    self->refilling = true;
    return taken;
}

void spares_stop(spares *self)
{
    self->stopped = true;
    uv_close((uv_handle_t *)&self->timer, NULL);
}

void spares_destroy(spares *self)
{
    session *unused, *next;
    LL_FOREACH_SAFE (self->ready, unused, next)
        session_destroy(unused);
}
