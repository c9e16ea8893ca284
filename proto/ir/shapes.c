/* Checking ops against their operands, and the shapes that follow. */
#include "proto/error.h"
#include "proto/ir/rules.h"

#include <inttypes.h>

static void find_operands(const ir_op *op, const ir_shape *shapes, const ir_shape **operands)
{
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        operands[i] = op->operands[i] ? &shapes[op->operands[i] - 1] : NULL;
}

ck_status ir_check_required(const ir_op *op, ck_error *err)
{
    const ir_rules *rules = ir_rules_of(op->kind);
    for (unsigned i = 0; i < rules->required_count; i++)
        if (!op->operands[i])
            return ck_fail(err, CK_ERR_INVALID, "%s is absent", rules->operand_names[i]);
    return CK_OK;
}

static ck_status check_operands(const ir_op *op, const ir_rules *rules,
                                const ir_shape *const *operands, ck_error *err)
{
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        if (operands[i] && i >= rules->operand_count)
            return ck_fail(err, CK_ERR_INVALID, "it has %u operands, but takes %u", i + 1,
                           rules->operand_count);
        if (operands[i] && operands[i]->type == CK_I4 && ir_has_words(op->kind))
            return ck_fail(err, CK_ERR_INVALID, "%s is i4, which only a GEMM takes",
                           rules->operand_names[i]);
    }
    return CK_OK;
}

static ck_status check_sizes(const ir_op *op, const ir_rules *rules, uint32_t size_count,
                             ck_error *err)
{
    const int64_t *words = op->with.words + rules->first_size;
    for (unsigned i = 0; i < rules->size_count; i++)
        if (words[i] < -(int64_t)size_count &&
            (words[i] != CK_SIZE_REST || op->kind != CK_OP_RESHAPE))
            return ck_fail(err, CK_ERR_INVALID,
                           "its attributes have the negative size %" PRId64 "%s", words[i],
                           size_count ? ", which is none of the named sizes" : "");
    return CK_OK;
}

ck_status ir_op_settle(ir_op *op, const ir_shape *shapes, uint32_t size_count, ck_error *err)
{
    const ir_rules *rules = ir_rules_of(op->kind);
    const ir_shape *operands[IR_MAX_OPERANDS];
    find_operands(op, shapes, operands);
    CK_TRY(ir_check_required(op, err));
    CK_TRY(check_operands(op, rules, operands, err));
    if (op->type)
        CK_TRY(tensor_check_kind(op->type, 0, "the result", err));
    if (rules->encode) {
        ir_attributes attributes;
        rules->encode(op, &attributes);
        return rules->decode(&attributes, op, err);
    }
    if (op->type == CK_I4 && ir_has_words(op->kind))
        return ck_fail(err, CK_ERR_INVALID, "the result is i4, which no op gives");
    for (unsigned i = rules->word_count; i < CK_OP_WORDS; i++)
        op->with.words[i] = 0;
    if (rules->settle)
        CK_TRY(rules->settle(op, operands, err));
    return check_sizes(op, rules, size_count, err);
}

/* It saturates. */
static uint64_t add_times(uint64_t sum, uint64_t count, uint64_t each)
{
    uint64_t more;
    return __builtin_mul_overflow(count, each, &more) || sum + more < sum ? UINT64_MAX : sum + more;
}

/* Where sizes are numbers, a rule gives IR_UNKNOWN only for one that overflows. */
static ck_status check_result(const ir_shape *result, ck_error *err)
{
    for (uint32_t axis = 0; axis < result->rank; axis++)
        if (result->dims[axis] == IR_UNKNOWN)
            return ck_fail(err, CK_ERR_RANGE, "the result overflows 64 bits on axis %u", axis);
    uint64_t bytes;
    return tensor_dense_bytes(result->type, result->rank, result->dims, "the result", &bytes, err);
}

