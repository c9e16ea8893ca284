/* The memory that a client starts with: its ring and a first shared buffer, both mapped for the
 * device. A session serves one client only, who may keep its own mapping for ever. */
#pragma once

#include "daemon/memory/buffer.h"
#include "proto/ring.h"

#define SESSION_ARENA_BYTES (UINT64_C(1) << 20)

typedef struct session {
    memory *home;
    ring *ring;
    uint64_t completions_address; /* as the device sees them */
    buffer *arena;                /* NULL once the client has taken it */
    int ring_fd, arena_fd;        /* -1 once they have been sent */
    struct session *next;
} session;

/* These three are slow. A copy is the same ring, for another device, without the buffer. */
ck_status session_copy(const session *source, memory *home, session **out, ck_error *err);
ck_status session_create(memory *home, session **out, ck_error *err);
void session_destroy(session *self);

void session_close_files(session *self);
