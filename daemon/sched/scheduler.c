#include "daemon/sched/scheduler.h"

#include "proto/clock.h"
#include "proto/error.h"
#include "proto/yield.h"

#include <sys/prctl.h>

/* By the time since the last progress: spin, then yield, since a spinning client may be waiting for
 * this core, then nap, since only a long batch can take that long. */
#define SPIN_NS 25000
#define YIELD_NS 3000000
#define NAP_NS 30000
#define SWITCH_NS 1500 /* a yield that takes longer has let another thread run */
#define TIMER_SLACK_NS 1000

/* A spin would hold up the clients on its own core, so it is left out while there are any. */
static void pause_polling(uint64_t progress_ns, yielder *yields, bool *shares_core)
{
    const uint64_t now_ns = clock_ns(), quiet_ns = now_ns - progress_ns;
    if (quiet_ns < SPIN_NS && !*shares_core)
        return;
    if (quiet_ns < YIELD_NS && yield_pays(yields, now_ns)) {
        *shares_core = yield_core(yields, now_ns) - now_ns > SWITCH_NS;
    } else {
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
        *shares_core = false;
    }
}

/* Sleeps first if there is nothing to poll. Returns false when it is time to stop. */
static bool read_mail(scheduler *self)
{
    pthread_mutex_lock(&self->lock);
    self->is_asleep = true;
    while (self->dispatcher.active.count == 0 && !self->mail && !self->stopping)
        pthread_cond_wait(&self->delivered, &self->lock);
    self->is_asleep = false;
    for (; self->mail; self->mail = self->mail->next_mail) {
        self->mail->has_mail = false;
        dispatcher_activate(&self->dispatcher, self->mail, self->mail->mailed_fate);
    }
    self->has_mail = false;
    pthread_mutex_unlock(&self->lock);
    return self->dispatcher.active.count > 0;
}

static void *serve(void *argument)
{
    scheduler *self = argument;
    pthread_setname_np(pthread_self(), "ckd-device");
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
    yielder yields = {0};
    bool shares_core = false;
    while (read_mail(self)) {
        uint64_t progress_ns = clock_ns();
        do { /* at least one step, so that a flood of mail cannot stop the work */
            counter_add(&self->dispatcher.launcher.dev->vitals.beats, 1);
            if (dispatcher_step(&self->dispatcher))
                progress_ns = clock_ns();
            else
                pause_polling(progress_ns, &yields, &shares_core);
        } while (self->dispatcher.active.count > 0 && !self->has_mail);
    }
    return NULL;
}

ck_status scheduler_start(scheduler *self, memory *home, ck_error *err)
{
    CK_TRY(dispatcher_init(&self->dispatcher, home, clock_ns, err));
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->delivered, NULL);
    const int code = pthread_create(&self->thread, NULL, serve, self);
    if (code != 0) {
        dispatcher_destroy(&self->dispatcher);
        return ck_fail(err, CK_ERR_SYSTEM, "cannot start a thread: %s", strerror(code));
    }
    return CK_OK;
}

void scheduler_stop(scheduler *self)
{
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->delivered);
    pthread_join(self->thread, NULL);
    dispatcher_destroy(&self->dispatcher);
}

void scheduler_notify(scheduler *self, client *about, client_fate fate)
{
    pthread_mutex_lock(&self->lock);
    about->mailed_fate = fate;
    if (!about->has_mail) {
        about->has_mail = true;
        about->next_mail = self->mail;
        self->mail = about;
    }
    self->has_mail = true;
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->delivered);
}

bool scheduler_is_idle(scheduler *self)
{
    pthread_mutex_lock(&self->lock);
    const bool idle = self->is_asleep && !self->mail;
    pthread_mutex_unlock(&self->lock);
    return idle;
}
