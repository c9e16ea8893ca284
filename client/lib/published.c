#include "client/lib/published.h"

#include "client/lib/answer.h"
#include "client/lib/signature.h"

#include <stdio.h>

static ck_status check_text(const char *text, const char *what, ck_error *err)
{
    if (!text)
        return ck_fail(err, CK_ERR_INVALID, "%s is NULL", what);
    if (strnlen(text, CK_REFERENCE_SIZE) == CK_REFERENCE_SIZE)
        return ck_fail(err, CK_ERR_INVALID, "the %s has %zu bytes; a name must have 1 to %d", what,
                       strlen(text), CK_MAX_NAME);
    return CK_OK;
}

static ck_status read_origin(const Wire__Reply *reply, program_origin *out, ck_error *err)
{
    if (reply->n_versions != 1)
        return ck_fail(err, CK_ERR_PROTOCOL, "the daemon's reply lacks the version");
    const Wire__Version *version = reply->versions[0];
    snprintf(out->reference.text, sizeof out->reference.text, "%s@%s", version->name,
             version->hash);
    out->owner = version->owner;
    return CK_OK;
}

static ck_status parse_description(const Wire__Reply *reply, ir_program **out, ck_error *err)
{
    Wire__CreateProgram *message =
        wire__create_program__unpack(NULL, reply->description.len, reply->description.data);
    if (!message)
        return ck_fail(err, CK_ERR_PROTOCOL, "the program's description cannot be unpacked");
    const ck_status status = ir_program_parse(message, out, err);
    wire__create_program__free_unpacked(message, NULL);
    return status;
}

static Wire__Request request_to_open(Wire__Open *open, const char *reference)
{
    wire__open__init(open);
    open->reference = (char *)reference;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_OPEN;
    request.open = open;
    return request;
}

/* Gives the description, and the daemon's new handle unless that is NULL. May wait. */
static ck_status open_version(ck_client *client, const char *reference, uint64_t *handle,
                              program_origin *origin, ir_program **ir, ck_error *err)
{
    CK_TRY(check_text(reference, "reference", err));
    Wire__Open open;
    const Wire__Request request = request_to_open(&open, reference);
    channel_question question = {&request, .new_handle = handle ? &open.handle : NULL};
    channel_reply reply;
    CK_TRY(channel_ask(client, &question, &reply, err));
    ck_status status = read_origin(reply.message, origin, err);
    if (status == CK_OK)
        status = parse_description(reply.message, ir, err);
    frame_reset(&reply.frame);
    if (status != CK_OK)
        channel_release(client, open.handle);
    if (handle)
        *handle = open.handle;
    return status;
}

ck_status published_post_reopening(ck_client *client, const program *self, channel_reply *reply,
                                   ck_error *err)
{
    Wire__Open open;
    const Wire__Request request = request_to_open(&open, self->origin.reference.text);
    return channel_post(client, &(channel_question){&request, .new_handle = &open.handle}, reply,
                        err);
}

ck_status published_check_reopening(ck_client *client, const program *self,
                                    const channel_reply *reply, ck_error *err)
{
    program_origin found;
    ck_status status = read_origin(reply->message, &found, err);
    if (status == CK_OK && found.owner != self->origin.owner) /* the hash is no signature */
        status = ck_fail(err, CK_ERR_NOT_FOUND, "%s was unpublished, and is now another user's",
                         found.reference.text);
    if (status != CK_OK)
        channel_release(client, reply->handle);
    return status;
}

static ck_status open_locked(ck_client *client, const char *reference, ck_program *out,
                             ck_error *err)
{
    uint64_t handle;
    program_origin origin;
    ir_program *ir = NULL;
    program *self;
    CK_TRY(open_version(client, reference, &handle, &origin, &ir, err));
    const ck_status status = program_wrap(ir, &self, err);
    if (status != CK_OK) {
        channel_release(client, handle);
        return status;
    }
    self->origin = origin;
    self->object.handle = handle;
    return object_offer(client, &self->object, out, err);
}

ck_status ck_program_open(ck_client *client, const char *reference, ck_program *out, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    *out = 0;
    CK_TRY(client_lock(client, err));
    return client_unlock(client, open_locked(client, reference, out, err));
}

