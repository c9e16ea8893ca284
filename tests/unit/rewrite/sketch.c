#include "tests/unit/rewrite/sketch.h"

#include "proto/number.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

/* Inputs and constants are numbered first, so each has a fixed number of places. */
#define INPUTS 8
#define CONSTANTS 256
#define OUTPUTS 8
#define SIZES 4

static struct {
    ir_program program;
    ir_size sizes[SIZES];
    ir_input inputs[INPUTS];
    ck_tensor constants[CONSTANTS];
    ir_op ops[IR_MAX_OPS];
    ir_output outputs[OUTPUTS];
    ir_shape shapes[INPUTS + CONSTANTS + IR_MAX_OPS + CK_MAX_RESULTS];
    int64_t symbols[IR_MAX_SIZES];
    uint32_t inputs_used, constants_used;
    ck_type type;
    uint64_t state, bytes;
    alignas(256) char memory[1 << 20];
} the;

void sketch_start(ck_type type, uint64_t seed)
{
    the.sizes[0] = (ir_size){"batch", 8};
    the.sizes[1] = (ir_size){"length", 64};
    the.sizes[2] = (ir_size){.function = CK_SIZE_MULTIPLY, .operands = {BATCH, LENGTH}};
    the.sizes[3] = (ir_size){.function = CK_SIZE_MULTIPLY, .operands = {BATCH, HEADS}};
    the.program = (ir_program){.size_count = SIZES,
                               .input_count = INPUTS,
                               .constant_count = CONSTANTS,
                               .value_count = INPUTS + CONSTANTS,
                               .sizes = the.sizes,
                               .inputs = the.inputs,
                               .constants = the.constants,
                               .ops = the.ops,
                               .outputs = the.outputs};
    for (unsigned i = 0; i < INPUTS; i++)
        the.inputs[i] = (ir_input){.shape.type = CK_F32};
    for (unsigned i = 0; i < CONSTANTS; i++)
        the.constants[i] = (ck_tensor){.type = CK_F32};
    if (ir_symbolic_sizes(&the.program, the.symbols, NULL) != CK_OK)
        abort();
    the.inputs_used = the.constants_used = 0;
    the.bytes = 256;
    the.type = type;
    the.state = seed;
}

void sketch_use(ck_type type)
{
    the.type = type;
}

ir_program *sketch_program(void)
{
    return &the.program;
}

const char *sketch_constants(uint64_t *bytes)
{
    *bytes = the.bytes;
    return the.memory;
}

static ck_value without_gaps(ck_value x)
{
    return x - (x > INPUTS ? INPUTS - the.inputs_used : 0) -
           (x > INPUTS + CONSTANTS ? CONSTANTS - the.constants_used : 0);
}

Wire__CreateProgram *sketch_describe(ck_buffer constants)
{
    static Wire__CreateProgram *message;
    static ck_value operands[IR_MAX_OPS][IR_MAX_OPERANDS];
    ir_program used = the.program;
    used.input_count = the.inputs_used;
    used.constant_count = the.constants_used;
    free(message);
    if (ir_program_encode(&used, &message, NULL) != CK_OK)
        abort();
    for (uint32_t i = 0; i < used.input_count; i++)
        snprintf(the.inputs[i].name, IR_NAME_SIZE, "x%u", i);
    for (uint32_t i = 0; i < used.constant_count; i++)
        message->constants[i]->buffer = constants;
    for (uint32_t i = 0; i < used.op_count; i++) {
        for (unsigned at = 0; at < IR_MAX_OPERANDS; at++)
            operands[i][at] = without_gaps(the.ops[i].operands[at]);
        message->ops[i]->operands = operands[i];
    }
    for (uint32_t i = 0; i < used.output_count; i++) {
        snprintf(the.outputs[i].name, IR_NAME_SIZE, "y%u", i);
        message->outputs[i]->value = without_gaps(the.outputs[i].value);
    }
    return message;
}

ir_shape sketch_shape(ck_value x)
{
    ir_shape shape = the.shapes[x - 1];
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        const int64_t symbol = shape.dims[axis];
        shape.dims[axis] = symbol < 0 ? IR_UNKNOWN : symbol;
        for (int i = 0; i < SIZES; i++)
            if (the.symbols[i] == symbol)
                shape.dims[axis] = -1 - i;
    }
    return shape;
}

uint32_t sketch_random(uint32_t bound)
{
    the.state = the.state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(the.state >> 33) % bound;
}

ck_value sketch_input(ir_shape shape)
{
    if (the.inputs_used == INPUTS)
        return 0;
    for (uint32_t axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] == IR_UNKNOWN)
            return 0;
    shape.type = the.type;
    the.inputs[the.inputs_used].shape = shape;
    for (uint32_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = ir_size_value(shape.dims[axis], the.symbols);
    the.shapes[the.inputs_used] = shape;
    return ++the.inputs_used;
}

void sketch_output(ck_value x)
{
    for (uint32_t i = 0; i < the.program.output_count; i++)
        if (the.outputs[i].value == x)
            return;
    if (x > INPUTS + CONSTANTS && the.program.output_count < OUTPUTS)
        the.outputs[the.program.output_count++].value = x;
}

static void *latest_constant(void)
{
    return the.memory + the.constants[the.constants_used - 1].offset;
}

