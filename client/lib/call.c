#include "client/lib/call.h"

#include "client/lib/client.h"
#include "proto/ir/einsum.h"
#include "proto/ir/rules.h"

#include <stdio.h>

/* Leaves the attributes to the caller: clearing all their room would slow every small GEMM. */
static void begin(call *out, ir_kind kind, const ck_tensor *a, const ck_tensor *b,
                  const ck_tensor *result)
{
    out->op.kind = kind;
    out->op.type = result ? result->type : 0;
    out->op.origin = 0;
    memset(out->operands, 0, sizeof out->operands);
    out->operands[0] = a;
    out->operands[1] = b;
    out->result = result;
    out->result_count = result != NULL;
}

ck_status call_of_gemm(const ck_gemm_desc *desc, call *out, ck_error *err)
{
    CLIENT_REQUIRE(desc, err);
    CK_TRY(client_check_size(desc->size, sizeof *desc, "ck_gemm_of", err));
    CLIENT_REQUIRE(desc->a, err);
    CLIENT_REQUIRE(desc->b, err);
    begin(out, IR_GEMM, desc->a, desc->b, desc->d);
    out->op.gemm = (ir_gemm)GEMM_ATTRIBUTES(desc);
    out->operands[IR_GEMM_C] = desc->beta != 0 ? desc->c : NULL;
    out->operands[IR_GEMM_BIAS] = desc->bias;
    out->operands[IR_GEMM_A_SCALE] = desc->a_scale;
    out->operands[IR_GEMM_B_SCALE] = desc->b_scale;
    out->operands[CALL_GATE + GATE_WEIGHT] = desc->gate;
    out->operands[CALL_GATE + GATE_SCALE] = desc->gate_scale;
    out->operands[CALL_GATE + GATE_BIAS] = desc->gate_bias;
    for (unsigned i = 0; i < CK_MAX_EXTRAS && desc->extras[i]; i++) {
        out->operands[IR_GEMM_EXTRA + i] = desc->extras[i];
        out->op.gemm.combine[i] = desc->combine[i];
    }
    return CK_OK;
}

ck_status call_of_einsum(const ck_einsum_desc *desc, call *out, ck_error *err)
{
    CLIENT_REQUIRE(desc, err);
    CK_TRY(client_check_size(desc->size, sizeof *desc, "ck_einsum_of", err));
    CLIENT_REQUIRE(desc->a, err);
    CLIENT_REQUIRE(desc->b, err);
    begin(out, IR_EINSUM, desc->a, desc->b, desc->d);
    out->op.einsum = (ir_einsum){.precision = desc->precision};
    return ir_einsum_parse(desc->subscripts, &out->op.einsum, err);
}

ck_status call_of_copy(const ck_tensor *from, const ck_tensor *to, call *out, ck_error *err)
{
    CLIENT_REQUIRE(from, err);
    CLIENT_REQUIRE(to, err);
    begin(out, IR_COPY, from, NULL, to);
    out->op.type = 0;
    return CK_OK;
}

ck_status call_of_op(const ck_op *op, const ck_tensor *const *operands, size_t operand_count,
                     call *out, ck_error *err)
{
    begin(out, 0, NULL, NULL, NULL);
    CK_TRY(builder_translate(op, operand_count, &out->op, err));
    if (operand_count)
        CLIENT_REQUIRE(operands, err);
    for (size_t i = 0; i < operand_count; i++)
        out->operands[i] = operands[i];
    return CK_OK;
}

const char *call_operand_name(const call *self, unsigned index)
{
    static const char *const gate_names[GATE_OPERANDS] = {"gate", "gate_scale", "gate_bias"};
    const char *name = index < CALL_GATE ? ir_rules_of(self->op.kind)->operand_names[index]
                                         : gate_names[index - CALL_GATE];
    return name ? name : "a surplus operand";
}

const char *call_result_name(const call *self, unsigned index)
{
    if (!ir_has_words(self->op.kind))
        return self->op.kind == IR_COPY ? "to" : "d";
    return index == 0 ? "results[0]" : index == 1 ? "results[1]" : "results[2]";
}