ck_status ck_published_signature(ck_client *client, const char *reference, ck_signature **out,
                                 ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    *out = NULL;
    program_origin origin;
    ir_program *ir = NULL;
    CK_TRY(client_lock(client, err));
    CK_TRY(client_unlock(client, open_version(client, reference, NULL, &origin, &ir, err)));
    const ck_status status = signature_of(ir, origin.reference.text, out, err);
    ir_program_free(ir);
    return status;
}

static ck_status publish_retained(ck_client *client, program *self, Wire__Publish *wanted,
                                  ck_reference *out, ck_error *err)
{
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_PUBLISH;
    request.publish = wanted;
    channel_question question = {&request};
    channel_reply reply;
    ck_status status;
    do { /* a new daemon needs the program first, and a second publication changes nothing */
        CK_TRY(program_send(client, self, err));
        wanted->program = self->object.handle;
        question.connection = client->channel.connection;
        status = channel_ask(client, &question, &reply, err);
    } while (status == CK_ERR_RESTARTED && question.losses < CHANNEL_MOST_LOSSES);
    CK_TRY(status);
    program_origin origin;
    status = read_origin(reply.message, &origin, err);
    frame_reset(&reply.frame);
    if (status == CK_OK && out)
        *out = origin.reference;
    return status;
}

ck_status ck_program_publish(ck_client *client, ck_program id, const char *name,
                             const ck_publish_options *options, ck_reference *out, ck_error *err)
{
    const ck_publish_options defaults = ck_publish_defaults();
    options = options ? options : &defaults;
    CK_TRY(client_check_size(options->size, sizeof *options, "ck_publish_defaults", err));
    CK_TRY(check_text(name, "name", err));
    Wire__Publish wanted = WIRE__PUBLISH__INIT;
    wanted.name = (char *)name;
    wanted.readers = options->readers;
    wanted.group = options->group;

    CK_TRY(client_lock(client, err));
    program *self;
    ck_status status = program_find(client, id, &self, err);
    if (status == CK_OK) {
        object_retain(&self->object);
        status = publish_retained(client, self, &wanted, out, err);
        object_release(client, &self->object);
    }
    return client_unlock(client, status);
}

ck_status ck_unpublish(ck_client *client, const char *reference, ck_error *err)
{
    CK_TRY(check_text(reference, "reference", err));
    Wire__Unpublish wanted = WIRE__UNPUBLISH__INIT;
    wanted.reference = (char *)reference;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_UNPUBLISH;
    request.unpublish = &wanted;
    channel_question question = {&request};
    const ck_status status = answer_question(client, &question, NULL, err);
    /* The daemon may have done it, and died before it could say so. */
    return status == CK_ERR_NOT_FOUND && question.losses ? CK_OK : status;
}

ck_status ck_published_list(ck_client *client, ck_version_list **out, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    *out = NULL;
    Wire__Empty empty = WIRE__EMPTY__INIT;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_LIST_PUBLISHED;
    request.list_published = &empty;
    channel_reply reply;
    CK_TRY(answer_ask(client, &request, &reply, err));

    const size_t count = reply.message->n_versions;
    void *room;
    CK_TRY(answer_adopt(&reply, sizeof **out + count * (sizeof(ck_version) + sizeof(void *)), &room,
                        err));
    *out = room;
    ck_version *items = (ck_version *)(*out + 1);
    const ck_version **pointers = (const ck_version **)(items + count);
    for (size_t i = 0; i < count; i++) {
        const Wire__Version *from = reply.message->versions[i];
        items[i] = (ck_version){.name = from->name,
                                .hash = from->hash,
                                .damage = from->damage,
                                .is_current = from->is_current,
                                .is_loaded = from->is_loaded,
                                .owner = from->owner,
                                .readers = (ck_readers)from->readers,
                                .group = from->group,
                                .published_at = from->published_at,
                                .bytes = from->bytes,
                                .handles = from->handles};
        pointers[i] = &items[i];
    }
    **out = (ck_version_list){count, pointers};
    return CK_OK;
}

void ck_version_list_free(ck_version_list *list)
{
    answer_free(list);
}
