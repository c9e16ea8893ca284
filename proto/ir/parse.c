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
    return CK_OK;
}

ir_program *ir_program_allocate(const ir_program *counts)
{
    ir_program *program = calloc(
        1, sizeof *program + counts->size_count * sizeof(ir_size) +
               counts->input_count * sizeof(ir_input) + counts->constant_count * sizeof(ck_tensor) +
               counts->op_count * sizeof(ir_op) + counts->output_count * sizeof(ir_output));
    if (!program)
        return NULL;
    *program = *counts;
    program->value_count = 0;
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
    if (from->function) {
        *size = (ir_size){.function = (ck_size_function)from->function,
                          .operands = {from->left, from->right}};
        return ir_size_check(size, index, err);
    }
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
    return ir_check_required(op, err);
}

static ck_status parse_attributes(ir_op *op, const ir_rules *rules, const Wire__Op *from,
                                  ck_error *err)
{
    op->type = (ck_type)from->type;
    if (ir_has_words(op->kind)) {
        if (from->n_integers > rules->word_count || from->n_reals)
            return ck_fail(err, CK_ERR_INVALID,
                           "it has %zu integers and %zu reals, but takes at most %u and 0",
                           from->n_integers, from->n_reals, rules->word_count);
        for (size_t i = 0; i < from->n_integers; i++)
            op->with.words[i] = from->integers[i];
        return CK_OK;
    }
    if (from->n_integers != rules->integer_count || from->n_reals != rules->real_count)
        return ck_fail(err, CK_ERR_INVALID,
                       "it has %zu integers and %zu reals, but takes %u and %u", from->n_integers,
                       from->n_reals, rules->integer_count, rules->real_count);

    ir_attributes attributes = {0};
    for (size_t i = 0; i < from->n_integers; i++)
        attributes.integers[i] = from->integers[i];
    for (size_t i = 0; i < from->n_reals; i++)
        attributes.reals[i] = from->reals[i];
    return rules->decode ? rules->decode(&attributes, op, err) : CK_OK;
}

/* What is known of the values so far, without the sizes' numbers. */
typedef struct survey {
    int64_t sizes[IR_MAX_SIZES];
    ir_shape *shapes;
    ck_value *bases; /* for each, the input that it is or is a writable view of, or else 0 */
    bool appends;
} survey;

static ck_status trace_base(ir_program *program, const ir_op *op, survey *known, ck_error *err)
{
    if (op->kind != CK_OP_APPEND && (!ir_is_view(op->kind) || op->kind == CK_OP_EXPAND))
        return CK_OK;
    const ck_value base = known->bases[op->result - 1] = known->bases[op->operands[0] - 1];
    if (op->kind != CK_OP_APPEND)
        return CK_OK;
    if (!base)
        return ck_fail(err, CK_ERR_INVALID,
                       "the cache must be an input, or a reshape, permute or slice of one");
    program->inputs[base - 1].written = known->appends = true;
    return CK_OK;
}

static ck_status check_op(ir_program *program, ir_op *op, const Wire__Op *from, survey *known,
                          ck_error *err)
{
    const ir_rules *rules = ir_rules_of(op->kind);
    CK_TRY(parse_operands(op, rules, from, err));
    CK_TRY(parse_attributes(op, rules, from, err));
    CK_TRY(ir_op_settle(op, known->shapes, program->size_count, err));
    CK_TRY(ir_op_infer(op, known->sizes, known->shapes, NULL, err));
    op->type = known->shapes[op->result - 1].type;
    program->value_count += ir_op_result_count(op);
    return trace_base(program, op, known, err);
}

static ck_status parse_op(ir_program *program, uint32_t index, const Wire__Op *from, survey *known,
                          ck_error *err)
{
    ir_op *op = &program->ops[index];
    op->kind = (ir_kind)from->kind;
    op->result = program->value_count + 1;
    op->origin = index;
    if (!ir_rules_of(op->kind))
        return ck_fail(err, CK_ERR_INVALID, "op %u has the unknown kind %u", index, from->kind);
    const ck_status status = check_op(program, op, from, known, err);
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
        output->value > program->value_count)
        return ck_fail(err, CK_ERR_INVALID, "output %s is value %u, which is not an op's result",
                       output->name, output->value);
    for (const ir_output *other = program->outputs; other < output; other++)
        if (other->value == output->value || strcmp(other->name, output->name) == 0)
            return ck_fail(err, CK_ERR_INVALID, "outputs %s and %s have the same %s", other->name,
                           output->name, other->value == output->value ? "value" : "name");
    return CK_OK;
}

static ck_status parse_parts(ir_program *program, const Wire__CreateProgram *message, survey *known,
                             ck_error *err)
{
    for (uint32_t i = 0; i < program->size_count; i++)
        CK_TRY(parse_size(program, i, message->sizes[i], err));
    for (uint32_t i = 0; i < program->input_count; i++) {
        CK_TRY(parse_input(program, i, message->inputs[i], err));
        known->bases[i] = i + 1;
    }
    for (uint32_t i = 0; i < program->constant_count; i++)
        CK_TRY(parse_constant(program, i, message->constants[i], err));
    program->value_count = program->input_count + program->constant_count;
    CK_TRY(ir_symbolic_sizes(program, known->sizes, err));
    ir_infer_leaves(program, known->sizes, known->shapes);
    for (uint32_t i = 0; i < program->op_count; i++)
        CK_TRY(parse_op(program, i, message->ops[i], known, err));
    for (uint32_t i = 0; i < program->output_count; i++)
        CK_TRY(parse_output(program, i, message->outputs[i], err));
    if (!program->output_count && !known->appends)
        return ck_fail(err, CK_ERR_INVALID, "the program has no output");
    return CK_OK;
}

ck_status ir_program_parse(const Wire__CreateProgram *message, ir_program **out, ck_error *err)
{
    *out = NULL;
    CK_TRY(check_counts(message, err));
    ir_program *program =
        ir_program_allocate(&(ir_program){.size_count = (uint32_t)message->n_sizes,
                                          .input_count = (uint32_t)message->n_inputs,
                                          .constant_count = (uint32_t)message->n_constants,
                                          .op_count = (uint32_t)message->n_ops,
                                          .output_count = (uint32_t)message->n_outputs,
                                          .reproducible = message->reproducible});
    const size_t most = message->n_inputs + message->n_constants + message->n_ops * CK_MAX_RESULTS;
    survey known = {.shapes = calloc(most + 1, sizeof *known.shapes),
                    .bases = calloc(most + 1, sizeof *known.bases)};
    const ck_status status =
        program && known.shapes && known.bases
            ? parse_parts(program, message, &known, err)
            : ck_fail(err, CK_ERR_NO_MEMORY, "no memory for a program of %zu ops", message->n_ops);
    free(known.shapes);
    free(known.bases);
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