static bool is_carried(const call *self, const ir_rules *rules, unsigned word)
{
    return word >= rules->first_size && word < rules->first_size + rules->size_count &&
           self->op.with.words[word] > 0;
}

unsigned call_fixed_words(const call *self, int64_t words[CK_OP_WORDS])
{
    const ir_rules *rules = ir_rules_of(self->op.kind);
    for (unsigned i = 0; i < rules->word_count; i++)
        words[i] = is_carried(self, rules, i) ? 1 : self->op.with.words[i];
    return rules->word_count;
}

unsigned call_carry_sizes(const call *self, ck_tensor carriers[CALL_MAX_CARRIERS])
{
    const ir_rules *rules = ir_rules_of(self->op.kind);
    unsigned count = 0;
    for (unsigned i = rules->first_size; i < rules->first_size + rules->size_count; i++) {
        if (!is_carried(self, rules, i))
            continue;
        if (!count || carriers[count - 1].rank == CK_MAX_RANK)
            carriers[count++] = (ck_tensor){self->result->buffer, 0, CK_U8, .rank = 1};
        ck_tensor *last = &carriers[count - 1];
        last->shape[last->rank++] = self->op.with.words[i];
    }
    return count;
}

/* The values after the operands. */
enum { GATE_RESULT = CALL_OPERANDS + 1, RESULT };

static ck_status infer_gate(ir_op *op, const ck_value *gate, ir_shape *shapes, ck_error *err)
{
    ir_op gating;
    CK_TRY(builder_split_gate(op, gate, shapes[IR_GEMM_A].type, &gating, err));
    if (!gate[GATE_WEIGHT])
        return CK_OK;
    const ir_shape *b = &shapes[IR_GEMM_B], *weight = &shapes[CALL_GATE];
    if (weight->rank != b->rank || memcmp(weight->dims, b->dims, b->rank * sizeof *b->dims) != 0)
        return ck_fail(err, CK_ERR_INVALID, "gate is %s and b is %s: they must have one shape",
                       ir_format(weight).text, ir_format(b).text);
    op->operands[IR_GEMM_EXTRA] = gating.result = GATE_RESULT;
    const ck_status status = ir_infer_alone(&gating, shapes, err);
    if (status != CK_OK)
        error_prefix(err, "with gate, gate_scale and gate_bias as b, b_scale and bias");
    return status;
}

static ck_status infer_ops(const call *self, ir_shape *shapes, unsigned *count, ck_error *err)
{
    ck_value values[CALL_OPERANDS] = {0};
    for (unsigned i = 0; i < CALL_OPERANDS; i++) {
        const ck_tensor *tensor = self->operands[i];
        if (!tensor)
            continue;
        CK_TRY(tensor_check_shape(tensor->type, tensor->rank, tensor->shape,
                                  call_operand_name(self, i), err));
        shapes[i].type = tensor->type;
        shapes[i].rank = tensor->rank;
        memcpy(shapes[i].dims, tensor->shape, sizeof shapes[i].dims);
        values[i] = i + 1;
    }
    ir_op op = self->op;
    memcpy(op.operands, values, sizeof op.operands);
    op.result = RESULT;
    CK_TRY(infer_gate(&op, values + CALL_GATE, shapes, err));
    CK_TRY(ir_infer_alone(&op, shapes, err));
    *count = op.kind == CK_OP_APPEND ? 0 : ir_op_result_count(&op);
    if (self->result && self->result_count != *count)
        return ck_fail(err, CK_ERR_INVALID, "it has %u results, but %zu are given", *count,
                       self->result_count);
    return CK_OK;
}

ck_status call_infer(const call *self, call_shapes *results, ck_error *err)
{
    ir_shape shapes[RESULT - 1 + CK_MAX_RESULTS];
    const ck_status status = infer_ops(self, shapes, &results->count, err);
    if (status != CK_OK) {
        error_prefix(err, "%s", ir_rules_of(self->op.kind)->name);
        return status;
    }
    for (unsigned i = 0; i < results->count; i++) {
        const char *name = call_result_name(self, i);
        uint64_t extent;
        results->of[i] = shapes[RESULT - 1 + i];
        if (!self->result)
            continue;
        CK_TRY(tensor_check(&self->result[i], name, UINT64_MAX, &extent, err));
        CK_TRY(ir_check_output(&self->result[i], name, &results->of[i], err));
    }
    return CK_OK;
}

