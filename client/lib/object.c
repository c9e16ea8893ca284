#include "client/lib/object.h"

#include <inttypes.h>
#include <utlist.h>

ck_status object_offer(ck_client *client, object *self, uint64_t *id, ck_error *err)
{
    static _Atomic uint64_t last_id;
    self->id = ++last_id;
    HASH_ADD(hh, client->objects, id, sizeof self->id, self);
    if (!TABLE_ADDED(self)) {
        object_release(client, self);
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for another handle");
    }
    *id = self->id;
    return CK_OK;
}

ck_status object_find(ck_client *client, const object_class *class, uint64_t id, const char *name,
                      object **out, ck_error *err)
{
    object *found;
    HASH_FIND(hh, client->objects, &id, sizeof id, found);
    if (!found || found->class != class)
        return ck_fail(err, CK_ERR_HANDLE,
                       "%s%s%s %" PRIu64 " is unknown: it was freed, or this client never made it",
                       name ? name : "", name ? ": " : "", class->noun, id);
    *out = found;
    return CK_OK;
}

void object_withdraw(ck_client *client, object *self)
{
    HASH_DEL(client->objects, self);
    object_release(client, self);
}

void object_withdraw_all(ck_client *client)
{
    object *each = client->objects;
    HASH_CLEAR(hh, client->objects);
    for (object *next; each; each = next) {
        next = each->hh.next;
        object_release(client, each);
    }
    object_collect(client);
}

static void destroy(ck_client *client, object *self)
{
    channel_release(client, self->handle);
    self->class->destroy(client, self);
}

void object_release(ck_client *client, object *self)
{
    if (--self->references)
        return;
    if (ticket_all_finished(client, self->last_use)) {
        destroy(client, self);
    } else {
        self->last_use = client->tickets.submitted; /* keeps the list in order */
        DL_APPEND(client->retiring, self);
    }
}

void object_collect(ck_client *client)
{
    while (client->retiring && ticket_all_finished(client, client->retiring->last_use)) {
        object *oldest = client->retiring;
        DL_DELETE(client->retiring, oldest);
        destroy(client, oldest);
    }
}
