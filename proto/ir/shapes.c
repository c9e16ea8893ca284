/* Binding a program's named sizes, and the shapes that follow from them. */
#include "proto/error.h"
#include "proto/ir/rules.h"

#include <inttypes.h>

static ck_status bind_input(const ir_program *program, const ir_input *input,
                            const ck_tensor *tensor, int64_t *sizes, const char **bound_by,
                            ck_error *err)
{
    const ir_shape *declared = &input->shape;
    bool fits = tensor->type == declared->type && tensor->rank == declared->rank;
    for (uint32_t axis = 0; fits && axis < declared->rank; axis++)
        fits = !ir_sizes_differ(declared->dims[axis], tensor->shape[axis]);
    if (!fits)
        return ck_fail(err, CK_ERR_INVALID, "input %s is %s %s, but the program takes %s %s",
                       input->name, ck_type_name(tensor->type),
                       tensor_format(tensor->rank, tensor->shape).text,
                       ck_type_name(declared->type), ir_format(declared).text);
    CK_TRY(tensor_check_operand(tensor, input->name, err));

    for (uint32_t axis = 0; axis < declared->rank; axis++) {
        if (declared->dims[axis] >= 0)
            continue;
        const int64_t index = -1 - declared->dims[axis], size = tensor->shape[axis];
        const ir_size *named = &program->sizes[index];
        if (size > named->max)
            return ck_fail(err, CK_ERR_LIMIT,
                           "input %s makes size %s %" PRId64 "; its maximum is %" PRId64,
                           input->name, named->name, size, named->max);
        if (bound_by[index] && sizes[index] != size)
            return ck_fail(err, CK_ERR_INVALID,
                           "input %s makes size %s %" PRId64 ", but input %s made it %" PRId64,
                           input->name, named->name, size, bound_by[index], sizes[index]);
        sizes[index] = size;
        bound_by[index] = input->name;
    }
    return CK_OK;
}

ck_status ir_check_count(const ir_program *program, size_t count, ck_error *err)
{
    if (count == program->input_count + program->output_count)
        return CK_OK;
    return ck_fail(err, CK_ERR_INVALID,
                   "the run has %zu tensors, but the program has %u inputs and %u outputs", count,
                   program->input_count, program->output_count);
}

ck_status ir_bind_sizes(const ir_program *program, const ck_tensor *tensors, size_t count,
                        int64_t *sizes, ck_error *err)
{
    CK_TRY(ir_check_count(program, count, err));
    const char *bound_by[IR_MAX_SIZES];
    for (uint32_t i = 0; i < program->size_count; i++) {
        sizes[i] = 0;
        bound_by[i] = NULL;
    }
    for (uint32_t i = 0; i < program->input_count; i++)
        CK_TRY(bind_input(program, &program->inputs[i], &tensors[i], sizes, bound_by, err));
    return CK_OK;
}

/* It saturates. */
static uint64_t add_times(uint64_t sum, uint64_t count, uint64_t each)
{
    uint64_t more;
    return __builtin_mul_overflow(count, each, &more) || sum + more < sum ? UINT64_MAX : sum + more;
}

static ck_status infer_op(const ir_op *op, bool bound, ir_shape *shapes, uint64_t *cost,
                          ck_error *err)
{
    const ir_shape *operands[IR_MAX_OPERANDS];
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        operands[i] = op->operands[i] ? &shapes[op->operands[i] - 1] : NULL;
    ir_shape *result = &shapes[op->result - 1];
    int64_t depth;
    CK_TRY(ir_rules_of(op->kind)->infer(op, operands, result, &depth, err));
    if (!bound)
        return CK_OK;

    uint64_t bytes;
    CK_TRY(tensor_dense_bytes(result->type, result->rank, result->dims, "the result", &bytes, err));
    const uint64_t written = tensor_elements(result->rank, result->dims);
    *cost = add_times(add_times(*cost, written, 1), written, (uint64_t)depth);
    for (unsigned i = 0; written && i < IR_MAX_OPERANDS; i++)
        if (operands[i])
            *cost = add_times(*cost, tensor_elements(operands[i]->rank, operands[i]->dims),
                              IR_READ_COST);
    return CK_OK;
}

ck_status ir_infer_alone(const ir_op *op, ir_shape *shapes, ck_error *err)
{
    const ir_rules *rules = ir_rules_of(op->kind);
    ir_op checked = *op;
    if (rules->encode) {
        ir_attributes attributes;
        rules->encode(op, &attributes);
        CK_TRY(rules->decode(&attributes, &checked, err));
    }
    uint64_t cost = 0;
    return infer_op(&checked, true, shapes, &cost, err);
}

ck_status ir_infer(const ir_program *program, const int64_t *sizes, ir_shape *shapes,
                   uint64_t *cost, ck_error *err)
{
    ir_shape *next = shapes;
    for (uint32_t i = 0; i < program->input_count; i++, next++) {
        *next = program->inputs[i].shape;
        for (uint32_t axis = 0; sizes && axis < next->rank; axis++)
            if (next->dims[axis] < 0)
                next->dims[axis] = sizes[-1 - next->dims[axis]];
    }
    for (uint32_t i = 0; i < program->constant_count; i++, next++) {
        const ck_tensor *constant = &program->constants[i];
        *next = (ir_shape){.type = constant->type, .rank = constant->rank};
        memcpy(next->dims, constant->shape, sizeof next->dims);
    }
    *cost = 0;
    for (uint32_t i = 0; i < program->op_count; i++) {
        const ck_status status = infer_op(&program->ops[i], sizes != NULL, shapes, cost, err);
        if (status != CK_OK) {
            ir_blame_op(program, i, err);
            return status;
        }
    }
    return CK_OK;
}

ck_status ir_check_output(const ck_tensor *tensor, const char *name, const ir_shape *result,
                          ck_error *err)
{
    if (tensor->type != result->type || tensor->rank != result->rank ||
        memcmp(tensor->shape, result->dims, result->rank * sizeof *result->dims) != 0)
        return ck_fail(err, CK_ERR_INVALID, "output %s is %s %s, but the result is %s %s", name,
                       ck_type_name(tensor->type), tensor_format(tensor->rank, tensor->shape).text,
                       ck_type_name(result->type), ir_format(result).text);
    return tensor_check_writable(tensor, name, err);
}

ck_status ir_check_outputs(const ir_program *program, const ir_shape *shapes,
                           const ck_tensor *outputs, ck_error *err)
{
    for (uint32_t i = 0; i < program->output_count; i++)
        CK_TRY(ir_check_output(&outputs[i], program->outputs[i].name,
                               &shapes[program->outputs[i].value - 1], err));
    return CK_OK;
}
