/* From a description on the wire to a checked program. */
#include "proto/error.h"
#include "proto/ir/rules.h"
#include "proto/ring.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static ck_status check_counts(const Wire__CreateProgram *message, ck_error *err)
{
    const struct {
        const char *what;
        size_t count, limit;
    } counts[] = {
        {"named sizes", message->n_sizes, IR_MAX_SIZES},
        {"inputs and outputs", message->n_inputs + message->n_outputs, RING_MAX_TENSORS},
        {"constants", message->n_constants, IR_MAX_CONSTANTS},
        {"ops", message->n_ops, IR_MAX_OPS},
    };
    for (size_t i = 0; i < CK_COUNTOF(counts); i++)
        if (counts[i].count > counts[i].limit)
            return ck_fail(err, CK_ERR_LIMIT, "the program has %zu %s; the limit is %zu",
                           counts[i].count, counts[i].what, counts[i].limit);
    if (!message->n_outputs)
        return ck_fail(err, CK_ERR_INVALID, "the program has no output");
    return CK_OK;
}

/* Zeroed, and in one block with its arrays. */
static ir_program *allocate(const Wire__CreateProgram *message)
{
    ir_program *program = calloc(
        1, sizeof *program + message->n_sizes * sizeof(ir_size) +
               message->n_inputs * sizeof(ir_input) + message->n_constants * sizeof(ck_tensor) +
               message->n_ops * sizeof(ir_op) + message->n_outputs * sizeof(ir_output));
    if (!program)
        return NULL;
    program->size_count = (uint32_t)message->n_sizes;
    program->input_count = (uint32_t)message->n_inputs;
    program->constant_count = (uint32_t)message->n_constants;
    program->op_count = (uint32_t)message->n_ops;
    program->output_count = (uint32_t)message->n_outputs;
    program->sizes = (ir_size *)(program + 1);
    program->inputs = (ir_input *)(program->sizes + program->size_count);
    program->constants = (ck_tensor *)(program->inputs + program->input_count);
    program->ops = (ir_op *)(program->constants + program->constant_count);
    program->outputs = (ir_output *)(program->ops + program->op_count);
    return program;
}

ck_status ir_copy_name(char *to, const char *name, const char *what, ck_error *err)
{
    const size_t length = name ? strlen(name) : 0;
    if (!length)
        return ck_fail(err, CK_ERR_INVALID, "%s has no name", what);
    if (length >= IR_NAME_SIZE)
        return ck_fail(err, CK_ERR_LIMIT, "the name of %s has %zu bytes; the limit is %d", what,
                       length, IR_NAME_SIZE - 1);
    memcpy(to, name, length + 1);
    return CK_OK;
}

static ck_status parse_size(ir_program *program, uint32_t index, const Wire__Size *from,
                            ck_error *err)
{
    ir_size *size = &program->sizes[index];
    CK_TRY(ir_copy_name(size->name, from->name, "a size", err));
    if (from->max < 0)
        return ck_fail(err, CK_ERR_INVALID, "size %s has the negative maximum %" PRId64, size->name,
                       from->max);
    size->max = from->max;
    return CK_OK;
}

static ck_status parse_input(ir_program *program, uint32_t index, const Wire__Input *from,
                             ck_error *err)
{
    ir_input *input = &program->inputs[index];
    CK_TRY(ir_copy_name(input->name, from->name, "an input", err));
    for (uint32_t i = 0; i < index; i++)
        if (strcmp(program->inputs[i].name, input->name) == 0)
            return ck_fail(err, CK_ERR_INVALID, "two inputs are named %s", input->name);
    CK_TRY(tensor_check_kind((ck_type)from->type, from->n_shape, input->name, err));
    input->shape.type = (ck_type)from->type;
    input->shape.rank = (uint32_t)from->n_shape;
    for (uint32_t axis = 0; axis < input->shape.rank; axis++) {
        if (from->shape[axis] < -(int64_t)program->size_count)
            return ck_fail(err, CK_ERR_INVALID,
                           "input %s has %" PRId64
                           " on axis %u, which is none of the %u named sizes",
                           input->name, from->shape[axis], axis, program->size_count);
        input->shape.dims[axis] = from->shape[axis];
    }
    return CK_OK;
}

static ck_status parse_constant(ir_program *program, uint32_t index, const Wire__Constant *from,
                                ck_error *err)
{
    char name[32];
    snprintf(name, sizeof name, "constant %u", index);
    CK_TRY(tensor_check_kind((ck_type)from->type, from->n_shape, name, err));
    if (from->n_strides != from->n_shape)
        return ck_fail(err, CK_ERR_INVALID, "%s has rank %zu, but %zu strides", name, from->n_shape,
                       from->n_strides);
    ck_tensor *constant = &program->constants[index];
    constant->buffer = from->buffer;
    constant->offset = from->offset;
    constant->type = (ck_type)from->type;
    constant->rank = (uint32_t)from->n_shape;
    for (uint32_t axis = 0; axis < constant->rank; axis++) {
        constant->shape[axis] = from->shape[axis];
        constant->strides[axis] = from->strides[axis];
    }
    uint64_t extent;
    CK_TRY(tensor_check(constant, name, UINT64_MAX, &extent, err));
    return tensor_check_operand(constant, name, err);
}

