#include "daemon/server/server.h"

#include "daemon/fail.h"
#include "daemon/fault/blame.h"
#include "daemon/log.h"
#include "daemon/server/connection.h"
#include "daemon/server/metrics.h"
#include "daemon/server/reload.h"
#include "daemon/server/watchdog.h"
#include "proto/clock.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define ACCEPTS_PER_TURN 16
#define ACCEPT_RETRY_MS 100
#define DRAIN_SECONDS 10

static const int stop_signals[] = {SIGTERM, SIGINT};

typedef struct server {
    uv_loop_t loop;
    listener *door;
    uv_poll_t arrivals;
    uv_timer_t retry;
    bool starved; /* accept() is failing, and the log has said so */
    uv_signal_t signals[CK_COUNTOF(stop_signals)];
    uv_signal_t hangup;
    options running;
    metrics *metrics;
    watchdog watchdog;
    service_list services;
    connection *connections;
} server;

static void on_arrival(uv_poll_t *poll, int status, int events);

static void resume_accepting(uv_timer_t *timer)
{
    server *self = timer->loop->data;
    uv_poll_start(&self->arrivals, UV_READABLE, on_arrival);
}

/* Without a descriptor to accept into, the socket stays readable, and the loop would spin. */
static void pause_accepting(server *self, int cause)
{
    if (!self->starved)
        log_line(LOG_WARNING, "new clients must wait: %s", strerror(cause));
    self->starved = true;
    uv_poll_stop(&self->arrivals);
    uv_timer_start(&self->retry, resume_accepting, ACCEPT_RETRY_MS, 0);
}

static void on_arrival(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    server *self = poll->loop->data;
    for (int turn = 0; turn < ACCEPTS_PER_TURN; turn++) {
        const int socket = accept4(self->door->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket < 0) {
            if (errno == EAGAIN)
                self->starved = false;
            else if (errno != EINTR && errno != ECONNABORTED)
                pause_accepting(self, errno);
            return;
        }
        ck_error err;
        if (connection_open(&self->loop, socket, &self->services, &self->connections, &err) !=
            CK_OK)
            log_line(LOG_WARNING, "refused a client: %s", err.message);
    }
}

static void on_drain_overdue(int number)
{
    (void)number;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): it only writes. */
    log_from_signal(LOG_ERR, "the submitted runs did not finish in time");
    _exit(BLAME_EXIT_STATUS);
}

static void on_stop_signal(uv_signal_t *handle, int number)
{
    server *self = handle->loop->data;
    log_line(LOG_INFO, "%s: finishing the submitted runs", number == SIGINT ? "SIGINT" : "SIGTERM");
    /* An alarm, since it must also end a wait for a thread that is stuck in a driver. */
    signal(SIGALRM, on_drain_overdue);
    alarm(DRAIN_SECONDS);

    for (size_t i = 0; i < CK_COUNTOF(stop_signals); i++)
        uv_close((uv_handle_t *)&self->signals[i], NULL);
    uv_close((uv_handle_t *)&self->hangup, NULL);
    signal(SIGHUP, SIG_IGN);
    uv_close((uv_handle_t *)&self->retry, NULL);
    uv_close((uv_handle_t *)&self->arrivals, NULL);
    watchdog_stop(&self->watchdog);
    listener_close(self->door);
    while (self->connections)
        connection_drain(self->connections);
    services_stop(&self->services);
    sd_notify(false, "STOPPING=1\nSTATUS=Finishing the submitted runs");
}

static void notify_ready(const server *self, const char *remark)
{
    sd_notifyf(false, "READY=1\nSTATUS=Serving %s%s%s", self->services.items[0]->dev->name,
               self->services.count > 1 ? " and more" : "", remark);
}

static void on_hangup(uv_signal_t *handle, int number)
{
    (void)number;
    server *self = handle->loop->data;
    const metrics_choice before = self->running.set.metrics, *after = &self->running.set.metrics;
    sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, clock_ns() / 1000);
    ck_error err;
    if (reload_settings(&self->running, &err) != CK_OK) {
        log_line(LOG_ERR, "%s; the old settings stay", err.message);
        notify_ready(self, ", with the old settings: see the log");
        return;
    }
    if (!self->metrics || memcmp(&before.v6, &after->v6, sizeof before) != 0) {
        metrics_stop(self->metrics);
        self->metrics = metrics_start(after, &self->services);
    }
    notify_ready(self, "");
}

static ck_status start_watching(server *self, ck_error *err)
{
    const int code = uv_poll_init(&self->loop, &self->arrivals, self->door->socket);
    if (code != 0)
        return ck_fail(err, CK_ERR_SYSTEM, "cannot watch the socket: %s", uv_strerror(code));
    uv_poll_start(&self->arrivals, UV_READABLE, on_arrival);
    uv_timer_init(&self->loop, &self->retry);
    for (size_t i = 0; i < CK_COUNTOF(stop_signals); i++) {
        uv_signal_init(&self->loop, &self->signals[i]);
        uv_signal_start(&self->signals[i], on_stop_signal, stop_signals[i]);
    }
    uv_signal_init(&self->loop, &self->hangup);
    uv_signal_start(&self->hangup, on_hangup, SIGHUP);
    self->metrics = metrics_start(&self->running.set.metrics, &self->services);
    return CK_OK;
}

static void do_nothing(uv_work_t *work)
{
    (void)work;
}

static void announce(const server *self)
{
    if (self->running.config)
        log_line(LOG_INFO, "read the settings in %s", self->running.config);
    for (uint32_t i = 0; i < self->services.count; i++) {
        const service *each = self->services.items[i];
        log_line(LOG_INFO, "device %u: %s, on the %s backend, with a pool of up to %.0f MiB", i,
                 each->dev->name, each->dev->backend, (double)each->memory.pool.cap / (1 << 20));
    }
    log_line(LOG_INFO, "listening at %s", self->door->address.sun_path);
    notify_ready(self, "");
}

ck_status server_run(listener *door, const device_list *devices, const options *chosen,
                     ck_error *err)
{
    server self = {.door = door, .running = *chosen};
    const int code = uv_loop_init(&self.loop);
    if (code != 0)
        return ck_fail(err, CK_ERR_SYSTEM, "cannot start the event loop: %s", uv_strerror(code));
    self.loop.data = &self;

    /* libuv starts its workers on first use, which no client should have to wait for. */
    uv_work_t first_use;
    uv_queue_work(&self.loop, &first_use, do_nothing, NULL);

    balancer_start(&self.services.balancer, &self.loop, &self.services, &self.connections);
    ck_status status = services_open(&self.services, devices, &chosen->set, &self.loop, err);
    if (status == CK_OK)
        status = start_watching(&self, err);
    if (status == CK_OK) {
        watchdog_start(&self.watchdog, &self.loop, &self.services, chosen->set.state_dir);
        announce(&self);
    } else {
        services_stop(&self.services);
    }
    uv_run(&self.loop, UV_RUN_DEFAULT);
    metrics_stop(self.metrics);
    services_close(&self.services);
    uv_loop_close(&self.loop);
    return status;
}
