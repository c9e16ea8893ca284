#include "client/lib/builder.h"

#include "client/lib/client.h"
#include "proto/ir/einsum.h"
#include "proto/ir/tensor.h"

#include <stdlib.h>
#include <sys/param.h>

/* The user declares values in any order, and a program numbers them by kind. Until it is finished,
 * a value is its index among its own kind, times VALUE_KINDS, plus that kind. */
enum { VALUE_INPUT = 1, VALUE_CONSTANT, VALUE_RESULT, VALUE_KINDS };

struct ck_builder {
    ir_program draft;
    ck_error mistake; /* the first */
};

ck_builder *ck_builder_create(void)
{
    return calloc(1, sizeof(ck_builder));
}

void ck_builder_free(ck_builder *builder)
{
    if (!builder)
        return;
    free(builder->draft.sizes);
    free(builder->draft.inputs);
    free(builder->draft.constants);
    free(builder->draft.ops);
    free(builder->draft.outputs);
    free(builder);
}

static bool is_sound(const ck_builder *builder)
{
    return builder && builder->mistake.status == CK_OK;
}

static bool is_given(ck_builder *builder, const void *pointer, const char *what)
{
    if (!pointer)
        error_set(&builder->mistake, CK_ERR_INVALID, "%s is NULL", what);
    return pointer != NULL;
}

/* Returns the array, perhaps moved. It doubles whenever its count reaches a power of two. */
static void *append(ck_builder *builder, void *array, uint32_t *count, const void *item,
                    size_t size)
{
    char *grown = powerof2(*count) ? reallocarray(array, MAX(2 * (size_t)*count, 1), size) : array;
    if (!grown) {
        error_set(&builder->mistake, CK_ERR_NO_MEMORY, "no memory to describe the program");
        return array;
    }
    memcpy(grown + (*count)++ * size, item, size);
    return grown;
}

static ck_value last_value(const ck_builder *builder, uint32_t count, unsigned kind)
{
    return is_sound(builder) ? (count - 1) * VALUE_KINDS + kind : 0;
}

/* The value's number in the finished program, or 0 if the builder has not made it. */
static ck_value number_of(const ir_program *draft, ck_value value)
{
    const uint32_t ends[VALUE_KINDS] = {
        0, draft->input_count, draft->input_count + draft->constant_count, ir_value_count(draft)};
    const uint32_t kind = value % VALUE_KINDS, index = value / VALUE_KINDS;
    return kind && ends[kind - 1] + index < ends[kind] ? ends[kind - 1] + index + 1 : 0;
}

int64_t ck_builder_size(ck_builder *builder, const char *name, int64_t max)
{
    ir_size size = {.max = max};
    if (!is_sound(builder) || ir_copy_name(size.name, name, "a size", &builder->mistake) != CK_OK)
        return 0;
    ir_program *draft = &builder->draft;
    draft->sizes = append(builder, draft->sizes, &draft->size_count, &size, sizeof size);
    return -(int64_t)draft->size_count;
}

ck_value ck_builder_input(ck_builder *builder, const char *name, ck_type type, uint32_t rank,
                          const int64_t *shape)
{
    ir_input input = {.shape = {.type = type, .rank = rank}};
    if (!is_sound(builder) ||
        ir_copy_name(input.name, name, "an input", &builder->mistake) != CK_OK ||
        tensor_check_kind(type, rank, name, &builder->mistake) != CK_OK ||
        (rank && !is_given(builder, shape, "an input's shape")))
        return 0;
    for (uint32_t axis = 0; axis < rank; axis++)
        input.shape.dims[axis] = shape[axis];
    ir_program *draft = &builder->draft;
    draft->inputs = append(builder, draft->inputs, &draft->input_count, &input, sizeof input);
    return last_value(builder, draft->input_count, VALUE_INPUT);
}

