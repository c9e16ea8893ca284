#include "daemon/server/publishing.h"

#include "daemon/fail.h"

#include <inttypes.h>
#include <sys/socket.h>

/* With the groups that the process had when it connected. */
static ck_status identify(const peer *link, bundle *room, store_user *out, ck_error *err)
{
    struct ucred identity;
    socklen_t length = sizeof identity, bytes = 0;
    if (getsockopt(link->socket, SOL_SOCKET, SO_PEERCRED, &identity, &length) != 0)
        return fail_errno(err, "cannot identify the client");
    (void)getsockopt(link->socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &bytes); /* gives the size */
    gid_t *groups = bundle_take(room, sizeof *groups + bytes);
    if (!groups)
        return fail_no_host_memory(err);
    groups[0] = identity.gid;
    if (bytes && getsockopt(link->socket, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &bytes) != 0)
        return fail_errno(err, "cannot learn the client's groups");
    *out = (store_user){link->user, groups, 1 + bytes / sizeof *groups};
    return CK_OK;
}

static ck_status check_publishable(const holding *held, uint64_t id, uid_t user, ck_error *err)
{
    if (!held->program)
        return ck_fail(err, CK_ERR_HANDLE, "unknown program handle %" PRIu64, id);
    if (held->published && user != 0 && user != held->published->label.owner)
        return ck_fail(err, CK_ERR_PERMISSION, "only the owner of %s may publish it again",
                       held->published->label.name);
    return CK_OK;
}

ck_status publishing_publish(request *self, const caller *from, ck_error *err)
{
    const Wire__Publish *wanted = self->message->publish;
    holding held = {0};
    store_version *version = NULL;
    (void)handles_find(&from->client->handles, wanted->program, &held);
    ck_status status = check_publishable(&held, wanted->program, from->peer->user, err);
    if (status == CK_OK)
        status = store_publish(&from->services->store, from->peer->user, wanted, held.program,
                               from->service->index, &version, err);
    if (status == CK_OK)
        status = store_describe(version, &self->room, &self->reply, err);
    store_release(version);
    holding_release(&held);
    return status;
}

static ck_status describe(request *self, store_version *version, ck_error *err)
{
    const ProtobufCBinaryData *stored = &version->manifest->description;
    uint8_t *copy = bundle_copy(&self->room, stored->data, stored->len);
    CK_TRY(store_describe(version, &self->room, &self->reply, err));
    self->reply.description = (ProtobufCBinaryData){stored->len, copy};
    return CK_OK;
}

ck_status publishing_open(request *self, const caller *from, ck_error *err)
{
    const Wire__Open *wanted = self->message->open;
    holding made = {.id = wanted->handle};
    store_user user;
    if (made.id)
        CK_TRY(handles_check_new(&from->client->handles, made.id, err));
    CK_TRY(identify(from->peer, &self->room, &user, err));
    CK_TRY(store_find(&from->services->store, &user, wanted->reference, &made.published, err));
    ck_status status = made.id ? store_load(made.published, &from->service->programs,
                                            from->service->index, &made.program, err)
                               : CK_OK;
    if (status == CK_OK)
        status = describe(self, made.published, err);
    if (status == CK_OK && made.id)
        return handles_hold(&from->client->handles, &made, err);
    holding_release(&made);
    return status;
}

ck_status publishing_unpublish(const request *self, const caller *from, ck_error *err)
{
    return store_unpublish(&from->services->store, from->peer->user,
                           self->message->unpublish->reference, err);
}

ck_status publishing_list(request *self, const caller *from, ck_error *err)
{
    store_user user;
    CK_TRY(identify(from->peer, &self->room, &user, err));
    return store_list(&from->services->store, &user, &self->room, &self->reply, err);
}
