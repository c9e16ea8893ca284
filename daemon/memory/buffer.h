/* Shared and device buffers, and what constants have in common with them. Creating one is slow, and
 * gives the caller one reference. */
#pragma once

#include "daemon/memory/memory.h"

typedef struct buffer {
    uint64_t id; /* never reused */
    uint64_t address, bytes;
    residence residence;
    _Atomic uint64_t references;
    _Atomic uint64_t handles; /* of a constant */
    memory *home;
    pool_block *block; /* unless it is shared */
    void *host;        /* if it is */
    uint64_t charged;  /* to shared_bytes */
    reaper_job destroy;
} buffer;

/* It reads as zeros. */
ck_status buffer_create_device(memory *home, uint64_t bytes, buffer **out, ck_error *err);

/* Checks a client's memfd, counts it against the limit and maps it. `fd` stays the caller's. */
ck_status buffer_create_shared(memory *home, int fd, uint64_t bytes, buffer **out, ck_error *err);

/* The same in two steps, for a memfd of the daemon's that is mapped before it has a client. */
ck_status buffer_map_spare(memory *home, int fd, uint64_t bytes, buffer **out, ck_error *err);
void buffer_charge_spare(buffer *self);

/* Starts a buffer that `destroy` will be given on the reaper's thread. */
void buffer_init(buffer *self, memory *home, residence where, uint64_t bytes,
                 void (*destroy)(void *self));

static inline buffer *buffer_retain(buffer *self)
{
    atomic_fetch_add_explicit(&self->references, 1, memory_order_relaxed);
    return self;
}

/* Never slow. NULL is allowed. */
void buffer_release(buffer *self);

/* Checks that a tensor lies in the buffer, and gives its view and its extent in bytes. */
ck_status buffer_view(const buffer *self, const ck_tensor *tensor, const char *name, view *out,
                      uint64_t *extent, ck_error *err);