ck_value ck_builder_constant(ck_builder *builder, const ck_tensor *tensor)
{
    if (!is_sound(builder) || !is_given(builder, tensor, "a constant's tensor") ||
        tensor_check_kind(tensor->type, tensor->rank, "a constant", &builder->mistake) != CK_OK)
        return 0;
    ir_program *draft = &builder->draft;
    draft->constants =
        append(builder, draft->constants, &draft->constant_count, tensor, sizeof *tensor);
    return last_value(builder, draft->constant_count, VALUE_CONSTANT);
}

static ck_value add_op(ck_builder *builder, const ir_op *op)
{
    if (!is_sound(builder))
        return 0;
    ir_program *draft = &builder->draft;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        if (op->operands[i] && !number_of(draft, op->operands[i])) {
            error_set(&builder->mistake, CK_ERR_INVALID,
                      "op %u uses value %u, which this builder has not made", draft->op_count,
                      op->operands[i]);
            return 0;
        }
    }
    draft->ops = append(builder, draft->ops, &draft->op_count, op, sizeof *op);
    return last_value(builder, draft->op_count, VALUE_RESULT);
}

ck_status builder_split_gate(ir_op *op, const ck_value *gate, ck_type a_type, ir_op *gating,
                             ck_error *err)
{
    if (!gate[GATE_WEIGHT] && (gate[GATE_SCALE] || gate[GATE_BIAS]))
        return ck_fail(err, CK_ERR_INVALID, "%s is given, but gate is absent",
                       gate[GATE_SCALE] ? "gate_scale" : "gate_bias");
    if (!gate[GATE_WEIGHT])
        return CK_OK;
    if (op->operands[IR_MAX_OPERANDS - 1])
        return ck_fail(err, CK_ERR_LIMIT, "with a gate, the limit is %d extras", CK_MAX_EXTRAS - 1);

    *gating = (ir_op){.kind = IR_GEMM,
                      .operands = {[IR_GEMM_A] = op->operands[IR_GEMM_A],
                                   [IR_GEMM_B] = gate[GATE_WEIGHT],
                                   [IR_GEMM_BIAS] = gate[GATE_BIAS],
                                   [IR_GEMM_A_SCALE] = op->operands[IR_GEMM_A_SCALE],
                                   [IR_GEMM_B_SCALE] = gate[GATE_SCALE]},
                      .type = a_type == CK_F64                        ? CK_F64
                              : a_type == CK_I8 && op->type == CK_I32 ? CK_I32
                                                                      : CK_F32,
                      .gemm = op->gemm};
    gating->gemm.beta = 0;
    op->gemm.activation = CK_IDENTITY;
    for (unsigned i = CK_MAX_EXTRAS - 1; i > 0; i--) {
        op->operands[IR_GEMM_EXTRA + i] = op->operands[IR_GEMM_EXTRA + i - 1];
        op->gemm.combine[i] = op->gemm.combine[i - 1];
    }
    op->gemm.combine[0] = CK_MULTIPLY;
    return CK_OK;
}

/* A result whose type is left to be inferred is taken to have its first operand's, which is enough
 * to tell f64 from the rest. */
static ck_type type_of(const ir_program *draft, ck_value value)
{
    while (number_of(draft, value)) {
        const uint32_t index = value / VALUE_KINDS;
        if (value % VALUE_KINDS == VALUE_INPUT)
            return draft->inputs[index].shape.type;
        if (value % VALUE_KINDS == VALUE_CONSTANT)
            return draft->constants[index].type;
        if (draft->ops[index].type)
            return draft->ops[index].type;
        value = draft->ops[index].operands[0];
    }
    return 0;
}

ck_value builder_add_gated(ck_builder *builder, const ir_op *op, const ck_value *gate)
{
    if (!is_sound(builder))
        return 0;
    ir_op gated = *op, gating;
    const ck_type a_type =
        gate[GATE_WEIGHT] ? type_of(&builder->draft, op->operands[IR_GEMM_A]) : 0;
    if (builder_split_gate(&gated, gate, a_type, &gating, &builder->mistake) != CK_OK)
        return 0;
    if (gate[GATE_WEIGHT])
        gated.operands[IR_GEMM_EXTRA] = add_op(builder, &gating);
    return add_op(builder, &gated);
}

