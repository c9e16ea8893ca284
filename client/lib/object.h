/* What buffers and programs have in common: the user's handle, the daemon's, and a lifetime. */
#pragma once

#include "client/lib/client.h"
#include "client/lib/table.h"

typedef struct object object;

typedef struct object_class {
    const char *noun;
    void (*destroy)(ck_client *client, object *self);
} object_class;

/* The first member of each. */
struct object {
    const object_class *class;
    uint64_t id;     /* the user's handle, unique in the process */
    uint64_t handle; /* the daemon's, if channel_knows() it */
    uint64_t references;
    ck_ticket last_use;
    UT_hash_handle hh;
    object *prev, *next; /* while it is retiring */
};

/* Gives the caller's reference to the user, as a handle. After a failure it is released. */
ck_status object_offer(ck_client *client, object *self, uint64_t *id, ck_error *err);

/* Borrows the object behind a user's handle. `name` is the operand's, or NULL. */
ck_status object_find(ck_client *client, const object_class *class, uint64_t id, const char *name,
                      object **out, ck_error *err);

/* Takes the handle back from the user, and releases its reference. */
void object_withdraw(ck_client *client, object *self);
void object_withdraw_all(ck_client *client);

static inline void object_retain(object *self)
{
    self->references++;
}

/* An object without references goes once its runs have finished. The socket and the ring are not
 * ordered with each other, so an earlier Release could overtake them. */
void object_release(ck_client *client, object *self);

/* Destroys the objects whose runs have finished since. */
void object_collect(ck_client *client);
