/* An epoll set of the socket, an eventfd and a timer. The daemon's wake-up makes the socket
 * readable, but any thread may take it from there; the eventfd then stays set for the runs that
 * have finished. The timer brings the user back while the daemon is away, since only their calls
 * can reconnect. */
#include "client/lib/poller.h"

#include "client/lib/client.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Times are counts of tests. */
typedef struct watch {
    ck_ticket ticket; /* 0 if unused */
    uint64_t tested_at;
    uint64_t finished_at; /* 0 until it is seen to finish */
} watch;

typedef struct poller {
    int epoll, event, timer;
    bool event_is_set;
    uint64_t timer_due;
    uint64_t tests;
    watch watches[RING_DEPTH];
} poller;

static void set_event(poller *self, bool set)
{
    eventfd_t count;
    if (set && !self->event_is_set)
        eventfd_write(self->event, 1);
    else if (!set && self->event_is_set)
        eventfd_read(self->event, &count);
    self->event_is_set = set;
}

static void set_timer(poller *self, uint64_t due)
{
    if (due == self->timer_due)
        return;
    /* Setting it clears it, and a time of 0 stops it. */
    const struct itimerspec when = {.it_value =
                                        channel_timespec(due == CHANNEL_NEVER ? 0 : MAX(due, 1))};
    timerfd_settime(self->timer, TFD_TIMER_ABSTIME, &when, NULL);
    self->timer_due = due;
}

void poller_refresh(ck_client *client)
{
    poller *self = client->poller;
    if (self)
        set_timer(self, recovery_due(client));
    if (!self || !self->tests) /* until the first test, the event is as open_poller() left it */
        return;
    bool asked = false, news = false;
    for (watch *each = self->watches; each < self->watches + RING_DEPTH; each++) {
        if (each->ticket && !each->finished_at) {
            if (!asked && !ticket_finished(client, each->ticket)) {
                channel_ask_for_wake_up(client, 1); /* for any run */
                asked = true;
            }
            if (ticket_finished(client, each->ticket))
                each->finished_at = self->tests;
        }
        news |= each->finished_at != 0;
    }
    set_event(self, news);
}

void poller_watch(ck_client *client, ck_ticket ticket)
{
    poller *self = client->poller;
    watch *own = &self->watches[ticket % RING_DEPTH];
    self->tests++;

    /* One run's news must outlive the tests of the others in the same pass of an event loop. Once
     * a ticket comes round again, the user has passed that news over, and it must not spin them. */
    if (own->ticket == ticket) {
        const uint64_t last_pass = own->tested_at;
        for (watch *each = self->watches; each < self->watches + RING_DEPTH; each++)
            if (each->finished_at && each->finished_at < last_pass)
                *each = (watch){0};
    }
    if (!ticket_finished(client, ticket))
        *own = (watch){ticket, self->tests, 0};
    else if (own->ticket == ticket)
        *own = (watch){0};

    if (client->channel.polling)
        poller_refresh(client);
    else
        channel_receive(client);
}

void poller_unwatch(ck_client *client, ck_ticket ticket)
{
    poller *self = client->poller;
    if (self && self->watches[ticket % RING_DEPTH].ticket == ticket) {
        self->watches[ticket % RING_DEPTH] = (watch){0};
        poller_refresh(client);
    }
}

void poller_close(ck_client *client)
{
    poller *self = client->poller;
    if (!self)
        return;
    if (self->epoll >= 0)
        close(self->epoll);
    if (self->event >= 0)
        close(self->event);
    if (self->timer >= 0)
        close(self->timer);
    free(self);
    client->poller = NULL;
}

static bool add_to_set(const poller *self, int fd)
{
    return epoll_ctl(self->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) == 0;
}

ck_status poller_add_socket(ck_client *client, ck_error *err)
{
    if (!client->poller || add_to_set(client->poller, client->channel.socket))
        return CK_OK;
    return error_of_system("watch the daemon's socket", err);
}

/* Closing would not be enough while a new process, between fork and exec, has the socket too. */
void poller_remove_socket(ck_client *client)
{
    if (client->poller)
        epoll_ctl(client->poller->epoll, EPOLL_CTL_DEL, client->channel.socket, NULL);
}

static ck_status open_poller(ck_client *client, ck_error *err)
{
    if (client->poller)
        return CK_OK;
    poller *self = client->poller = calloc(1, sizeof *self);
    if (!self)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory to track tested runs");
    self->epoll = epoll_create1(EPOLL_CLOEXEC);
    self->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    self->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    const int socket = client->channel.socket;
    if (self->epoll < 0 || self->event < 0 || self->timer < 0 || !add_to_set(self, self->event) ||
        !add_to_set(self, self->timer) || (socket >= 0 && !add_to_set(self, socket))) {
        const ck_status status = error_of_system("create a descriptor to poll", err);
        poller_close(client);
        return status;
    }
    /* Earlier tests went unrecorded, so wake the user early to repeat them. */
    set_event(self, client->tickets.tested_at != 0);
    self->timer_due = CHANNEL_NEVER;
    set_timer(self, recovery_due(client));
    return CK_OK;
}

ck_status ck_poll_fd(ck_client *client, int *out_fd, ck_error *err)
{
    CLIENT_REQUIRE(out_fd, err);
    CK_TRY(client_lock(client, err));
    const ck_status status = open_poller(client, err);
    *out_fd = client->poller ? client->poller->epoll : -1;
    return client_unlock(client, status);
}
