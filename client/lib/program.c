#include "client/lib/program.h"

#include "client/lib/builder.h"
#include "client/lib/compose.h"
#include "proto/ir/tensor.h"

#include <stdio.h>

static void destroy(ck_client *client, object *base)
{
    program *self = (program *)base;
    for (uint32_t i = 0; i < self->ir->constant_count && self->constants[i]; i++)
        object_release(client, &self->constants[i]->object);
    free(self->constants);
    ir_program_free(self->ir);
    free(self);
}

static const object_class program_class = {"program", destroy};

static ck_status retain_constants(ck_client *client, program *self, ck_error *err)
{
    for (uint32_t i = 0; i < self->ir->constant_count; i++) {
        char name[32];
        snprintf(name, sizeof name, "constant %u", i);
        buffer *found;
        CK_TRY(compose_find_constant(client, &self->ir->constants[i], name, &found, err));
        if (!buffer_is_constant(found))
            return ck_fail(err, CK_ERR_INVALID,
                           "%s is not in a constant buffer: make it an input, or create it with "
                           "ck_tensor_create_constant()",
                           name);
        object_retain(&found->object);
        self->constants[i] = found;
    }
    return CK_OK;
}

ck_status program_find(ck_client *client, ck_program id, program **out, ck_error *err)
{
    object *found;
    CK_TRY(object_find(client, &program_class, id, NULL, &found, err));
    *out = (program *)found;
    return CK_OK;
}

ck_status program_wrap(ir_program *ir, program **out, ck_error *err)
{
    program *self = malloc(sizeof *self + ir->value_count * sizeof(ir_shape));
    buffer **constants = calloc(ir->constant_count + 1, sizeof(buffer *));
    if (!self || !constants) {
        free(self);
        free(constants);
        ir_program_free(ir);
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for a program");
    }
    *self = (program){{.class = &program_class, .references = 1}, ir, constants, .bound = false};
    *out = self;
    return CK_OK;
}

ck_status program_build(ck_client *client, const ck_builder *builder, program **out, ck_error *err)
{
    ir_program *ir;
    program *self;
    CK_TRY(builder_finish(builder, &ir, err));
    CK_TRY(program_wrap(ir, &self, err));
    const ck_status status = retain_constants(client, self, err);
    if (status == CK_OK)
        *out = self;
    else
        destroy(client, &self->object);
    return status;
}

ck_status program_send(ck_client *client, program *self, ck_error *err)
{
    for (unsigned losses = 0;;) {
        CK_TRY(recovery_reach_daemon(client, err));
        const supply_item missing = supply_find(client, self, NULL, 0);
        if (!missing.object)
            return CK_OK;
        CK_TRY(supply_send(client, missing, &losses, err));
    }
}

/* A run's tensors as the daemon names them, and the buffers that they borrow. */
typedef struct operands {
    buffer *buffers[RING_MAX_TENSORS];
    ck_tensor views[RING_MAX_TENSORS];
    ck_ticket created_after[RING_MAX_TENSORS];
} operands;

static ck_status translate(ck_client *client, const program *self, const ck_tensor *tensors,
                           uint32_t count, operands *out, ck_error *err)
{
    for (uint32_t i = 0; i < count; i++) {
        const bool written = program_writes(self, i);
        const char *name = program_tensor_name(self, i);
        ck_tensor *view = &out->views[i];
        *view = tensors[i];
        buffer *found;
        CK_TRY((written ? buffer_find_output : buffer_find_view)(client, view, name, &found, err));
        out->buffers[i] = found;
        out->created_after[i] = ticket_on_ring(client, found->created_after);
        view->buffer = buffer_handle(found);
        view->offset += found->block ? found->block->offset : 0;
    }
    return CK_OK;
}

static ck_status infer_shapes(program *self, const ck_tensor *tensors, uint32_t count,
                              ck_error *err)
{
    int64_t sizes[IR_MAX_SIZES];
    const size_t bytes = self->ir->size_count * sizeof *sizes;
    CK_TRY(ir_bind_sizes(self->ir, tensors, count, sizes, err));
    if (!self->bound || memcmp(sizes, self->sizes, bytes) != 0) {
        uint64_t cost;
        self->bound = false;
        CK_TRY(ir_infer(self->ir, sizes, self->shapes, &cost, err));
        memcpy(self->sizes, sizes, bytes);
        self->bound = true;
    }
    return CK_OK;
}

/* Either submits the run, or waits for one thing that is in its way and leaves *ticket at 0. While
 * the daemon is away the run joins those that it left, and recovery sends what they all need. */
