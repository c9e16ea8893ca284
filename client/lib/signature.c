#include "client/lib/signature.h"

#include "client/lib/program.h"
#include "proto/ir/rules.h"

#include <stdlib.h>

typedef struct writer {
    const ir_program *ir;
    int64_t symbols[IR_MAX_SIZES];
    char *text; /* where the next string goes */
} writer;

static const char *keep(writer *self, const char *text)
{
    const char *start = self->text;
    self->text = stpcpy(self->text, text) + 1;
    return start;
}

typedef enum notation { DECLARED, INFERRED } notation;

static int64_t length_of(const writer *self, int64_t length, notation dims)
{
    if (length >= 0)
        return length;
    int64_t code = -1;
    for (uint32_t i = 0; i < self->ir->size_count; i++) {
        if (self->ir->sizes[i].function)
            continue;
        if (dims == DECLARED ? length == -1 - (int64_t)i
                             : length != IR_UNKNOWN && length == self->symbols[i])
            return code;
        code--;
    }
    return CK_LENGTH_DERIVED;
}

static ck_port port_of(writer *self, const char *name, const ir_shape *shape, notation dims,
                       bool is_written)
{
    ck_port port = {keep(self, name), shape->type, shape->rank, .is_written = is_written};
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        port.shape[axis] = length_of(self, shape->dims[axis], dims);
    return port;
}

static ck_status assemble(writer *self, const ir_shape *shapes, const char *reference,
                          ck_signature **out, ck_error *err)
{
    const ir_program *ir = self->ir;
    const size_t port_count = ir->input_count + ir->output_count;
    ck_signature *whole =
        malloc(sizeof *whole + ir->size_count * (sizeof(ck_named_size) + IR_NAME_SIZE) +
               port_count * (sizeof(ck_port) + IR_NAME_SIZE) + CK_REFERENCE_SIZE);
    if (!whole)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for a program's signature");
    ck_named_size *sizes = (ck_named_size *)(whole + 1);
    ck_port *inputs = (ck_port *)(sizes + ir->size_count), *outputs = inputs + ir->input_count;
    self->text = (char *)(inputs + port_count);
    *whole = (ck_signature){
        keep(self, reference), 0, ir->input_count, ir->output_count, sizes, inputs, outputs};
    for (const ir_size *each = ir->sizes; each < ir->sizes + ir->size_count; each++)
        if (!each->function)
            sizes[whole->size_count++] = (ck_named_size){keep(self, each->name), each->max};
    for (uint32_t i = 0; i < ir->input_count; i++)
        inputs[i] = port_of(self, ir->inputs[i].name, &ir->inputs[i].shape, DECLARED,
                            ir->inputs[i].written);
    for (uint32_t i = 0; i < ir->output_count; i++)
        outputs[i] =
            port_of(self, ir->outputs[i].name, &shapes[ir->outputs[i].value - 1], INFERRED, true);
    *out = whole;
    return CK_OK;
}

ck_status signature_of(const ir_program *ir, const char *reference, ck_signature **out,
                       ck_error *err)
{
    writer self = {ir};
    CK_TRY(ir_symbolic_sizes(ir, self.symbols, err));
    ir_shape *shapes = malloc(ir->value_count * sizeof *shapes);
    if (!shapes)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for a program's shapes");
    uint64_t cost;
    ck_status status = ir_infer(ir, self.symbols, shapes, &cost, err);
    if (status == CK_OK)
        status = assemble(&self, shapes, reference, out, err);
    free(shapes);
    return status;
}

ck_status ck_program_signature(ck_client *client, ck_program id, ck_signature **out, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    *out = NULL;
    CK_TRY(client_lock(client, err));
    program *found;
    ck_status status = program_find(client, id, &found, err);
    if (status == CK_OK)
        status = signature_of(found->ir, found->origin.reference.text, out, err);
    return client_unlock(client, status);
}

void ck_signature_free(ck_signature *signature)
{
    free(signature);
}
