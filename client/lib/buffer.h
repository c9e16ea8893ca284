/* The user's buffers, and how the daemon sees them. */
#pragma once

#include "client/lib/arena.h"
#include "client/lib/object.h"
#include "client/lib/spoil.h"

typedef struct buffer {
    object object;
    Wire__CreateBuffer__Kind kind;
    uint64_t bytes;
    ck_ticket created_after; /* a shared buffer's bytes were another's up to this run */
    ck_ticket last_write;
    arena_block *block; /* of a shared buffer, which has no handle of its own in the daemon */
    int fd;             /* of a constant, kept for the next connection */
    spoil spoil;
} buffer;

static inline bool buffer_is_constant(const buffer *self)
{
    return self->kind == WIRE__CREATE_BUFFER__KIND__CONSTANT;
}

/* Of a shared buffer. */
static inline char *buffer_memory(const buffer *self)
{
    return self->block->arena->memory + self->block->offset;
}

/* Borrows a buffer that this process may use. `name` is the operand's, or NULL. */
ck_status buffer_find(ck_client *client, ck_buffer id, const char *name, buffer **out,
                      ck_error *err);

/* The same, for a tensor, which it checks against the buffer. */
ck_status buffer_find_view(ck_client *client, const ck_tensor *tensor, const char *name,
                           buffer **out, ck_error *err);

/* The same, for one that a run writes. */
ck_status buffer_find_output(ck_client *client, const ck_tensor *tensor, const char *name,
                             buffer **out, ck_error *err);

/* The daemon's handle. On a new connection it is a dead one, until the buffer is sent again. */
static inline uint64_t buffer_handle(const buffer *self)
{
    return self->block ? self->block->arena->handle : self->object.handle;
}

/* CK_ERR_LOST, for a device buffer whose daemon has gone. `name` is the operand's, or NULL. */
ck_status buffer_refuse_lost(const buffer *self, const char *name, ck_error *err);

/* As ck_buffer_create_constant(), of a memfd from memfd_start_constant(), which it takes over. The
 * client must not be locked. */
ck_status buffer_adopt_constant(ck_client *client, int fd, uint64_t bytes, ck_buffer *out,
                                ck_error *err);
