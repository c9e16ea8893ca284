#include "daemon/server/intake.h"

#include "daemon/fail.h"
#include "daemon/server/discard.h"
#include "proto/memfd.h"

#include <sys/socket.h>

#define FREE_FRAME_BYTES 256 /* so that Wake and Release take no lock, and are never refused */

ck_status intake_open(peer *from, quota_book *book, ck_error *err)
{
    /* Or reading would drop urgent data, and close what descriptors it carries. */
    if (setsockopt(from->socket, SOL_SOCKET, SO_OOBINLINE, &(int){1}, sizeof(int)) != 0)
        return fail_errno(err, "cannot prepare its socket");
    CK_TRY(quota_open(book, from->user, from->pid, &from->account, err));
    return quota_connect(from->account, err);
}

static int vet(void *owner, int fd, bool has_room)
{
    const peer *from = owner;
    if (has_room && memfd_has_seals(fd))
        return fd;
    discard_descriptor(from->user, fd);
    return -1;
}

static void discard_descriptors(frame_reader *frame, const peer *from)
{
    for (int *fd = frame->fds; fd < frame->fds + frame->fd_count; fd++) {
        if (*fd >= 0)
            discard_descriptor(from->user, *fd);
        *fd = -1;
    }
}

static void charge(intake *self, const peer *from)
{
    frame_reader *frame = &self->frame;
    quota_release(self->charge);
    self->charge = NULL;
    const quota_claim claim = {
        {[QUOTA_DESCRIPTORS] = frame->fd_count,
         [QUOTA_OVERHEAD] = frame->length > FREE_FRAME_BYTES ? frame_footprint(frame) : 0}};
    if (self->refusal.status == CK_OK && (claim.of[QUOTA_DESCRIPTORS] || claim.of[QUOTA_OVERHEAD]))
        (void)quota_take(from->account, &claim, &self->charge, &self->refusal);
    if (self->refusal.status != CK_OK) {
        discard_descriptors(frame, from);
        frame_skip(frame);
        self->message = NULL;
    }
}

ck_status intake_read(intake *self, peer *from, ck_error *err)
{
    CK_TRY(discard_check_backlog(from->user, err));
    CK_TRY(frame_read_vetted(&self->frame, from->socket, vet, from, &self->is_whole, err));
    if (self->is_whole && self->refusal.status == CK_OK) {
        ProtobufCMessage *message = NULL;
        CK_TRY(frame_unpack(&self->frame, &wire__request__descriptor, &message, err));
        self->message = (Wire__Request *)message;
    }
    charge(self, from);
    return CK_OK;
}

void intake_reset(intake *self, const peer *from)
{
    discard_descriptors(&self->frame, from);
    frame_reset(&self->frame);
    quota_release(self->charge);
    *self = (intake){0};
}
