#include "client/lib/client.h"
#include "client/lib/poller.h"
#include "proto/clock.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

uint64_t channel_deadline(int timeout_ms)
{
    return timeout_ms < 0 ? CHANNEL_NEVER : clock_ns() + (uint64_t)timeout_ms * 1000000u;
}

struct timespec channel_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / 1000000000u), (long)(ns % 1000000000u)};
}

bool channel_knows(const ck_client *client, uint64_t handle)
{
    return handle > client->channel.last_dead_handle;
}

static void note_failure(channel *self, const ck_error *cause)
{
    if (self->failure.status == CK_OK)
        self->failure = *cause;
    /* Whoever reads the socket must now meet the end of the stream. If the daemon hung up, that is
     * coming anyway, perhaps after some last completions. */
    if (cause->status != CK_ERR_DISCONNECTED)
        shutdown(self->socket, SHUT_RDWR);
}

void channel_break(ck_client *client, const ck_error *cause)
{
    channel *self = &client->channel;
    note_failure(self, cause);
    self->ended = true;
    if (self->awaited)
        self->awaited->is_lost = true;
    self->awaited = NULL;
}

/* Fails only if it sent nothing and the stream is still sound. */
static ck_status send_request(channel *self, const Wire__Request *request, const int *fd,
                              ck_error *err)
{
    ck_error cause;
    const ck_status status = frame_send(self->socket, &request->base, fd, fd != NULL, true, &cause);
    if (status == CK_ERR_LIMIT || status == CK_ERR_NO_MEMORY)
        return ck_fail(err, status, "%s", cause.message);
    if (status != CK_OK)
        note_failure(self, &cause);
    return CK_OK;
}

static ck_status deliver_reply(channel *self, ck_error *err)
{
    ProtobufCMessage *unpacked;
    CK_TRY(frame_unpack(&self->reader, &wire__reply__descriptor, &unpacked, err));
    const Wire__Reply *message = (const Wire__Reply *)unpacked;
    channel_reply *reply = self->awaited;
    if (!reply)
        return ck_fail(err, CK_ERR_PROTOCOL, "%s",
                       message->status ? message->message : "it sent a reply to no request");
    self->awaited = NULL;
    reply->message = message;
    reply->frame = self->reader;
    self->reader = (frame_reader){0};
    return CK_OK;
}

static ck_status read_frames(channel *self, ck_error *err)
{
    for (;;) {
        bool whole;
        CK_TRY(frame_read(&self->reader, self->socket, &whole, err));
        if (!whole)
            return CK_OK;
        if (self->reader.length)
            CK_TRY(deliver_reply(self, err));
        frame_reset(&self->reader);
    }
}

void channel_receive(ck_client *client)
{
    channel *self = &client->channel;
    if (self->polling)
        return;
    ck_error cause;
    if (self->socket >= 0 && !self->ended && read_frames(self, &cause) != CK_OK)
        channel_break(client, &cause);
    recovery_advance(client);
    /* A wake-up that this thread took may have been meant for any of the others. */
    poller_refresh(client);
    pthread_cond_broadcast(&client->changed);
}

void channel_sleep(ck_client *client, uint64_t deadline)
{
    channel *self = &client->channel;
    if (self->polling) {
        const struct timespec until = channel_timespec(deadline);
        pthread_cond_clockwait(&client->changed, &client->lock, CLOCK_MONOTONIC, &until);
        return;
    }
    const uint64_t due = recovery_due(client), end = MIN(deadline, due), now = clock_ns();
    const struct timespec left = channel_timespec(end > now ? end - now : 0);
    struct pollfd socket = {.fd = self->socket, .events = POLLIN};
    self->polling = true;
    pthread_mutex_unlock(&client->lock);
    ppoll(&socket, 1, end == CHANNEL_NEVER ? NULL : &left, NULL);
    pthread_mutex_lock(&client->lock);
    self->polling = false;
    channel_receive(client);
}

ck_status channel_post(ck_client *client, const channel_question *question, channel_reply *reply,
                       ck_error *err)
{
    channel *self = &client->channel;
    *reply = (channel_reply){0};
    if (question->new_handle)
        *question->new_handle = reply->handle = ++self->last_handle;
    CK_TRY(send_request(self, question->request, question->fd, err));
    /* Even if the daemon has hung up, it may have said why. */
    reply->was_sent = self->failure.status == CK_OK;
    self->awaited = reply;
    return CK_OK;
}

void channel_await_reply(ck_client *client, const channel_reply *reply)
{
    while (!reply->message && !reply->is_lost)
        channel_sleep(client, CHANNEL_NEVER);
}

ck_status channel_outcome(const channel_reply *reply, ck_error *err)
{
    if (!reply->message)
        return ck_fail(err, CK_ERR_RESTARTED,
                       "the daemon died %d times before it answered: the request may be the cause",
                       CHANNEL_MOST_LOSSES);
    if (reply->message->status)
        return ck_fail(err, (ck_status)reply->message->status, "%s", reply->message->message);
    return CK_OK;
}

bool channel_may_repeat(const channel_reply *reply, unsigned *losses)
{
    return reply->is_lost && (*losses += reply->was_sent) < CHANNEL_MOST_LOSSES;
}

