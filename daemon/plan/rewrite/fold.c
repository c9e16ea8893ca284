/* Ops on constants, computed now by the cpu backend. */
#include "daemon/backend/cpu/cpu.h"
#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/known.h"
#include "daemon/plan/rewrite/passes.h"
#include "daemon/plan/shape_view.h"

#include <sys/param.h>

/* A result may be this large, or else this many times its operands' memory. */
#define SMALL_BYTES (16u << 20)
#define MAX_GROWTH 4

/* The result's sizes are numbers. */
static bool is_affordable(graph *g, const node *self)
{
    ir_shape shapes[IR_MAX_OPERANDS + 1];
    uint64_t held = 0, reads = 0, cost = 0;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        if (self->is.in[i]) {
            shapes[i] = self->is.in[i]->shape;
            held += known_extent(self->is.in[i]);
            reads += MIN(tensor_elements(shapes[i].rank, shapes[i].dims), g->reads_left + 1);
        }
    }
    const ir_shape *result = &self->out->shape;
    const uint64_t written = tensor_elements(result->rank, result->dims);
    const uint64_t bytes = written * ck_type_size(result->type);
    if (bytes > g->bytes_left || (bytes > SMALL_BYTES && bytes / MAX_GROWTH > held) ||
        ir_op_infer(&self->is.op, g->symbols, shapes, &cost, NULL) != CK_OK)
        return false;
    /* Work in proportion to the elements is bounded by their budgets already. */
    const uint64_t linear = IR_READ_COST * (reads + written);
    return known_spend(g, reads, cost - MIN(cost, linear));
}

static edge *fold_view(graph *g, const node *self, const ir_op *op)
{
    const edge *from = self->is.in[0];
    view result;
    if (!shape_view_of(op, &from->constant->view, &self->out->shape, &result)) {
        from = is_affordable(g, self) ? known_dense(g, from) : NULL;
        if (!from || !shape_view_of(op, &from->constant->view, &self->out->shape, &result))
            return NULL;
    }
    return known_view(g, from, &result);
}

static bool concatenate(const node *self, const view *result)
{
    const int64_t axis = self->is.op.with.concat.axis;
    view part = *result;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        if (!self->is.in[i])
            continue;
        const view *from = &self->is.in[i]->constant->view;
        part.shape[axis] = from->shape[axis];
        if (!known_copy(from, &part))
            return false;
        part.address += (uint64_t)(part.shape[axis] * part.strides[axis]) * ck_type_size(part.type);
    }
    return true;
}

/* The last two axes, stretched over `over` if that is given, as a backend wants a GEMM's views. */
static view matrix_of(const view *self, const view *over)
{
    view matrix = {self->address, self->residence, self->type, 2, {1, 1}};
    for (uint32_t side = 0; side < 2; side++) {
        if (self->rank + side >= 2) {
            matrix.shape[side] = self->shape[self->rank + side - 2];
            matrix.strides[side] = self->strides[self->rank + side - 2];
        }
        if (over && matrix.shape[side] != over->shape[side]) {
            matrix.shape[side] = over->shape[side];
            matrix.strides[side] = 0;
        }
    }
    return matrix;
}

static bool compute(const node *self, const ir_op *op, view result)
{
    const bool is_gemm = op->kind == IR_GEMM;
    if (is_gemm)
        result = matrix_of(&result, NULL);
    uint64_t fault = 0;
    view operands[IR_MAX_OPERANDS];
    step work = {.op = op, .result = {&result, 1}, .faults = &(completion){(uintptr_t)&fault, 1}};
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        if (!self->is.in[i])
            continue;
        operands[i] = self->is.in[i]->constant->view;
        if (is_gemm && i != IR_GEMM_BIAS)
            operands[i] = matrix_of(&operands[i], ir_gemm_is_elementwise(i) ? &result : NULL);
        work.operands[i] = (operand){&operands[i], 1};
    }
    return cpu_compute(&work, NULL) == CK_OK && !fault;
}

/* What the planner would have to lower first is left to the run. */
static bool is_one_step(const node *self)
{
    const ir_shape *result = &self->out->shape;
    if (self->is.op.kind == IR_GEMM)
        return dims_from_end(&self->is.in[IR_GEMM_A]->shape, 1) > 0 &&
               tensor_elements(result->rank - 2, result->dims) == 1;
    return self->is.op.kind != IR_EINSUM && self->is.op.kind != CK_OP_APPEND;
}

static bool has_symbols(const ir_op *op)
{
    const ir_rules *rules = ir_rules_of(op->kind);
    for (unsigned i = 0; i < rules->size_count; i++) {
        const int64_t size = op->with.words[rules->first_size + i];
        if (size < 0 && size != CK_SIZE_REST)
            return true;
    }
    return false;
}

edge *fold_constants(graph *g, node *visited)
{
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        if (visited->is.in[i] && !visited->is.in[i]->constant)
            return NULL;
    const ir_op op = ir_op_bound(&visited->is.op, g->symbols);
    const ir_shape *shape = &visited->out->shape;
    uint64_t bytes;
    if (has_symbols(&op) || !dims_are_numbers(shape) || shape->type == CK_I4 ||
        tensor_dense_bytes(shape->type, shape->rank, shape->dims, "", &bytes, NULL) != CK_OK)
        return NULL;
    if (ir_is_view(op.kind))
        return fold_view(g, visited, &op);
    if (!is_one_step(visited) || !is_affordable(g, visited))
        return NULL;
    edge *result = known_create(g, shape, 0);
    if (!result)
        return NULL;
    const view *to = &result->constant->view;
    return (op.kind == CK_OP_CONCAT ? concatenate(visited, to) : compute(visited, &op, *to))
               ? result
               : NULL;
}
