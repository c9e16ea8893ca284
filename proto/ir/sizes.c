/* A program's sizes: those that a run's inputs give, and those that follow from them. */
#include "proto/error.h"
#include "proto/ir/rules.h"

#include <inttypes.h>
#include <sys/param.h>

ck_status ir_size_check(const ir_size *size, uint32_t earlier, ck_error *err)
{
    if (size->function < CK_SIZE_ADD || size->function > CK_SIZE_MAX)
        return ck_fail(err, CK_ERR_INVALID, "size %u has the unknown function %u", earlier,
                       (unsigned)size->function);
    for (unsigned i = 0; i < 2; i++)
        if (size->operands[i] < -(int64_t)earlier)
            return ck_fail(err, CK_ERR_INVALID,
                           "size %u follows from %" PRId64
                           ", which is negative and none of the sizes before it",
                           earlier, size->operands[i]);
    return CK_OK;
}

static int64_t apply_to_symbols(ck_size_function function, int64_t a, int64_t b)
{
    switch (function) {
    case CK_SIZE_ADD:
        return ir_plus(a, b);
    case CK_SIZE_SUBTRACT:
        return b == 0 ? a : IR_UNKNOWN;
    case CK_SIZE_MULTIPLY:
        return ir_times(a, b);
    case CK_SIZE_DIVIDE:
        return ir_over(a, b);
    default:
        return a == b ? a : IR_UNKNOWN;
    }
}

ck_status ir_derive_size(const ir_size *size, const int64_t *sizes, int64_t *out, ck_error *err)
{
    const ck_size_function function = size->function;
    const int64_t a = ir_size_value(size->operands[0], sizes);
    const int64_t b = ir_size_value(size->operands[1], sizes);
    *out = apply_to_symbols(function, a, b);
    if (a < 0 || b < 0)
        return CK_OK;
    if (function == CK_SIZE_SUBTRACT && a < b)
        return ck_fail(err, CK_ERR_INVALID,
                       "a size is %" PRId64 " - %" PRId64 ", which is negative", a, b);
    if (function == CK_SIZE_DIVIDE && b == 0)
        return ck_fail(err, CK_ERR_INVALID, "a size is %" PRId64 " divided by 0", a);
    *out = function == CK_SIZE_SUBTRACT ? a - b
           : function == CK_SIZE_DIVIDE ? a / b
           : function == CK_SIZE_MIN    ? MIN(a, b)
           : function == CK_SIZE_MAX    ? MAX(a, b)
                                        : *out;
    if (*out == IR_UNKNOWN)
        return ck_fail(err, CK_ERR_RANGE,
                       "a size is %" PRId64 " %c %" PRId64 ", which overflows 64 bits", a,
                       function == CK_SIZE_ADD ? '+' : '*', b);
    return CK_OK;
}

ck_status ir_derive_sizes(const ir_program *program, int64_t *sizes, ck_error *err)
{
    for (uint32_t i = 0; i < program->size_count; i++)
        if (program->sizes[i].function)
            CK_TRY(ir_derive_size(&program->sizes[i], sizes, &sizes[i], err));
    return CK_OK;
}

ck_status ir_symbolic_sizes(const ir_program *program, int64_t *sizes, ck_error *err)
{
    for (uint32_t i = 0; i < program->size_count; i++)
        sizes[i] = ir_symbol(i);
    return ir_derive_sizes(program, sizes, err);
}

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
    if (input->written)
        CK_TRY(tensor_check_writable(tensor, input->name, err));

    for (uint32_t axis = 0; axis < declared->rank; axis++) {
        if (declared->dims[axis] >= 0)
            continue;
        const int64_t index = -1 - declared->dims[axis], size = tensor->shape[axis];
        const ir_size *named = &program->sizes[index];
        if (named->function)
            continue;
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

static ck_status check_derived(const ir_input *input, const ck_tensor *tensor, const int64_t *sizes,
                               ck_error *err)
{
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        const int64_t size = ir_size_value(input->shape.dims[axis], sizes);
        if (tensor->shape[axis] != size)
            return ck_fail(err, CK_ERR_INVALID,
                           "input %s is %s, but the other sizes make its axis %u %" PRId64,
                           input->name, tensor_format(tensor->rank, tensor->shape).text, axis,
                           size);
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
    bool derives = false;
    for (uint32_t i = 0; i < program->size_count; i++) {
        sizes[i] = 0;
        bound_by[i] = NULL;
        derives |= program->sizes[i].function != 0;
    }
    for (uint32_t i = 0; i < program->input_count; i++)
        CK_TRY(bind_input(program, &program->inputs[i], &tensors[i], sizes, bound_by, err));
    if (!derives)
        return CK_OK;
    CK_TRY(ir_derive_sizes(program, sizes, err));
    for (uint32_t i = 0; i < program->input_count; i++)
        CK_TRY(check_derived(&program->inputs[i], &tensors[i], sizes, err));
    return CK_OK;
}
