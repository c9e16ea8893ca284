#include "daemon/sched/session.h"

#include "daemon/fail.h"
#include "proto/memfd.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static ck_status fill(session *self, const session *source, ck_error *err)
{
    device *dev = self->home->dev;
    void *host = NULL;
    if (source) {
        CK_TRY(memfd_map_again(source->ring, sizeof(ring), &host, err));
    } else {
        CK_TRY(memfd_make("ckd-ring", sizeof(ring), &self->ring_fd, err));
        CK_TRY(memfd_map(self->ring_fd, sizeof(ring), &host, err));
    }
    self->ring = host;

    uint64_t address = 0;
    CK_TRY(dev->ops->map(dev, host, (uint64_t)getpagesize(), &address, err));
    self->completions_address = address + offsetof(ring, completions);
    if (source)
        return CK_OK;

    self->ring->daemon_asleep = 1;
    CK_TRY(memfd_make("ckd-shared", SESSION_ARENA_BYTES, &self->arena_fd, err));
    return buffer_map_spare(self->home, self->arena_fd, SESSION_ARENA_BYTES, &self->arena, err);
}

ck_status session_create(memory *home, session **out, ck_error *err)
{
    return session_copy(NULL, home, out, err);
}

ck_status session_copy(const session *source, memory *home, session **out, ck_error *err)
{
    session *self = malloc(sizeof *self);
    if (!self)
        return fail_no_host_memory(err);
    *self = (session){.home = home, .ring_fd = -1, .arena_fd = -1};
    const ck_status status = fill(self, source, err);
    if (status == CK_OK)
        *out = self;
    else
        session_destroy(self);
    return status;
}

void session_close_files(session *self)
{
    if (self->ring_fd >= 0)
        close(self->ring_fd);
    if (self->arena_fd >= 0)
        close(self->arena_fd);
    self->ring_fd = self->arena_fd = -1;
}

void session_destroy(session *self)
{
    session_close_files(self);
    buffer_release(self->arena);
    if (self->completions_address)
        self->home->dev->ops->unmap(self->home->dev, self->ring);
    if (self->ring)
        munmap(self->ring, sizeof(ring));
    free(self);
}