ck_value sketch_within(ir_shape shape, double low, double high)
{
    ck_tensor tensor = {.offset = the.bytes, .type = the.type, .rank = shape.rank};
    int64_t elements = 1;
    for (uint32_t axis = shape.rank; axis-- > 0; elements *= shape.dims[axis]) {
        if (shape.dims[axis] < 0)
            return 0;
        tensor.shape[axis] = shape.dims[axis];
        tensor.strides[axis] = elements;
    }
    const uint64_t end = the.bytes + ((uint64_t)elements * ck_type_size(the.type) + 15) / 16 * 16;
    if (the.constants_used == CONSTANTS || end > sizeof the.memory)
        return 0;
    the.bytes = end;
    shape.type = the.type;
    the.shapes[INPUTS + the.constants_used] = shape;
    the.constants[the.constants_used++] = tensor;
    for (int64_t i = 0; i < elements; i++)
        number_store(latest_constant(), the.type, (size_t)i,
                     low == high ? low : low + (high - low) * sketch_random(1001) / 1000);
    return INPUTS + the.constants_used;
}

ck_value sketch_weight(ir_shape shape)
{
    return sketch_within(shape, -0.5, 0.5);
}

ck_value sketch_number(double number)
{
    return sketch_within((ir_shape){0}, number, number);
}

ck_value sketch_triangle(int64_t side, int64_t shift, double lower, double upper)
{
    const ck_value made = sketch_within(DIMS(side, side), lower, lower);
    for (int64_t i = 0; made && i < side * side; i++)
        if (i % side > i / side + shift)
            number_store(latest_constant(), the.type, (size_t)i, upper);
    return made;
}

ck_value sketch_op(ir_op op)
{
    ir_program *program = &the.program;
    op.result = program->value_count + 1;
    op.origin = program->op_count;
    if (program->op_count == IR_MAX_OPS || ir_op_settle(&op, the.shapes, SIZES, NULL) != CK_OK ||
        ir_op_infer(&op, the.symbols, the.shapes, NULL, NULL) != CK_OK)
        return 0;
    op.type = the.shapes[op.result - 1].type;
    the.ops[program->op_count++] = op;
    program->value_count += ir_op_result_count(&op);
    return op.result;
}

ck_value sketch_where(ck_value condition, ck_value a, ck_value b)
{
    ir_op op = {CK_OP_MAP, {condition, a, b}};
    for (int i = 0; i < 3; i++)
        ck_map_operand(&op.with.map, i);
    ck_map_append(&op.with.map, CK_FN_WHERE, 0, 1, 2);
    return sketch_op(op);
}

ck_value sketch_binary(ck_function function, ck_value a, ck_value b)
{
    ir_op op = {CK_OP_MAP, {a, b}};
    for (int i = 0; i < ck_function_arity(function); i++)
        ck_map_operand(&op.with.map, i);
    ck_map_append(&op.with.map, function, 0, 1, 0);
    return sketch_op(op);
}

ck_value sketch_unary(ck_function function, ck_value a)
{
    return sketch_binary(function, a, 0);
}

ck_value sketch_cast(ck_value x, ck_type type)
{
    ir_op op = {CK_OP_MAP, {x}};
    ck_map_cast(&op.with.map, ck_map_operand(&op.with.map, 0), type);
    return sketch_op(op);
}

ck_value sketch_gemm(ck_value a, ck_value b)
{
    return sketch_op((ir_op){IR_GEMM, {a, b}, .gemm.alpha = 1});
}

ck_value sketch_conv(ck_value x, ck_value w, int64_t padding)
{
    ir_op op = {CK_OP_CONV, {x, w}, .with = ir_rules_of(CK_OP_CONV)->defaults};
    for (unsigned i = 0; i < 2; i++)
        op.with.conv.pad_before[i] = op.with.conv.pad_after[i] = padding;
    return sketch_op(op);
}

static ck_value to_shape(ir_kind kind, ck_value x, const ir_shape *shape)
{
    ir_op op = {kind, {x}, .with.reshape.rank = shape->rank};
    memcpy(op.with.reshape.shape, shape->dims, sizeof shape->dims);
    return sketch_op(op);
}

ck_value sketch_reshape(ck_value x, ir_shape shape)
{
    return to_shape(CK_OP_RESHAPE, x, &shape);
}

ck_value sketch_expand(ck_value x, ir_shape shape)
{
    return to_shape(CK_OP_EXPAND, x, &shape);
}

ck_value sketch_permute(ck_value x, ir_shape axes)
{
    ir_op op = {CK_OP_PERMUTE, {x}};
    memcpy(op.with.permute.axes, axes.dims, sizeof axes.dims);
    return sketch_op(op);
}

ck_value sketch_slice(ck_value x, int64_t axis, int64_t start, int64_t length)
{
    return sketch_op((ir_op){CK_OP_SLICE, {x}, .with.slice = {axis, start, length, 1}});
}

ck_value sketch_concat(ck_value a, ck_value b, int64_t axis)
{
    return a && b ? sketch_op((ir_op){CK_OP_CONCAT, {a, b}, .with.concat.axis = axis}) : 0;
}

ck_value sketch_softmax(ck_value x, int64_t axis)
{
    return sketch_op((ir_op){CK_OP_SOFTMAX, {x}, .with.softmax.axis = axis});
}

ck_value sketch_reduce(ck_fold fold, ck_value x, uint32_t axis_from_end)
{
    if (!x || the.shapes[x - 1].rank < axis_from_end)
        return 0;
    const int64_t axes = (int64_t)1 << (the.shapes[x - 1].rank - axis_from_end);
    return sketch_op((ir_op){CK_OP_REDUCE, {x}, .with.reduce = {fold, axes, true}});
}
