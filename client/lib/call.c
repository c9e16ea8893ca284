#include "client/lib/call.h"

#include "client/lib/client.h"
#include "proto/ir/einsum.h"
#include "proto/ir/rules.h"

#include <stdio.h>

ck_status call_of_gemm(const ck_gemm_desc *desc, call *out, ck_error *err)
{
    CLIENT_REQUIRE(desc, err);
    CK_TRY(client_check_size(desc->size, sizeof *desc, "ck_gemm_of", err));
    CLIENT_REQUIRE(desc->a, err);
    CLIENT_REQUIRE(desc->b, err);
    *out = (call){
        .op = {.kind = IR_GEMM, .type = desc->d ? desc->d->type : 0, .gemm = GEMM_ATTRIBUTES(desc)},
        .operands = {desc->a, desc->b, desc->beta != 0 ? desc->c : NULL, desc->bias, desc->a_scale,
                     desc->b_scale, [CALL_GATE] = desc->gate, desc->gate_scale, desc->gate_bias},
        .result = desc->d,
    };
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
    *out = (call){.op = {.kind = IR_EINSUM,
                         .type = desc->d ? desc->d->type : 0,
                         .einsum.precision = desc->precision},
                  .operands = {desc->a, desc->b},
                  .result = desc->d};
    return ir_einsum_parse(desc->subscripts, &out->op.einsum, err);
}

const char *call_operand_name(const call *self, unsigned index)
{
    static const char *const gate_names[GATE_OPERANDS] = {"gate", "gate_scale", "gate_bias"};
    return index < CALL_GATE ? ir_rules_of(self->op.kind)->operand_names[index]
                             : gate_names[index - CALL_GATE];
}

const char *call_result_name(const call *self)
{
    return self->op.kind == IR_COPY ? "to" : "d";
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

static ck_status infer_ops(const call *self, ir_shape *shapes, ck_error *err)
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
    return ir_infer_alone(&op, shapes, err);
}

ck_status call_infer(const call *self, ir_shape *result, ck_error *err)
{
    ir_shape shapes[RESULT];
    const ck_status status = infer_ops(self, shapes, err);
    if (status != CK_OK) {
        error_prefix(err, "%s", ir_rules_of(self->op.kind)->name);
        return status;
    }
    *result = shapes[RESULT - 1];
    if (!self->result)
        return CK_OK;
    uint64_t extent;
    CK_TRY(tensor_check(self->result, call_result_name(self), UINT64_MAX, &extent, err));
    return ir_check_output(self->result, call_result_name(self), result, err);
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
    ck_builder_output(builder, name_at(call_result_name(self), place).text,
                      builder_add_gated(builder, &op, values + CALL_GATE));
}

static ck_status describe_result(call *self, ck_tensor *out, ck_error *err)
{
    CLIENT_REQUIRE(out, err);
    self->result = NULL;
    self->op.type = 0;
    ir_shape shape;
    CK_TRY(call_infer(self, &shape, err));
    *out = ck_tensor_view(0, 0, shape.type, shape.rank, shape.dims);
    return CK_OK;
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
