#include "daemon/server/connection.h"

#include "daemon/fail.h"
#include "daemon/server/discard.h"
#include "daemon/server/intake.h"
#include "daemon/server/move.h"
#include "daemon/server/turn.h"

#include <utlist.h>

#define FRAMES_PER_TURN 16 /* then other connections get theirs */

struct connection {
    uv_poll_t poll;
    int events; /* that the poll is watching */
    turn turn;
    caller caller;
    bool welcomed;

    /* Reading goes on while a request is served, so that a Wake need not wait for an upload. */
    intake arriving; /* once it is whole, it may have to wait for the current one */
    request current;
    move move; /* which is served as a request would be */
    enum { IDLE, SERVING, REPLYING } state;

    client_fate fate; /* anything but CLIENT_STAYS means that it is ending */
    bool poll_closed;
    connection **list, *prev, *next;
};

static void advance(connection *self);

static void free_if_unused(connection *self)
{
    if (!self->poll_closed || self->state == SERVING)
        return;
    caller *who = &self->caller;
    if (who->client)
        scheduler_notify(&who->service->scheduler, who->client, self->fate);
    if (who->service)
        who->service->clients--;
    intake_reset(&self->arriving, who->peer);
    bundle_clear(&self->current.room);
    peer_release(who->peer);
    free(self);
}

static void on_poll_closed(uv_handle_t *handle)
{
    connection *self = handle->data;
    self->poll_closed = true;
    free_if_unused(self);
}

static void end(connection *self, client_fate fate)
{
    if (self->fate != CLIENT_STAYS)
        return;
    self->fate = fate;
    self->caller.peer->is_gone = fate == CLIENT_LEAVES;
    if (fate == CLIENT_LEAVES)
        discard_unread(self->caller.peer->socket);
    DL_DELETE(*self->list, self);
    uv_close((uv_handle_t *)&self->poll, on_poll_closed);
}

static void drop(connection *self, const ck_error *cause)
{
    if (cause->status != CK_ERR_DISCONNECTED)
        peer_expel(self->caller.peer, cause);
    end(self, CLIENT_LEAVES);
}

void connection_drain(connection *self)
{
    end(self, CLIENT_FINISHES);
}

/* While the socket is full, the state stays REPLYING. */
static ck_status send_reply(connection *self, ck_error *err)
{
    request *done = &self->current;
    if (!self->caller.client || (!self->welcomed && done->reply.status != CK_OK)) {
        *err = done->err;
        return err->status;
    }
    const ck_status status =
        peer_reply(self->caller.peer, &done->reply, done->reply_fds, done->reply_fd_count, err);
    if (status != CK_OK)
        return status == CK_ERR_TIMEOUT ? CK_OK : status;
    if (!self->welcomed)
        session_close_files(self->caller.client->session);
    bundle_clear(&done->room);
    self->welcomed = true;
    self->state = IDLE;
    return CK_OK;
}

static void serve(void *owner)
{
    connection *self = owner;
    if (self->move.to)
        move_prepare(&self->move, &self->caller);
    else
        request_serve(&self->current, &self->caller);
}

static void on_served(void *owner)
{
    connection *self = owner;
    self->state = self->move.to ? IDLE : REPLYING;
    if (self->move.to)
        move_finish(&self->move, &self->caller, self->fate == CLIENT_STAYS);
    if (self->fate == CLIENT_STAYS)
        advance(self);
    else
        free_if_unused(self);
}

connection *connection_next(const connection *self)
{
    return self->next;
}

caller *connection_caller(connection *self)
{
    return self->welcomed ? &self->caller : NULL;
}

bool connection_is_idle(const connection *self)
{
    return self->state == IDLE;
}

bool connection_is_moving(const connection *self)
{
    return self->move.to != NULL;
}

void connection_move(connection *self, service *to)
{
    self->move.to = to;
    self->state = SERVING;
    turn_queue(self->poll.loop, &self->turn);
}

