#include "client/lib/client.h"
#include "client/lib/poller.h"
#include "proto/clock.h"

#include <poll.h>
#include <sys/socket.h>

uint64_t channel_deadline(int timeout_ms)
{
    return timeout_ms < 0 ? CHANNEL_NEVER : clock_ns() + (uint64_t)timeout_ms * 1000000u;
}

uint64_t channel_new_handle(ck_client *client)
{
    return ++client->channel.last_handle;
}

bool channel_knows(const ck_client *client, uint64_t handle)
{
    return handle > client->channel.last_dead_handle;
}

ck_status channel_health(const ck_client *client, ck_error *err)
{
    if (client->channel.failure.status == CK_OK)
        return CK_OK;
    return ck_fail(err, CK_ERR_DISCONNECTED, "lost the daemon at %s: %s",
                   client->address.socket.sun_path, client->channel.failure.message);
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

/* Fails only if it sent nothing and the stream is still sound. */
static ck_status send_request(channel *self, const Wire__Request *request, int fd, ck_error *err)
{
    ck_error cause;
    const ck_status status = frame_send(self->socket, &request->base, &fd, fd >= 0, true, &cause);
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
    if (self->polling || self->ended)
        return;
    ck_error cause;
    if (read_frames(self, &cause) != CK_OK) {
        note_failure(self, &cause);
        self->ended = true;
    }
    /* A wake-up that this thread took may have been meant for any of the others. */
    poller_refresh(client);
    pthread_cond_broadcast(&client->changed);
}

static struct timespec to_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / 1000000000u), (long)(ns % 1000000000u)};
}

void channel_sleep(ck_client *client, uint64_t deadline)
{
    channel *self = &client->channel;
    if (self->polling) {
        const struct timespec until = to_timespec(deadline);
        pthread_cond_clockwait(&client->changed, &client->lock, CLOCK_MONOTONIC, &until);
        return;
    }
    const uint64_t now = clock_ns();
    const struct timespec left = to_timespec(deadline > now ? deadline - now : 0);
    struct pollfd socket = {.fd = self->socket, .events = POLLIN};
    self->polling = true;
    pthread_mutex_unlock(&client->lock);
    ppoll(&socket, 1, deadline == CHANNEL_NEVER ? NULL : &left, NULL);
    pthread_mutex_lock(&client->lock);
    self->polling = false;
    channel_receive(client);
}

static ck_status await_reply(ck_client *client, channel_reply *reply, uint64_t deadline,
                             ck_error *err)
{
    channel *self = &client->channel;
    self->awaited = reply;
    do
        channel_sleep(client, deadline);
    while (!reply->message && !self->ended && clock_ns() < deadline);
    if (reply->message)
        return reply->message->status
                   ? ck_fail(err, (ck_status)reply->message->status, "%s", reply->message->message)
                   : CK_OK;

    self->awaited = NULL;
    if (self->ended)
        return channel_health(client, err);
    /* A late reply would be taken for the next request's. */
    note_failure(self, &(ck_error){CK_ERR_TIMEOUT, "it did not answer in time"});
    return ck_fail(err, CK_ERR_TIMEOUT, "the daemon did not answer in time");
}

ck_status channel_ask(ck_client *client, const Wire__Request *request, int fd, uint64_t deadline,
                      channel_reply *out, ck_error *err)
{
    /* The daemon reads nothing past a request that must wait its turn, not even a Wake. */
    while (client->channel.awaited && !client->channel.ended)
        channel_sleep(client, CHANNEL_NEVER);
    CK_TRY(channel_health(client, err));
    CK_TRY(send_request(&client->channel, request, fd, err));
    /* Even if the daemon has hung up, it may have said why. */
    channel_reply reply = {0};
    const ck_status status = await_reply(client, &reply, deadline, err);
    if (status == CK_OK && out)
        *out = reply;
    else
        frame_reset(&reply.frame);
    return status;
}

ck_status channel_create_buffer(ck_client *client, Wire__CreateBuffer__Kind kind, uint64_t bytes,
                                int fd, uint64_t *handle, ck_error *err)
{
    Wire__CreateBuffer create = WIRE__CREATE_BUFFER__INIT;
    create.handle = *handle = channel_new_handle(client);
    create.kind = kind;
    create.bytes = bytes;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_CREATE_BUFFER;
    request.create_buffer = &create;
    return channel_ask(client, &request, fd, CHANNEL_NEVER, NULL, err);
}

void channel_release(ck_client *client, uint64_t handle)
{
    if (!channel_knows(client, handle) || channel_health(client, NULL) != CK_OK)
        return;
    Wire__Release release = WIRE__RELEASE__INIT;
    release.handle = handle;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_RELEASE;
    request.release = &release;
    send_request(&client->channel, &request, -1, NULL);
}

void channel_wake_daemon(ck_client *client)
{
    _Atomic uint32_t *asleep = &client->channel.ring->daemon_asleep;
    /* Pairs with the daemon's fence between setting the flag and its last look at the tail. */
    atomic_thread_fence(memory_order_seq_cst);
    if (!atomic_load_explicit(asleep, memory_order_relaxed) || !atomic_exchange(asleep, 0))
        return;
    Wire__Empty wake = WIRE__EMPTY__INIT;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_WAKE;
    request.wake = &wake;
    send_request(&client->channel, &request, -1, NULL);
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