static ck_status try_submit(ck_client *client, program *self, const ck_tensor *tensors,
                            uint32_t count, unsigned *losses, ck_ticket *ticket, ck_error *err)
{
    operands run;
    CK_TRY(recovery_reach_ring(client, err));
    CK_TRY(translate(client, self, tensors, count, &run, err));
    CK_TRY(infer_shapes(self, tensors, count, err));
    CK_TRY(ir_check_outputs(self->ir, self->shapes, tensors + self->ir->input_count, err));
    for (uint32_t i = 0; i < count; i++)
        if (spoil_is_present(&run.buffers[i]->spoil))
            CK_TRY(spoil_check(client, run.buffers[i], spoil_range_of(&run.views[i]), true, err));
    const supply_item missing = supply_find(client, self, run.buffers, count);
    if (missing.object && client->channel.state == CHANNEL_OPEN)
        return supply_send(client, missing, losses, err);

    ring_entry entry = {self->object.handle, 0, count, run.views, run.created_after};
    CK_TRY(ticket_issue(client, &entry, self, run.buffers, ticket, err));
    if (!*ticket)
        return CK_OK;
    self->object.last_use = *ticket;
    for (uint32_t i = 0; i < count; i++) {
        run.buffers[i]->object.last_use = *ticket;
        if (program_writes(self, i))
            run.buffers[i]->last_write = *ticket;
    }
    return CK_OK;
}

ck_status program_submit(ck_client *client, program *self, const ck_tensor *tensors, size_t count,
                         ck_ticket *out, ck_error *err)
{
    CK_TRY(ir_check_count(self->ir, count, err));
    ck_status status = CK_OK;
    unsigned losses = 0;
    object_retain(&self->object);
    for (*out = 0; status == CK_OK && !*out;)
        status = try_submit(client, self, tensors, (uint32_t)count, &losses, out, err);
    object_release(client, &self->object);
    object_collect(client);
    return status;
}

static ck_status create_locked(ck_client *client, const ck_builder *builder, ck_program *out,
                               ck_error *err)
{
    program *self;
    CK_TRY(program_build(client, builder, &self, err));
    const ck_status status = program_send(client, self, err);
    if (status == CK_OK)
        return object_offer(client, &self->object, out, err);
    object_release(client, &self->object);
    return status;
}

ck_status ck_program_create(ck_client *client, const ck_builder *builder, ck_program *out,
                            ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    *out = 0;
    CK_TRY(client_lock(client, err));
    return client_unlock(client, create_locked(client, builder, out, err));
}

ck_status ck_program_free(ck_client *client, ck_program id, ck_error *err)
{
    CK_TRY(client_lock(client, err));
    program *found;
    const ck_status status = program_find(client, id, &found, err);
    if (status == CK_OK)
        object_withdraw(client, &found->object);
    return client_unlock(client, status);
}

static ck_status describe_outputs(program *self, ck_tensor *tensors, size_t count, ck_error *err)
{
    const ir_program *ir = self->ir;
    CK_TRY(ir_check_count(ir, count, err));
    for (uint32_t i = 0; i < ir->input_count; i++) {
        uint64_t extent;
        CK_TRY(tensor_check(&tensors[i], ir->inputs[i].name, UINT64_MAX, &extent, err));
    }
    CK_TRY(infer_shapes(self, tensors, (uint32_t)count, err));
    for (uint32_t i = 0; i < ir->output_count; i++) {
        const ir_shape *shape = &self->shapes[ir->outputs[i].value - 1];
        tensors[ir->input_count + i] = ck_tensor_view(0, 0, shape->type, shape->rank, shape->dims);
    }
    return CK_OK;
}

ck_status ck_program_outputs(ck_client *client, ck_program id, ck_tensor *tensors, size_t count,
                             ck_error *err)
{
    CLIENT_REQUIRE(tensors, err);
    CK_TRY(client_lock(client, err));
    program *found;
    ck_status status = program_find(client, id, &found, err);
    if (status == CK_OK)
        status = describe_outputs(found, tensors, count, err);
    return client_unlock(client, status);
}

ck_status ck_submit(ck_client *client, ck_program id, const ck_tensor *tensors, size_t count,
                    ck_ticket *out, ck_error *err)
{
    CLIENT_REQUIRE(tensors, err);
    CLIENT_REQUIRE(out, err);
    CK_TRY(client_lock(client, err));
    program *found;
    ck_status status = program_find(client, id, &found, err);
    if (status == CK_OK)
        status = program_submit(client, found, tensors, count, out, err);
    return client_unlock(client, status);
}

ck_status ck_run(ck_client *client, ck_program id, const ck_tensor *tensors, size_t count,
                 ck_error *err)
{
    ck_ticket ticket = 0;
    CK_TRY(ck_submit(client, id, tensors, count, &ticket, err));
    return ck_wait(client, ticket, CK_FOREVER, err);
}
