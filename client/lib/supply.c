#include "client/lib/supply.h"

#include "client/lib/published.h"

#include <sys/param.h>

static supply_item first_unknown(const ck_client *client, buffer *const *buffers, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (!channel_knows(client, buffer_handle(buffers[i])))
            return (supply_item){&buffers[i]->object, false};
    return (supply_item){0};
}

supply_item supply_find(const ck_client *client, program *code, buffer *const *buffers,
                        uint32_t count)
{
    if (channel_knows(client, code->object.handle))
        return first_unknown(client, buffers, count);
    const supply_item constant = first_unknown(
        client, code->constants, program_was_opened(code) ? 0 : code->ir->constant_count);
    return constant.object ? constant : (supply_item){&code->object, true};
}

static ck_status post_buffer(ck_client *client, const buffer *self, channel_reply *reply,
                             ck_error *err)
{
    const arena *home = self->block ? self->block->arena : NULL;
    return channel_post_buffer(client, self->kind, home ? home->bytes : MAX(self->bytes, 1),
                               home ? home->fd : self->fd, reply, err);
}

static ck_status post_program(ck_client *client, const program *self, channel_reply *reply,
                              ck_error *err)
{
    if (program_was_opened(self))
        return published_post_reopening(client, self, reply, err);
    Wire__Request request = WIRE__REQUEST__INIT;
    request.kind_case = WIRE__REQUEST__KIND_CREATE_PROGRAM;
    CK_TRY(ir_program_encode(self->ir, &request.create_program, err));
    Wire__CreateProgram *message = request.create_program;
    for (uint32_t i = 0; i < self->ir->constant_count; i++)
        message->constants[i]->buffer = buffer_handle(self->constants[i]);
    const channel_question question = {&request, .new_handle = &message->handle};
    const ck_status status = channel_post(client, &question, reply, err);
    free(message);
    return status;
}

ck_status supply_post(ck_client *client, supply_item item, supply_errand *errand, ck_error *err)
{
    CK_TRY(item.is_program ? post_program(client, (program *)item.object, &errand->reply, err)
                           : post_buffer(client, (buffer *)item.object, &errand->reply, err));
    object_retain(item.object);
    errand->item = item;
    return CK_OK;
}

ck_status supply_accept(ck_client *client, supply_errand *errand, ck_error *err)
{
    CK_TRY(channel_outcome(&errand->reply, err));
    object *made = errand->item.object;
    uint64_t *kept = &made->handle;
    if (errand->item.is_program && program_was_opened((program *)made))
        CK_TRY(published_check_reopening(client, (program *)made, &errand->reply, err));
    else if (!errand->item.is_program && ((buffer *)made)->block)
        kept = &((buffer *)made)->block->arena->handle;
    channel_settle(client, kept, errand->reply.handle);
    return CK_OK;
}

void supply_drop(ck_client *client, supply_errand *errand)
{
    frame_reset(&errand->reply.frame);
    if (errand->item.object)
        object_release(client, errand->item.object);
    *errand = (supply_errand){0};
}

ck_status supply_send(ck_client *client, supply_item item, unsigned *losses, ck_error *err)
{
    if (client->channel.awaited) {
        channel_sleep(client, CHANNEL_NEVER);
        return CK_OK;
    }
    supply_errand errand = {0};
    CK_TRY(supply_post(client, item, &errand, err));
    channel_await_reply(client, &errand.reply);
    const ck_status status =
        channel_may_repeat(&errand.reply, losses) ? CK_OK : supply_accept(client, &errand, err);
    supply_drop(client, &errand);
    return status;
}