ck_value ck_builder_gemm(ck_builder *builder, const ck_gemm_op *op)
{
    if (!is_sound(builder) || !is_given(builder, op, "op") ||
        client_check_size(op->size, sizeof *op, "ck_gemm_op_of", &builder->mistake) != CK_OK)
        return 0;
    ir_op gemm = {.kind = IR_GEMM,
                  .operands = {op->a, op->b, op->c, op->bias, op->a_scale, op->b_scale},
                  .type = op->type,
                  .gemm = GEMM_ATTRIBUTES(op)};
    for (unsigned i = 0; i < CK_MAX_EXTRAS && op->extras[i]; i++) {
        gemm.operands[IR_GEMM_EXTRA + i] = op->extras[i];
        gemm.gemm.combine[i] = op->combine[i];
    }
    return builder_add_gated(builder, &gemm, (ck_value[]){op->gate, op->gate_scale, op->gate_bias});
}

ck_value ck_builder_einsum(ck_builder *builder, const ck_einsum_op *op)
{
    if (!is_sound(builder) || !is_given(builder, op, "op") ||
        client_check_size(op->size, sizeof *op, "ck_einsum_op_of", &builder->mistake) != CK_OK)
        return 0;
    ir_op einsum = {.kind = IR_EINSUM,
                    .operands = {op->a, op->b},
                    .type = op->type,
                    .einsum.precision = op->precision};
    if (ir_einsum_parse(op->subscripts, &einsum.einsum, &builder->mistake) != CK_OK)
        return 0;
    return add_op(builder, &einsum);
}

ck_value ck_builder_copy(ck_builder *builder, ck_value from)
{
    return add_op(builder, &(ir_op){.kind = IR_COPY, .operands = {from}});
}

void ck_builder_output(ck_builder *builder, const char *name, ck_value value)
{
    ir_output output = {.value = value};
    if (!is_sound(builder) ||
        ir_copy_name(output.name, name, "an output", &builder->mistake) != CK_OK)
        return;
    ir_program *draft = &builder->draft;
    draft->outputs = append(builder, draft->outputs, &draft->output_count, &output, sizeof output);
}

/* The draft goes through its wire form, so that it meets the very checks that the daemon makes. */
static ck_status parse_draft(const ir_program *draft, ir_program **out, ck_error *err)
{
    Wire__CreateProgram *message;
    CK_TRY(ir_program_encode(draft, &message, err));
    for (uint32_t i = 0; i < draft->op_count; i++)
        for (unsigned operand = 0; operand < IR_MAX_OPERANDS; operand++)
            draft->ops[i].operands[operand] = number_of(draft, draft->ops[i].operands[operand]);
    for (uint32_t i = 0; i < draft->output_count; i++)
        message->outputs[i]->value = number_of(draft, draft->outputs[i].value);
    const ck_status status = ir_program_parse(message, out, err);
    free(message);
    return status;
}

ck_status builder_finish(const ck_builder *builder, ir_program **out, ck_error *err)
{
    if (!builder)
        return ck_fail(err, CK_ERR_NO_MEMORY, "builder is NULL: there was no memory to create it");
    if (!is_sound(builder))
        return ck_fail(err, builder->mistake.status, "%s", builder->mistake.message);

    /* The ops are renumbered in a copy: the builder stays the user's. */
    ir_program draft = builder->draft;
    if (!(draft.ops = calloc(draft.op_count + 1, sizeof *draft.ops)))
        return ck_fail(err, CK_ERR_NO_MEMORY, "no memory for %u ops", draft.op_count);
    for (uint32_t i = 0; i < draft.op_count; i++)
        draft.ops[i] = builder->draft.ops[i];
    const ck_status status = parse_draft(&draft, out, err);
    free(draft.ops);
    return status;
}