/* Each axis has a size of its own, so that it is the op that explains a mismatch. */
static ck_value declare_input(ck_builder *builder, const char *name, const ck_tensor *tensor)
{
    int64_t shape[CK_MAX_RANK];
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        char size[IR_NAME_SIZE];
        snprintf(size, sizeof size, "%s%u", name, axis);
        shape[axis] = ck_builder_size(builder, size, INT64_MAX);
    }
    return ck_builder_input(builder, name, tensor->type, tensor->rank, shape);
}

typedef struct unique_name {
    char text[32];
} unique_name;

static unique_name name_at(const char *name, unsigned place)
{
    unique_name out;
    snprintf(out.text, sizeof out.text, place ? "%s#%u" : "%s", name, place);
    return out;
}

static void declare_carriers(const call *self, ir_op *op, ck_builder *builder)
{
    const ir_rules *rules = ir_rules_of(op->kind);
    call named = *self;
    for (unsigned i = 0; i < rules->word_count; i++)
        if (is_carried(self, rules, i))
            named.op.with.words[i] =
                -(op->with.words[i] = ck_builder_size(builder, "attribute", INT64_MAX));
    ck_tensor carriers[CALL_MAX_CARRIERS];
    const unsigned count = call_carry_sizes(&named, carriers);
    for (unsigned i = 0; i < count; i++) {
        for (uint32_t axis = 0; axis < carriers[i].rank; axis++)
            carriers[i].shape[axis] = -carriers[i].shape[axis];
        ck_builder_input(builder, name_at("attributes", i).text, CK_U8, carriers[i].rank,
                         carriers[i].shape);
    }
}

void call_declare(const call *self, unsigned constants, unsigned place, ck_builder *builder)
{
    ck_value values[CALL_OPERANDS] = {0};
    for (unsigned i = 0; i < CALL_OPERANDS; i++) {
        if (constants >> i & 1)
            values[i] = ck_builder_constant(builder, self->operands[i]);
        else if (self->operands[i])
            values[i] = declare_input(builder, name_at(call_operand_name(self, i), place).text,
                                      self->operands[i]);
    }
    ir_op op = self->op;
    memcpy(op.operands, values, sizeof op.operands);
    declare_carriers(self, &op, builder);
    const ck_value first = builder_add_gated(builder, &op, values + CALL_GATE);
    for (unsigned i = 0; i < self->result_count; i++)
        ck_builder_output(builder, name_at(call_result_name(self, i), place).text, first + i);
}

static ck_status describe_results(const call *self, ck_tensor *out, size_t *count, ck_error *err)
{
    call_shapes shapes;
    CK_TRY(call_infer(self, &shapes, err));
    for (unsigned i = 0; i < shapes.count; i++)
        out[i] = ck_tensor_view(0, 0, shapes.of[i].type, shapes.of[i].rank, shapes.of[i].dims);
    *count = shapes.count;
    return CK_OK;
}

static ck_status describe_result(call *self, ck_tensor *out, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    self->result = NULL;
    self->op.type = 0;
    size_t count;
    return describe_results(self, out, &count, err);
}

ck_status ck_op_results(const ck_op *op, const ck_tensor *const *operands, size_t operand_count,
                        ck_tensor results[CK_MAX_RESULTS], size_t *result_count, ck_error *err)
{
    CLIENT_REQUIRE(results, err);
    CLIENT_REQUIRE(result_count, err);
    call one;
    CK_TRY(call_of_op(op, operands, operand_count, &one, err));
    return describe_results(&one, results, result_count, err);
}

ck_status ck_gemm_result(const ck_gemm_desc *desc, ck_tensor *out, ck_error *err)
{
    call gemm;
    CK_TRY(call_of_gemm(desc, &gemm, err));
    return describe_result(&gemm, out, err);
}

ck_status ck_einsum_result(const ck_einsum_desc *desc, ck_tensor *out, ck_error *err)
{
    call einsum;
    CK_TRY(call_of_einsum(desc, &einsum, err));
    return describe_result(&einsum, out, err);
}