static ck_status parse_operands(ir_op *op, const ir_rules *rules, const Wire__Op *from,
                                ck_error *err)
{
    for (size_t i = 0; i < from->n_operands; i++) {
        if (i >= IR_MAX_OPERANDS || (i >= rules->operand_count && from->operands[i]))
            return ck_fail(err, CK_ERR_INVALID, "it has %zu operands, but takes %u",
                           from->n_operands, rules->operand_count);
        if (from->operands[i] >= op->result)
            return ck_fail(err, CK_ERR_INVALID, "%s is value %u, but only %u come before the op",
                           rules->operand_names[i], from->operands[i], op->result - 1);
        op->operands[i] = from->operands[i];
    }
    for (unsigned i = 0; i < rules->required_count; i++)
        if (!op->operands[i])
            return ck_fail(err, CK_ERR_INVALID, "%s is absent", rules->operand_names[i]);
    return CK_OK;
}

static ck_status parse_attributes(ir_op *op, const ir_rules *rules, const Wire__Op *from,
                                  ck_error *err)
{
    if (from->n_integers != rules->integer_count || from->n_reals != rules->real_count)
        return ck_fail(err, CK_ERR_INVALID,
                       "it has %zu integers and %zu reals, but takes %u and %u", from->n_integers,
                       from->n_reals, rules->integer_count, rules->real_count);
    if (from->type)
        CK_TRY(tensor_check_kind((ck_type)from->type, 0, "the result", err));
    op->type = (ck_type)from->type;

    ir_attributes attributes = {0};
    for (size_t i = 0; i < from->n_integers; i++)
        attributes.integers[i] = from->integers[i];
    for (size_t i = 0; i < from->n_reals; i++)
        attributes.reals[i] = from->reals[i];
    return rules->decode ? rules->decode(&attributes, op, err) : CK_OK;
}

static ck_status parse_op(ir_program *program, uint32_t index, const Wire__Op *from, ck_error *err)
{
    ir_op *op = &program->ops[index];
    op->kind = (ir_kind)from->kind;
    op->result = program->input_count + program->constant_count + index + 1;
    const ir_rules *rules = ir_rules_of(op->kind);
    if (!rules)
        return ck_fail(err, CK_ERR_INVALID, "op %u has the unknown kind %u", index, from->kind);

    ck_status status = parse_operands(op, rules, from, err);
    if (status == CK_OK)
        status = parse_attributes(op, rules, from, err);
    if (status != CK_OK)
        ir_blame_op(program, index, err);
    return status;
}

static ck_status parse_output(ir_program *program, uint32_t index, const Wire__Output *from,
                              ck_error *err)
{
    ir_output *output = &program->outputs[index];
    CK_TRY(ir_copy_name(output->name, from->name, "an output", err));
    output->value = from->value;
    if (output->value <= program->input_count + program->constant_count ||
        output->value > ir_value_count(program))
        return ck_fail(err, CK_ERR_INVALID, "output %s is value %u, which is not an op's result",
                       output->name, output->value);
    for (const ir_output *other = program->outputs; other < output; other++)
        if (other->value == output->value || strcmp(other->name, output->name) == 0)
            return ck_fail(err, CK_ERR_INVALID, "outputs %s and %s have the same %s", other->name,
                           output->name, other->value == output->value ? "value" : "name");
    return CK_OK;
}

/* Checks the ops as far as is possible without sizes, and settles their results' types. */
static ck_status infer_types(ir_program *program, ck_error *err)
{
    ir_shape *shapes = calloc(ir_value_count(program) + 1, sizeof *shapes);
    if (!shapes)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for a program's shapes");
    uint64_t cost;
    const ck_status status = ir_infer(program, NULL, shapes, &cost, err);
    for (uint32_t i = 0; status == CK_OK && i < program->op_count; i++)
        program->ops[i].type = shapes[program->ops[i].result - 1].type;
    free(shapes);
    return status;
}

static ck_status parse_parts(ir_program *program, const Wire__CreateProgram *message, ck_error *err)
{
    for (uint32_t i = 0; i < program->size_count; i++)
        CK_TRY(parse_size(program, i, message->sizes[i], err));
    for (uint32_t i = 0; i < program->input_count; i++)
        CK_TRY(parse_input(program, i, message->inputs[i], err));
    for (uint32_t i = 0; i < program->constant_count; i++)
        CK_TRY(parse_constant(program, i, message->constants[i], err));
    for (uint32_t i = 0; i < program->op_count; i++)
        CK_TRY(parse_op(program, i, message->ops[i], err));
    for (uint32_t i = 0; i < program->output_count; i++)
        CK_TRY(parse_output(program, i, message->outputs[i], err));
    return infer_types(program, err);
}

ck_status ir_program_parse(const Wire__CreateProgram *message, ir_program **out, ck_error *err)
{
    *out = NULL;
    CK_TRY(check_counts(message, err));
    ir_program *program = allocate(message);
    if (!program)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for a program of %zu ops", message->n_ops);
    const ck_status status = parse_parts(program, message, err);
    if (status == CK_OK)
        *out = program;
    else
        ir_program_free(program);
    return status;
}

void ir_program_free(ir_program *program)
{
    free(program);
}