/* The daemon reads nothing past a request that must wait its turn, not even a Wake. */
static ck_status await_turn(ck_client *client, uint64_t connection, ck_error *err)
{
    const channel *self = &client->channel;
    for (;; channel_sleep(client, CHANNEL_NEVER)) {
        CK_TRY(recovery_reach_daemon(client, err));
        if (connection && connection != self->connection)
            return ck_fail(err, CK_ERR_RESTARTED, "the daemon restarted meanwhile: try again");
        if (!self->awaited)
            return CK_OK;
    }
}

ck_status channel_ask(ck_client *client, channel_question *question, channel_reply *out,
                      ck_error *err)
{
    channel_reply reply;
    uint64_t connection;
    do {
        CK_TRY(await_turn(client, question->connection, err));
        CK_TRY(channel_post(client, question, &reply, err));
        connection = client->channel.connection;
        channel_await_reply(client, &reply);
    } while (channel_may_repeat(&reply, &question->losses));
    question->connection = connection;
    const ck_status status = channel_outcome(&reply, err);
    if (status == CK_OK && out)
        *out = reply;
    else
        frame_reset(&reply.frame);
    return status;
}

typedef struct buffer_question {
    Wire__CreateBuffer create;
    Wire__Request request;
    channel_question question;
} buffer_question;

static channel_question *ask_for_buffer(buffer_question *self, Wire__CreateBuffer__Kind kind,
                                        uint64_t bytes, const int *fd)
{
    *self = (buffer_question){WIRE__CREATE_BUFFER__INIT,
                              WIRE__REQUEST__INIT,
                              {&self->request, *fd >= 0 ? fd : NULL, &self->create.handle}};
    self->create.kind = kind;
    self->create.bytes = bytes;
    self->request.kind_case = WIRE__REQUEST__KIND_CREATE_BUFFER;
    self->request.create_buffer = &self->create;
    return &self->question;
}

ck_status channel_create_buffer(ck_client *client, Wire__CreateBuffer__Kind kind, uint64_t bytes,
                                int fd, uint64_t *handle, ck_error *err)
{
    buffer_question room;
    CK_TRY(channel_ask(client, ask_for_buffer(&room, kind, bytes, &fd), NULL, err));
    *handle = room.create.handle;
    return CK_OK;
}

ck_status channel_post_buffer(ck_client *client, Wire__CreateBuffer__Kind kind, uint64_t bytes,
                              int fd, channel_reply *reply, ck_error *err)
{
    buffer_question room;
    return channel_post(client, ask_for_buffer(&room, kind, bytes, &fd), reply, err);
}

void channel_settle(ck_client *client, uint64_t *kept, uint64_t handle)
{
    if (channel_knows(client, *kept))
        channel_release(client, handle);
    else
        *kept = handle;
}

void channel_release(ck_client *client, uint64_t handle)
{
    if (!channel_knows(client, handle) || client->channel.failure.status != CK_OK)
        return;
    Wire__Release release = WIRE__RELEASE__INIT;
    release.handle = handle;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_RELEASE;
    request.release = &release;
    send_request(&client->channel, &request, NULL, NULL);
}

void channel_wake_daemon(ck_client *client)
{
    _Atomic uint32_t *asleep = &client->channel.ring->daemon_asleep;
    /* Pairs with the daemon's fence between setting the flag and its last look at the tail. */
    atomic_thread_fence(memory_order_seq_cst);
    if (!atomic_load_explicit(asleep, memory_order_relaxed) ||
        client->channel.state != CHANNEL_OPEN || !atomic_exchange(asleep, 0))
        return;
    Wire__Empty wake = WIRE__EMPTY__INIT;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_WAKE;
    request.wake = &wake;
    send_request(&client->channel, &request, NULL, NULL);
}

void channel_ask_for_wake_up(ck_client *client, ck_ticket number)
{
    _Atomic ck_ticket *asleep = &client->channel.ring->client_asleep;
    /* Another thread may wait for an earlier run. Its wake-up wakes this one too. */
    const ck_ticket asked = atomic_load_explicit(asleep, memory_order_relaxed);
    if (!asked || number < asked)
        atomic_store_explicit(asleep, number, memory_order_relaxed);
    /* Pairs with the daemon's fence between a completion and its look at the flag. */
    atomic_thread_fence(memory_order_seq_cst);
}

void channel_hang_up(ck_client *client)
{
    channel *self = &client->channel;
    if (self->socket >= 0) {
        poller_remove_socket(client);
        close(self->socket);
    }
    frame_reset(&self->reader);
    self->socket = -1;
    self->last_dead_handle = self->last_handle;
    self->awaited = NULL;
    self->ended = false;
    self->failure.status = CK_OK;
}

void channel_release_mapping(channel_mapping *mapping)
{
    if (!mapping || --mapping->references)
        return;
    if (mapping->ring)
        munmap(mapping->ring, sizeof(ring));
    free(mapping);
}

void channel_use_mapping(ck_client *client, channel_mapping *mapping)
{
    channel *self = &client->channel;
    channel_release_mapping(self->mapping);
    self->mapping = mapping;
    self->ring = mapping ? mapping->ring : NULL;
}