static void wake_device(connection *self)
{
    scheduler_notify(&self->caller.service->scheduler, self->caller.client, CLIENT_STAYS);
    balancer_stir(&self->caller.services->balancer);
}

static ck_status start_request(connection *self, ck_error *err)
{
    request *next = &self->current;
    next->message = self->arriving.message;
    CK_TRY(request_admit(next, &self->caller, err));
    next->frame = self->arriving.frame;
    next->charge = self->arriving.charge;
    self->arriving = (intake){0};
    if (request_is_slow(next)) {
        self->state = SERVING;
        turn_queue(self->poll.loop, &self->turn);
        return CK_OK;
    }
    request_serve(next, &self->caller);
    self->state = REPLYING;
    return send_reply(self, err);
}

static ck_status refuse_request(connection *self, ck_error *err)
{
    request_refuse(&self->current, &self->arriving.refusal);
    intake_reset(&self->arriving, self->caller.peer);
    self->state = REPLYING;
    return send_reply(self, err);
}

static bool has_no_reply(const Wire__Request *message)
{
    return message && (message->kind_case == WIRE__REQUEST__KIND_WAKE ||
                       message->kind_case == WIRE__REQUEST__KIND_RELEASE);
}

static bool can_handle_arrival(const connection *self)
{
    return self->arriving.is_whole &&
           (self->state == IDLE || (self->welcomed && has_no_reply(self->arriving.message)));
}

static ck_status handle_arrival(connection *self, ck_error *err)
{
    const Wire__Request *message = self->arriving.message;
    client *asking = self->caller.client;
    if (!message)
        return refuse_request(self, err);
    CK_TRY(request_check(&self->caller, message, self->arriving.frame.fd_count, err));
    if (!asking || !has_no_reply(message))
        return start_request(self, err);
    if (message->kind_case == WIRE__REQUEST__KIND_WAKE)
        wake_device(self);
    else
        handles_release(&asking->handles, message->release->handle);
    intake_reset(&self->arriving, self->caller.peer);
    return CK_OK;
}

static ck_status exchange(connection *self, ck_error *err)
{
    if (self->state == REPLYING)
        CK_TRY(send_reply(self, err));
    for (int frames = 0; frames < FRAMES_PER_TURN; frames++) {
        if (!self->arriving.is_whole)
            CK_TRY(intake_read(&self->arriving, self->caller.peer, err));
        if (!can_handle_arrival(self))
            break;
        CK_TRY(handle_arrival(self, err));
    }
    return CK_OK;
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)events;
    if (status < 0)
        end(poll->data, CLIENT_LEAVES);
    else
        advance(poll->data);
}

static void advance(connection *self)
{
    ck_error err;
    if (exchange(self, &err) != CK_OK) {
        drop(self, &err);
        return;
    }
    const int events =
        (self->arriving.is_whole ? 0 : UV_READABLE) | (self->state == REPLYING ? UV_WRITABLE : 0);
    if (events != self->events)
        uv_poll_start(&self->poll, events, on_ready);
    self->events = events;
}

ck_status connection_open(uv_loop_t *loop, int socket, service_list *services, connection **list,
                          ck_error *err)
{
    peer *link = NULL;
    CK_TRY(peer_create(socket, &link, err));
    connection *self = calloc(1, sizeof *self);
    const int code = self ? uv_poll_init(loop, &self->poll, socket) : UV_ENOMEM;
    if (code != 0) {
        peer_release(link);
        free(self);
        return ck_fail(err, CK_ERR_SYSTEM, "cannot watch its socket: %s", uv_strerror(code));
    }
    self->poll.data = self;
    self->turn = (turn){serve, on_served, self, link->user};
    self->caller = (caller){.services = services, .peer = link};
    self->list = list;
    DL_APPEND(*list, self);
    ck_error refusal;
    if (intake_open(link, &services->quotas, &refusal) == CK_OK)
        advance(self); /* its Hello has usually arrived already */
    else
        drop(self, &refusal);
    return CK_OK;
}