/* Whether the op may have to read all of this operand. */
static bool is_swept(ir_kind kind, unsigned operand)
{
    return operand > 0 || !(ir_is_view(kind) || kind == CK_OP_GATHER || kind == CK_OP_APPEND);
}

static ck_status add_cost(const ir_op *op, const ir_shape *const *operands, const ir_shape *results,
                          int64_t depth, uint64_t *cost, ck_error *err)
{
    bool writes = false;
    for (unsigned i = 0, count = ir_op_result_count(op); i < count; i++) {
        CK_TRY(check_result(&results[i], err));
        const ir_shape *part = op->kind == CK_OP_APPEND ? operands[CK_APPEND_NEW] : &results[i];
        const uint64_t written = tensor_elements(part->rank, part->dims);
        *cost = add_times(add_times(*cost, written, 1), written, i ? 0 : (uint64_t)depth);
        writes |= written != 0;
    }
    for (unsigned i = 0; writes && i < IR_MAX_OPERANDS; i++)
        if (operands[i] && is_swept(op->kind, i))
            *cost = add_times(*cost, tensor_elements(operands[i]->rank, operands[i]->dims),
                              IR_READ_COST);
    return CK_OK;
}

ck_status ir_op_infer(const ir_op *op, const int64_t *sizes, ir_shape *shapes, uint64_t *cost,
                      ck_error *err)
{
    const ir_rules *rules = ir_rules_of(op->kind);
    const ir_shape *operands[IR_MAX_OPERANDS];
    find_operands(op, shapes, operands);
    ir_op bound;
    if (rules->size_count) {
        bound = ir_op_bound(op, sizes);
        op = &bound;
    }
    ir_shape *results = &shapes[op->result - 1];
    memset(results, 0, ir_op_result_count(op) * sizeof *results);
    int64_t depth = 0;
    CK_TRY(rules->infer(op, operands, results, &depth, err));
    if (op->type && op->type != results->type)
        return ck_fail(err, CK_ERR_INVALID, "the result is given as %s, but it can only be %s",
                       ck_type_name(op->type), ck_type_name(results->type));
    return cost ? add_cost(op, operands, results, depth, cost, err) : CK_OK;
}

ck_status ir_infer_alone(ir_op *op, ir_shape *shapes, ck_error *err)
{
    const int64_t no_sizes[1] = {0};
    uint64_t cost = 0;
    CK_TRY(ir_op_settle(op, shapes, 0, err));
    return ir_op_infer(op, no_sizes, shapes, &cost, err);
}

void ir_infer_leaves(const ir_program *program, const int64_t *sizes, ir_shape *shapes)
{
    ir_shape *next = shapes;
    for (uint32_t i = 0; i < program->input_count; i++, next++) {
        *next = program->inputs[i].shape;
        for (uint32_t axis = 0; axis < next->rank; axis++)
            next->dims[axis] = ir_size_value(next->dims[axis], sizes);
    }
    for (uint32_t i = 0; i < program->constant_count; i++, next++) {
        const ck_tensor *constant = &program->constants[i];
        *next = (ir_shape){.type = constant->type, .rank = constant->rank};
        memcpy(next->dims, constant->shape, sizeof next->dims);
    }
}

ck_status ir_infer(const ir_program *program, const int64_t *sizes, ir_shape *shapes,
                   uint64_t *cost, ck_error *err)
{
    *cost = 0;
    bool numbers = sizes != NULL;
    for (uint32_t i = 0; numbers && i < program->size_count; i++)
        numbers = sizes[i] >= 0;
    int64_t symbols[IR_MAX_SIZES];
    if (!sizes) {
        CK_TRY(ir_symbolic_sizes(program, symbols, err));
        sizes = symbols;
    }
    ir_infer_leaves(program, sizes, shapes);
    for (uint32_t i = 0; i < program->op_count; i++) {
        const ck_status status =
            ir_op_infer(&program->ops[i], sizes, shapes, numbers ? cost : NULL, err);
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
