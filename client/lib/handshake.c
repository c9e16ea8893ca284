/* Opening and closing the channel. */
#include "client/lib/client.h"
#include "proto/clock.h"
#include "proto/memfd.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* Returns an errno. connect() blocks while the listener's backlog is full. */
static int connect_until(int socket, const struct sockaddr_un *to, uint64_t deadline)
{
    do {
        if (deadline != CHANNEL_NEVER) {
            const uint64_t now = clock_ns(), us = deadline > now ? (deadline - now) / 1000 + 1 : 1;
            const struct timeval left = {(time_t)(us / 1000000), (suseconds_t)(us % 1000000)};
            setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &left, sizeof left);
        }
        if (connect(socket, (const struct sockaddr *)to, sizeof *to) == 0)
            return 0;
    } while (errno == EINTR);
    return errno;
}

static ck_status dial(ck_client *client, uint64_t deadline, ck_error *err)
{
    const int fd = client->channel.socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return error_of_system("create a socket", err);
    pthread_mutex_unlock(&client->lock);
    const int cause = connect_until(fd, &client->address.socket, deadline);
    ck_status status = cause ? CK_ERR_TIMEOUT : CK_OK;
    if (cause && cause != EAGAIN)
        status = address_explain(&client->address, cause, err);
    pthread_mutex_lock(&client->lock);
    return status;
}

static ck_status accept_welcome(ck_client *client, channel_reply *reply, channel_gift *gift,
                                ck_error *err)
{
    const Wire__Welcome *welcome = reply->message->welcome;
    if (!welcome || reply->frame.fd_count == 0)
        return ck_fail(err, CK_ERR_PROTOCOL, "what listens at %s is not ckd: it sent no ring",
                       client->address.socket.sun_path);
    if (welcome->version != WIRE_VERSION)
        return ck_fail(err, CK_ERR_PROTOCOL,
                       "the daemon speaks protocol version %u, and this library %d",
                       welcome->version, WIRE_VERSION);
    void *memory;
    CK_TRY(memfd_map(reply->frame.fds[0], sizeof(ring), &memory, err));
    client->channel.ring = memory;
    if (reply->frame.fd_count > 1) {
        gift->bytes = welcome->first_buffer_bytes;
        gift->fd = reply->frame.fds[1];
        reply->frame.fds[1] = -1;
    }
    return CK_OK;
}

static ck_status greet(ck_client *client, uint64_t deadline, channel_gift *gift, ck_error *err)
{
    Wire__Hello hello = WIRE__HELLO__INIT;
    hello.version = WIRE_VERSION;
    hello.device = client->device;
    hello.first_buffer = gift->handle;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_HELLO;
    request.hello = &hello;

    channel_reply reply;
    CK_TRY(channel_ask(client, &request, -1, deadline, &reply, err));
    const ck_status status = accept_welcome(client, &reply, gift, err);
    frame_reset(&reply.frame);
    return status;
}

ck_status channel_open(ck_client *client, channel_gift *gift, ck_error *err)
{
    *gift = (channel_gift){.fd = -1, .handle = channel_new_handle(client)};
    const uint64_t deadline = channel_deadline(client->timeout_ms);
    ck_status status = dial(client, deadline, err);
    if (status == CK_OK)
        status = greet(client, deadline, gift, err);
    if (status == CK_ERR_TIMEOUT)
        return ck_fail(err, CK_ERR_CONNECT,
                       "the daemon at %s did not answer within %d ms: it may be failing to start "
                       "(see `journalctl -u ckd`, or its own output)",
                       client->address.socket.sun_path, client->timeout_ms);
    return status;
}

void channel_close(ck_client *client)
{
    channel *self = &client->channel;
    if (self->socket >= 0)
        close(self->socket);
    if (self->ring)
        munmap(self->ring, sizeof(ring));
    frame_reset(&self->reader);
    *self = (channel){
        .socket = -1, .last_handle = self->last_handle, .last_dead_handle = self->last_handle};
}
