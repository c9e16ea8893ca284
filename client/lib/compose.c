#include "client/lib/compose.h"

#include "client/lib/builder.h"
#include "client/lib/program.h"
#include "proto/ir/rules.h"

#include <inttypes.h>
#include <stdlib.h>

#define LENT (UINT64_C(1) << 63) /* handles count up from 1 */

ck_status compose_find_constant(ck_client *client, const ck_tensor *tensor, const char *name,
                                buffer **out, ck_error *err)
{
    if (!(tensor->buffer & LENT))
        return buffer_find_view(client, tensor, name, out, err);
    const uint64_t place = tensor->buffer & ~LENT, index = place % IR_MAX_CONSTANTS;
    program *lender;
    if (program_find(client, place / IR_MAX_CONSTANTS, &lender, NULL) != CK_OK ||
        index >= lender->ir->constant_count || !lender->constants[index])
        return ck_fail(err, CK_ERR_HANDLE,
                       "%s is unknown: its program was freed, or this client never made it", name);
    *out = lender->constants[index];
    return CK_OK;
}

typedef struct inlining {
    ck_builder *builder;
    const ir_program *ir;
    int64_t sizes[IR_MAX_SIZES]; /* the builder's, or CK_SIZE_UNKNOWN until an input gives one */
    ck_value values[];           /* the builder's, by the program's numbers; 0 stays 0 */
} inlining;

static ck_status check_kind(const ck_tensor *given, const ir_input *input, ck_error *err)
{
    if (given->type == input->shape.type && given->rank == input->shape.rank)
        return CK_OK;
    return ck_fail(err, CK_ERR_INVALID, "input %s is %s with %u axes, but must be %s with %u",
                   input->name, ck_type_name(given->type), given->rank,
                   ck_type_name(input->shape.type), input->shape.rank);
}

static ck_status read_free_sizes(inlining *self, const ir_input *input, ck_value value,
                                 ck_error *err)
{
    ck_tensor given;
    CK_TRY(ck_builder_shape(self->builder, value, &given, err));
    CK_TRY(check_kind(&given, input, err));
    for (uint32_t axis = 0; axis < given.rank; axis++) {
        const int64_t declared = input->shape.dims[axis], length = given.shape[axis];
        if (length == CK_SIZE_UNKNOWN)
            return ck_fail(err, CK_ERR_INVALID, "no size describes axis %u of input %s", axis,
                           input->name);
        if (declared >= 0 || self->ir->sizes[-1 - declared].function)
            continue;
        const ir_size *size = &self->ir->sizes[-1 - declared];
        if (length > size->max)
            return ck_fail(err, CK_ERR_LIMIT,
                           "input %s makes %s %" PRId64 "; the limit is %" PRId64, input->name,
                           size->name, length, size->max);
        if (self->sizes[-1 - declared] == CK_SIZE_UNKNOWN)
            self->sizes[-1 - declared] = length;
    }
    return CK_OK;
}

static ck_status check_lengths(const inlining *self, const ir_input *input, ck_value value,
                               ck_error *err)
{
    ck_tensor given;
    CK_TRY(ck_builder_shape(self->builder, value, &given, err));
    for (uint32_t axis = 0; axis < given.rank; axis++) {
        const int64_t wanted = ir_size_value(input->shape.dims[axis], self->sizes);
        if (given.shape[axis] != wanted && wanted >= 0)
            return ck_fail(err, CK_ERR_INVALID,
                           "axis %u of input %s must always have the length %" PRId64, axis,
                           input->name, wanted);
        if (given.shape[axis] != wanted)
            return ck_fail(err, CK_ERR_INVALID,
                           "axis %u of input %s must have the size that the other inputs give it",
                           axis, input->name);
    }
    return CK_OK;
}

static ck_status bind_inputs(inlining *self, const ck_value *inputs, ck_error *err)
{
    const ir_program *ir = self->ir;
    for (uint32_t i = 0; i < ir->size_count; i++)
        self->sizes[i] = CK_SIZE_UNKNOWN;
    for (uint32_t i = 0; i < ir->input_count; i++)
        CK_TRY(read_free_sizes(self, &ir->inputs[i], self->values[1 + i] = inputs[i], err));
    for (uint32_t i = 0; i < ir->size_count; i++) {
        const ir_size *size = &ir->sizes[i];
        if (size->function)
            self->sizes[i] = ck_builder_size_of(self->builder, size->function,
                                                ir_size_value(size->operands[0], self->sizes),
                                                ir_size_value(size->operands[1], self->sizes));
    }
    for (uint32_t i = 0; i < ir->input_count; i++)
        CK_TRY(check_lengths(self, &ir->inputs[i], inputs[i], err));
    return CK_OK;
}

static void add_constants(inlining *self, ck_program id)
{
    for (uint32_t i = 0; i < self->ir->constant_count; i++) {
        ck_tensor view = self->ir->constants[i];
        view.buffer = LENT | (id * IR_MAX_CONSTANTS + i);
        self->values[1 + self->ir->input_count + i] = ck_builder_constant(self->builder, &view);
    }
}

static void add_ops(inlining *self)
{
    static const ck_value no_gate[GATE_OPERANDS];
    for (const ir_op *each = self->ir->ops; each < self->ir->ops + self->ir->op_count; each++) {
        ir_op op = ir_op_bound(each, self->sizes);
        for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
            op.operands[i] = self->values[op.operands[i]];
        const ck_value first = builder_add_gated(self->builder, &op, no_gate);
        for (unsigned i = 0; i < ir_op_result_count(each); i++)
            self->values[each->result + i] = first + i;
    }
}

static ck_status expand(inlining *self, ck_program id, ck_value *values, ck_error *err)
{
    const ir_program *ir = self->ir;
    CK_TRY(bind_inputs(self, values, err));
    add_constants(self, id);
    add_ops(self);
    if (ir->reproducible)
        ck_builder_reproducible(self->builder);
    for (uint32_t i = 0; i < ir->output_count; i++)
        values[ir->input_count + i] = self->values[ir->outputs[i].value];
    /* It reports the builder's mistake, if there was one. */
    return ck_builder_shape(self->builder, self->values[ir->value_count], &(ck_tensor){0}, err);
}

static ck_status call_locked(ck_builder *builder, ck_client *client, ck_program id,
                             ck_value *values, size_t count, ck_error *err)
{
    program *called;
    CK_TRY(program_find(client, id, &called, err));
    CK_TRY(ir_check_count(called->ir, count, err));
    if (*called->origin.reference.text)
        return ck_fail(err, CK_ERR_UNSUPPORTED,
                       "%s was opened by name, so its weights stay in the daemon: call the model "
                       "as it was loaded or built, or run this one after yours",
                       called->origin.reference.text);
    inlining *self = calloc(1, sizeof *self + (called->ir->value_count + 1) * sizeof(ck_value));
    if (!self)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory to call a program");
    self->builder = builder;
    self->ir = called->ir;
    const ck_status status = expand(self, id, values, err);
    free(self);
    return status;
}

ck_status ck_builder_call(ck_builder *builder, ck_client *client, ck_program id, ck_value *values,
                          size_t count, ck_error *err)
{
    CLIENT_REQUIRE(values, err);
    CK_TRY(client_lock(client, err));
    return client_unlock(client, call_locked(builder, client, id, values, count, err));
}
