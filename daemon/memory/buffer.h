/* Shared and device buffers, and what constants have in common with them. Creating one is slow, and
 * gives the caller one reference. */
#pragma once

#include "daemon/memory/memory.h"

/* A constant's place on the device. Guarded by residents_lock, as is its block. */
typedef struct buffer_stay {
    uint64_t pins, last_use;
    bool is_loading;
    bool is_fetched; /* the porter needs it */
    bool is_leaving; /* the porter needs its room */
    struct buffer *prev, *next;
} buffer_stay;

typedef struct buffer {
    uint64_t id; /* never reused, but a shared buffer has the same on every device */
    uint64_t address, bytes;
    residence residence;
    _Atomic uint64_t references;
    _Atomic uint64_t handles; /* of a constant */
    memory *home;
    pool_block *block;    /* unless it is shared */
    void *host;           /* if it is */
    uint64_t charged;     /* to shared_bytes */
    quota_charge *charge; /* released with it */
    buffer_stay stay;
    reaper_job destroy;
} buffer;

/* It reads as zeros. */
ck_status buffer_create_device(memory *home, uint64_t bytes, buffer **out, ck_error *err);

/* Checks a client's memfd, and maps it. `fd` stays the caller's. */
ck_status buffer_create_shared(memory *home, int fd, uint64_t bytes, buffer **out, ck_error *err);

/* The same in two steps, for a memfd of the daemon's that is mapped before it has a client. */
ck_status buffer_map_spare(memory *home, int fd, uint64_t bytes, buffer **out, ck_error *err);
void buffer_charge_spare(buffer *self);

/* The same shared buffer for another device. The two share one charge. */
ck_status buffer_share_again(const buffer *source, memory *home, buffer **out, ck_error *err);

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
