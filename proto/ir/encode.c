/* From a program to its description on the wire. */
#include "proto/error.h"
#include "proto/ir/rules.h"

#include <stdlib.h>

typedef struct encoded_op {
    Wire__Op message;
    ir_attributes attributes;
} encoded_op;

static void *carve(char **next, size_t count, size_t size)
{
    void *start = *next;
    *next += count * size;
    return start;
}

static Wire__Size *encode_size(ir_size *size, Wire__Size *to)
{
    wire__size__init(to);
    to->name = size->name;
    to->max = size->max;
    to->function = size->function;
    to->left = size->operands[0];
    to->right = size->operands[1];
    return to;
}

static Wire__Input *encode_input(ir_input *input, Wire__Input *to)
{
    wire__input__init(to);
    to->name = input->name;
    to->type = input->shape.type;
    to->n_shape = input->shape.rank;
    to->shape = input->shape.dims;
    return to;
}

static Wire__Constant *encode_constant(ck_tensor *constant, Wire__Constant *to)
{
    wire__constant__init(to);
    to->buffer = constant->buffer;
    to->offset = constant->offset;
    to->type = constant->type;
    to->n_shape = to->n_strides = constant->rank;
    to->shape = constant->shape;
    to->strides = constant->strides;
    return to;
}

static Wire__Op *encode_op(ir_op *op, encoded_op *room)
{
    const ir_rules *rules = ir_rules_of(op->kind);
    if (rules->encode)
        rules->encode(op, &room->attributes);
    Wire__Op *to = &room->message;
    wire__op__init(to);
    to->kind = op->kind;
    to->type = op->type;
    to->n_operands = rules->operand_count;
    to->operands = op->operands;
    to->n_integers = rules->integer_count;
    to->integers = room->attributes.integers;
    to->n_reals = rules->real_count;
    to->reals = room->attributes.reals;
    if (ir_has_words(op->kind)) {
        to->integers = op->with.words;
        to->n_integers = rules->word_count;
        while (to->n_integers && !to->integers[to->n_integers - 1])
            to->n_integers--;
    }
    return to;
}

static Wire__Output *encode_output(ir_output *output, Wire__Output *to)
{
    wire__output__init(to);
    to->name = output->name;
    to->value = output->value;
    return to;
}

ck_status ir_program_encode(const ir_program *program, Wire__CreateProgram **out, ck_error *err)
{
    const size_t pointer = sizeof(void *);
    char *next = malloc(sizeof **out + program->size_count * (pointer + sizeof(Wire__Size)) +
                        program->input_count * (pointer + sizeof(Wire__Input)) +
                        program->constant_count * (pointer + sizeof(Wire__Constant)) +
                        program->op_count * (pointer + sizeof(encoded_op)) +
                        program->output_count * (pointer + sizeof(Wire__Output)));
    if (!next)
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory to describe %u ops", program->op_count);

    Wire__CreateProgram *to = *out = carve(&next, 1, sizeof *to);
    wire__create_program__init(to);
    to->reproducible = program->reproducible;
    to->n_sizes = program->size_count;
    to->sizes = carve(&next, to->n_sizes, pointer);
    for (size_t i = 0; i < to->n_sizes; i++)
        to->sizes[i] = encode_size(&program->sizes[i], carve(&next, 1, sizeof(Wire__Size)));
    to->n_inputs = program->input_count;
    to->inputs = carve(&next, to->n_inputs, pointer);
    for (size_t i = 0; i < to->n_inputs; i++)
        to->inputs[i] = encode_input(&program->inputs[i], carve(&next, 1, sizeof(Wire__Input)));
    to->n_constants = program->constant_count;
    to->constants = carve(&next, to->n_constants, pointer);
    for (size_t i = 0; i < to->n_constants; i++)
        to->constants[i] =
            encode_constant(&program->constants[i], carve(&next, 1, sizeof(Wire__Constant)));
    to->n_ops = program->op_count;
    to->ops = carve(&next, to->n_ops, pointer);
    for (size_t i = 0; i < to->n_ops; i++)
        to->ops[i] = encode_op(&program->ops[i], carve(&next, 1, sizeof(encoded_op)));
    to->n_outputs = program->output_count;
    to->outputs = carve(&next, to->n_outputs, pointer);
    for (size_t i = 0; i < to->n_outputs; i++)
        to->outputs[i] = encode_output(&program->outputs[i], carve(&next, 1, sizeof(Wire__Output)));
    return CK_OK;
}
