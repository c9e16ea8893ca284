#include "daemon/server/move.h"

#include "daemon/fail.h"
#include "daemon/log.h"
#include "daemon/memory/constant.h"
#include "daemon/plan/recipe.h"

#include <stdlib.h>

typedef struct mover {
    service *to;
    const peer *link;
    handle_table copies; /* of constants, by the original's id */
} mover;

static bool is_resident(constant_list constants)
{
    const bool pinned = residency_try_pin(constants, true);
    if (pinned)
        residency_unpin(constants);
    return pinned;
}

/* What is in use goes ahead, so that no run waits for it, or finds no room. The rest goes when it
 * is needed. */
static ck_status bring_along(constant_list originals, constant_list copies, ck_error *err)
{
    if (!is_resident(originals))
        return CK_OK;
    residency_prefetch(copies);
    if (!is_resident(copies))
        return ck_fail(err, CK_ERR_NO_MEMORY, "its constants do not fit there");
    return CK_OK;
}

static ck_status copy_constant(mover *self, buffer *original, buffer **out, ck_error *err)
{
    if (handles_find_buffer(&self->copies, original->id, "", out, NULL) == CK_OK)
        return CK_OK;
    buffer *copy = NULL;
    CK_TRY(constant_copy(original, &self->to->memory, self->link->account, &copy, err));
    CK_TRY(handles_add(&self->copies, original->id, copy, NULL, err));
    CK_TRY(bring_along((constant_list){&original, 1}, (constant_list){&copy, 1}, err));
    *out = buffer_retain(copy);
    return CK_OK;
}

/* Gives the constants the handles that they had when the program was made. */
static ck_status lay_out_constants(mover *self, const recipe *source, handle_table *handles,
                                   ck_error *err)
{
    for (const holding *each = source->constants; each < source->constants + source->count;
         each++) {
        if (handles_has(handles, each->id))
            continue;
        holding copy = {.id = each->id};
        CK_TRY(copy_constant(self, each->buffer, &copy.buffer, err));
        copy.charge = quota_retain(each->charge);
        CK_TRY(handles_hold(handles, &copy, err));
    }
    return CK_OK;
}

static ck_status copy_program(mover *self, const holding *original, holding *out, ck_error *err)
{
    const recipe *source = original->recipe;
    Wire__CreateProgram *message =
        wire__create_program__unpack(NULL, source->message_bytes, source->message);
    if (!message)
        return fail_no_host_memory(err);
    handle_table handles;
    handles_init(&handles);
    handles.account = self->link->account;
    ck_status status = lay_out_constants(self, source, &handles, err);
    if (status == CK_OK)
        status = service_make_program(self->to, self->link, &handles, message, out, err);
    handles_destroy(&handles);
    wire__create_program__free_unpacked(message, NULL);
    CK_TRY(status);
    return bring_along(placement_constants(&original->program->placement),
                       placement_constants(&out->program->placement), err);
}

static ck_status copy_published(mover *self, const holding *original, holding *out, ck_error *err)
{
    out->published = store_retain(original->published);
    CK_TRY(store_load(out->published, &self->to->programs, self->to->index, &out->program, err));
    return bring_along(placement_constants(&original->program->placement),
                       placement_constants(&out->program->placement), err);
}

static ck_status copy_object(mover *self, const holding *original, holding *out, ck_error *err)
{
    if (original->published)
        return copy_published(self, original, out, err);
    if (original->program)
        return copy_program(self, original, out, err);
    if (original->buffer->residence == RESIDES_CONSTANT)
        return copy_constant(self, original->buffer, &out->buffer, err);
    if (original->buffer->residence == RESIDES_HOST)
        return buffer_share_again(original->buffer, &self->to->memory, &out->buffer, err);
    return ck_fail(err, CK_ERR_UNSUPPORTED, "it holds a device buffer");
}

static ck_status copy_all(move *self, mover *tools, const caller *who, ck_error *err)
{
    session *start = NULL;
    CK_TRY(handles_list(&who->client->handles, &self->held, &self->held_count, err));
    CK_TRY(session_copy(who->client->session, &self->to->memory, &start, err));
    CK_TRY(client_create(who->peer, start, &self->successor, err));
    for (const holding *each = self->held; each < self->held + self->held_count; each++) {
        holding copy = {.id = each->id, .charge = quota_retain(each->charge)};
        const ck_status status = copy_object(tools, each, &copy, err);
        if (status != CK_OK) {
            holding_release(&copy);
            return status;
        }
        CK_TRY(handles_hold(&self->successor->handles, &copy, err));
    }
    return CK_OK;
}

void move_prepare(move *self, const caller *who)
{
    mover tools = {self->to, who->peer};
    handles_init(&tools.copies);
    self->outcome.status = copy_all(self, &tools, who, &self->outcome);
    handles_destroy(&tools.copies);
}

static void switch_over(move *self, caller *who)
{
    for (const holding *each = self->held; each < self->held + self->held_count; each++)
        if (!handles_has(&who->client->handles, each->id))
            handles_release(&self->successor->handles, each->id);

    self->successor->awaits_predecessor = true;
    who->client->successor = self->successor;
    scheduler_notify(&who->service->scheduler, who->client, CLIENT_FINISHES);
    scheduler_notify(&self->to->scheduler, self->successor, CLIENT_STAYS);
    who->service->clients--;
    self->to->clients++;
    who->service = self->to;
    who->client = self->successor;
    who->standing.demand_ns = 0;
}

void move_finish(move *self, caller *who, bool is_wanted)
{
    if (self->outcome.status != CK_OK && !who->standing.has_failed_to_move)
        log_line(LOG_INFO, "process %d stays on device %u, though device %u has less to do: %s",
                 who->peer->pid, who->service->index, self->to->index, self->outcome.message);
    who->standing.has_failed_to_move = self->outcome.status != CK_OK;
    if (self->outcome.status == CK_OK && is_wanted)
        switch_over(self, who);
    else if (self->successor)
        client_release(self->successor);

    for (size_t i = 0; i < self->held_count; i++)
        holding_release(&self->held[i]);
    free(self->held);
    *self = (move){0};
}
