/* What a program's ops and values are like, whatever its sizes. */
#include "daemon/fail.h"
#include "daemon/plan/program.h"
#include "daemon/plan/shape_view.h"
#include "proto/ir/rules.h"

#include <stdlib.h>

#define MAX_DIRECT_GEMMS 64 /* that batch by rows: a batch has views for each op of each run */

bool program_op_can_fault(const ir_op *op)
{
    return ir_rules_of(op->kind)->fault && (op->kind != CK_OP_ROPE || op->operands[CK_ROPE_STARTS]);
}

static void trace_values(program *self)
{
    const ir_program *ir = self->ir;
    for (uint32_t number = 1; number <= ir->op_count; number++) {
        const ir_op *op = &ir->ops[number - 1];
        for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
            if (op->operands[i])
                self->last_use[op->operands[i] - 1] = number;
        for (unsigned i = 0; i < ir_op_result_count(op); i++)
            self->producer[op->result + i - 1] = number;
        self->can_fault |= program_op_can_fault(op);
    }
    for (uint32_t i = 0; i < ir->output_count; i++)
        self->output_tensor[ir->outputs[i].value - 1] = ir->input_count + i + 1;
}

/* Back from the ops that use caches to the inputs, and on from those to all their views. */
static void trace_caches(program *self)
{
    const ir_program *ir = self->ir;
    for (const ir_op *op = ir->ops + ir->op_count; op-- > ir->ops;) {
        if (op->kind == CK_OP_ATTENTION) {
            self->stays_put[op->operands[CK_ATTENTION_K] - 1] = true;
            self->stays_put[op->operands[CK_ATTENTION_V] - 1] = true;
        } else if (op->kind == CK_OP_APPEND || shape_op_is_view(op->kind)) {
            const ck_value from = op->operands[0] - 1;
            self->writes_input[from] |=
                op->kind == CK_OP_APPEND || self->writes_input[op->result - 1];
            self->stays_put[from] |= self->writes_input[from] ||
                                     (self->stays_put[op->result - 1] && op->kind != CK_OP_RESHAPE);
        }
    }
    for (uint32_t i = 0; i < ir->input_count; i++) /* no copy can gather halves of bytes */
        self->stays_put[i] |= ir->inputs[i].shape.type == CK_I4;
    memset(self->stays_put + ir->input_count, 0, ir->value_count - ir->input_count);
    for (const ir_op *op = ir->ops; op < ir->ops + ir->op_count; op++) {
        if (op->kind == CK_OP_APPEND || shape_op_is_view(op->kind)) {
            self->writes_input[op->result - 1] = self->writes_input[op->operands[0] - 1];
            self->stays_put[op->result - 1] = self->stays_put[op->operands[0] - 1];
        }
    }
}

static bool batches_by_rows(const ir_program *ir)
{
    bool all = ir->output_count == 1 && ir->op_count <= MAX_DIRECT_GEMMS;
    for (const ir_op *op = ir->ops; all && op < ir->ops + ir->op_count; op++) {
        unsigned constants = 0;
        for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
            if (op->operands[i] > ir->input_count &&
                op->operands[i] <= ir->input_count + ir->constant_count)
                constants |= 1u << i;
        all = ir_op_batches_by_rows(op, constants);
    }
    return all;
}

/* One op, a gated product or a group of products is quickest on the runs' own tensors. */
static void choose_planner(program *self)
{
    const ir_program *ir = self->ir;
    bool all_gemms = true;
    for (const ir_op *op = ir->ops; op < ir->ops + ir->op_count; op++)
        all_gemms &= op->kind == IR_GEMM;
    const ir_kind first = ir->ops->kind;
    self->is_laid_out = all_gemms ? ir->op_count > 2 && ir->op_count > 2 * ir->output_count
                                  : ir->op_count > 1 || shape_op_is_view(first) ||
                                        first == CK_OP_CONCAT ||
                                        (first == CK_OP_APPEND && ir->output_count);
    self->batches = !ir->reproducible && (self->is_laid_out ? ir->op_count > 1
                                          : all_gemms       ? batches_by_rows(ir)
                                                            : first > IR_EINSUM);
}

ck_status program_analyse(program *self, ck_error *err)
{
    const size_t count = self->ir->value_count;
    self->producer = calloc(count, sizeof *self->producer);
    self->last_use = calloc(count, sizeof *self->last_use);
    self->output_tensor = calloc(count, sizeof *self->output_tensor);
    self->writes_input = calloc(count, sizeof *self->writes_input);
    self->stays_put = calloc(count, sizeof *self->stays_put);
    if (!self->producer || !self->last_use || !self->output_tensor || !self->writes_input ||
        !self->stays_put)
        return fail_no_host_memory(err);
    trace_values(self);
    trace_caches(self);
    choose_planner(self);
    return CK_OK;
}

void program_forget_analysis(program *self)
{
    free(self->producer);
    free(self->last_use);
    free(self->output_tensor);
    free(self->writes_input);
    free(self->stays_put);
}

static ck_status list_uses(const ir_program *ir, ir_shape *shapes, op_use *uses, ck_error *err)
{
    uint64_t cost = 0;
    CK_TRY(ir_infer(ir, NULL, shapes, &cost, err));
    for (uint32_t i = 0; i < ir->op_count; i++) {
        const ir_op *op = uses[i].op = &ir->ops[i];
        for (unsigned j = 0; j < IR_MAX_OPERANDS; j++)
            uses[i].types[j] = op->operands[j] ? shapes[op->operands[j] - 1].type : (ck_type)0;
    }
    return CK_OK;
}

ck_status program_prepare(const program *self, ck_error *err)
{
    device *dev = self->table->home->dev;
    if (!dev->ops->prepare)
        return CK_OK;
    ir_shape *shapes = malloc(self->ir->value_count * sizeof *shapes);
    op_use *uses = calloc(self->ir->op_count, sizeof *uses);
    ck_status status =
        shapes && uses ? list_uses(self->ir, shapes, uses, err) : fail_no_host_memory(err);
    if (status == CK_OK)
        status = dev->ops->prepare(dev, uses, self->ir->op_count, err);
    free(shapes);
    free(uses);
    return status;
}
