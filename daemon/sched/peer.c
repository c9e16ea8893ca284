#include "daemon/sched/peer.h"

#include "daemon/fail.h"
#include "daemon/log.h"
#include "daemon/plan/explanation.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

ck_status peer_create(int socket, peer **out, ck_error *err)
{
    struct ucred identity = {0};
    socklen_t length = sizeof identity;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &identity, &length) != 0) {
        const ck_status status = fail_errno(err, "cannot identify the peer");
        close(socket);
        return status;
    }
    peer *self = malloc(sizeof *self);
    if (!self) {
        close(socket);
        return fail_no_host_memory(err);
    }
    *self = (peer){socket, identity.uid, identity.pid, PTHREAD_MUTEX_INITIALIZER, 1};
    *out = self;
    return CK_OK;
}

peer *peer_retain(peer *self)
{
    self->references++;
    return self;
}

void peer_release(peer *self)
{
    if (--self->references == 0) {
        roster_leave(self);
        close(self->socket);
        quota_close(self->account);
        free(self->reply.bytes);
        explanation_free(self->explanation);
        explanation_free(self->explained);
        free(self);
    }
}

bool peer_is_privileged(const peer *self)
{
    return self->user == 0 || self->user == geteuid();
}

ck_status peer_reply(peer *self, const Wire__Reply *reply, const int *fds, size_t fd_count,
                     ck_error *err)
{
    pthread_mutex_lock(&self->sending);
    const ck_status status =
        frame_write(&self->reply, self->socket, &reply->base, fds, fd_count, err);
    pthread_mutex_unlock(&self->sending);
    return status;
}

static void interject(peer *self, const ProtobufCMessage *message)
{
    pthread_mutex_lock(&self->sending);
    if (self->reply.sent == 0)
        (void)frame_send(self->socket, message, NULL, 0, false, NULL);
    pthread_mutex_unlock(&self->sending);
}

void peer_wake(peer *self)
{
    interject(self, NULL);
}

void peer_expel(peer *self, const ck_error *cause)
{
    log_line(LOG_WARNING, "dropped process %d of user %u: %s", self->pid, self->user,
             cause->message);
    Wire__Reply reply = WIRE__REPLY__INIT;
    reply.status = cause->status;
    reply.message = (char *)cause->message;
    interject(self, &reply.base);
    shutdown(self->socket, SHUT_RDWR);
}
