#include "daemon/plan/recipe.h"

#include "daemon/fail.h"

#include <stdlib.h>

ck_status recipe_create(handle_table *handles, const Wire__CreateProgram *message,
                        bool keeps_message, recipe **out, ck_error *err)
{
    const size_t bytes = keeps_message ? wire__create_program__get_packed_size(message) : 0;
    const size_t list_bytes = message->n_constants * sizeof(holding);
    quota_charge *charge;
    CK_TRY(quota_take_overhead(handles->account, list_bytes + bytes, &charge, err));
    recipe *self = malloc(sizeof *self + list_bytes + bytes);
    if (!self) {
        quota_release(charge);
        return fail_no_host_memory(err);
    }
    *self = (recipe){.references = 1, .charge = charge, .message_bytes = bytes};
    if (keeps_message) {
        self->message = (uint8_t *)self->constants + list_bytes;
        wire__create_program__pack(message, self->message);
    }
    for (size_t i = 0; i < message->n_constants; i++) {
        const uint64_t id = message->constants[i]->buffer;
        holding *next = &self->constants[self->count];
        if ((self->count > 0 && next[-1].id == id) || !handles_find(handles, id, next))
            continue;
        if (next->buffer && next->buffer->residence == RESIDES_CONSTANT)
            self->count++;
        else
            holding_release(next);
    }
    *out = self;
    return CK_OK;
}

recipe *recipe_retain(recipe *self)
{
    if (self)
        self->references++;
    return self;
}

void recipe_release(recipe *self)
{
    if (!self || --self->references > 0)
        return;
    for (size_t i = 0; i < self->count; i++)
        holding_release(&self->constants[i]);
    quota_release(self->charge);
    free(self);
}
