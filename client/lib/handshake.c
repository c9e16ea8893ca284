#include "client/lib/handshake.h"

#include "client/lib/arena.h"
#include "client/lib/client.h"
#include "client/lib/poller.h"
#include "proto/memfd.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static struct ucred listener_of(int socket)
{
    struct ucred identity = {.uid = (uid_t)-1};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &identity, &(socklen_t){sizeof identity});
    return identity;
}

/* Anyone can take over a path in /tmp once its daemon has gone, and would be sent the client's
 * memory. Root stands for systemd too. */
static ck_status check_successor(const ck_client *client, const handshake *self, ck_error *err)
{
    const uid_t user = listener_of(client->channel.socket).uid;
    if (!client->channel.connection || user == self->user || user == 0 || user == geteuid())
        return CK_OK;
    return ck_fail(err, CK_ERR_PERMISSION,
                   "user %u listens there now, where the daemon was user %u's", user, self->user);
}

static ck_status greet(ck_client *client, handshake *self, ck_error *err)
{
    Wire__Hello hello = WIRE__HELLO__INIT;
    hello.version = WIRE_VERSION;
    hello.device = client->settings.device;
    hello.label = client->settings.label;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_HELLO;
    request.hello = &hello;
    /* A client that has had a ring has arenas too. */
    const channel_question question = {
        &request, .new_handle = client->channel.ring ? NULL : &hello.first_buffer};
    return channel_post(client, &question, &self->reply, err);
}

ck_status handshake_begin(ck_client *client, handshake *self, ck_error *err)
{
    address *where = &client->settings.address;
    if (!client->channel.connection && where->is_default)
        CK_TRY(address_choose(NULL, where, err)); /* a late daemon may take either place */
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return error_of_system("create a socket", err);
    client->channel.socket = fd;
    if (connect(fd, (const struct sockaddr *)&where->socket, sizeof where->socket) != 0)
        return errno == EAGAIN ? CK_ERR_TIMEOUT : address_explain(where, errno, err);
    CK_TRY(check_successor(client, self, err));
    CK_TRY(poller_add_socket(client, err));
    return greet(client, self, err);
}

static ck_status map_ring(handshake *self, int fd, ck_error *err)
{
    void *memory;
    if (!(self->mapping = calloc(1, sizeof *self->mapping)))
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory to keep track of a ring");
    self->mapping->references = 1;
    CK_TRY(memfd_map(fd, sizeof(ring), &memory, err));
    self->mapping->ring = memory;
    return CK_OK;
}

ck_status handshake_accept(ck_client *client, handshake *self, ck_error *err)
{
    CK_TRY(channel_outcome(&self->reply, err));
    const Wire__Welcome *welcome = self->reply.message->welcome;
    frame_reader *frame = &self->reply.frame;
    if (!welcome || frame->fd_count == 0)
        return ck_fail(err, CK_ERR_PROTOCOL, "what listens at %s is not ckd: it sent no ring",
                       client->settings.address.socket.sun_path);
    if (welcome->version != WIRE_VERSION)
        return ck_fail(err, CK_ERR_PROTOCOL,
                       "the daemon speaks protocol version %u, and this library %d",
                       welcome->version, WIRE_VERSION);
    CK_TRY(map_ring(self, frame->fds[0], err));
    if (frame->fd_count > 1 && self->reply.handle) {
        const channel_gift gift = {frame->fds[1], self->reply.handle, welcome->first_buffer_bytes};
        CK_TRY(arena_adopt(client, &gift, err));
        frame->fds[1] = -1;
    }
    self->instance = welcome->instance;
    self->user = listener_of(client->channel.socket).uid;
    if (!client->channel.connection)
        address_anchor(&client->settings.address);
    frame_reset(frame);
    return CK_OK;
}

void handshake_reset(handshake *self)
{
    frame_reset(&self->reply.frame);
    channel_release_mapping(self->mapping);
    self->reply = (channel_reply){0};
    self->mapping = NULL;
}
