#include "daemon/plan/problem.h"

#include "daemon/fail.h"
#include "daemon/plan/lower.h"
#include "daemon/plan/run.h"
#include "proto/ir/rules.h"

#include <inttypes.h>
#include <stdlib.h>

#define RESULT IR_MAX_OPERANDS

struct problem {
    ir_program *ir;
    const char *names[RESULT + 1];
    view views[RESULT + 1];
    draft plan;
};

static ck_status place(problem *self, unsigned index, const ck_tensor *tensor, const char *name,
                       operand *out, ck_error *err)
{
    const buffer imagined = {.address = backend_imaginary_address(index),
                             .bytes = UINT64_C(1) << 47,
                             .residence = RESIDES_DEVICE};
    uint64_t extent = 0;
    self->names[index] = name;
    *out = (operand){&self->views[index], 1};
    return buffer_view(&imagined, tensor, name, &self->views[index], &extent, err);
}

static ck_status check(const ir_program *ir, const ck_tensor *result, ck_error *err)
{
    const int64_t no_sizes[1] = {0};
    ir_shape shapes[RESULT + 2];
    uint64_t cost = 0;
    CK_TRY(ir_infer(ir, no_sizes, shapes, &cost, err));
    CK_TRY(ir_check_outputs(ir, shapes, result, err));
    return run_check_cost(LIMIT_GPU_RUN_COST, cost, err);
}

static ck_status build(problem *self, const Wire__CreateProgram *message, ck_error *err)
{
    if (!message || message->n_ops != 1 || message->n_sizes || message->n_inputs ||
        message->n_constants < 1 || message->n_constants > RESULT + 1)
        return ck_fail(err, CK_ERR_INVALID,
                       "a problem is one op, no inputs, and from 1 to %d constants", RESULT + 1);
    CK_TRY(ir_program_parse(message, &self->ir, err));
    const ir_program *ir = self->ir;
    const ir_op *op = ir->ops;
    const ck_tensor *result = &ir->constants[ir->constant_count - 1];
    if (op->kind != IR_GEMM)
        return ck_fail(err, CK_ERR_UNSUPPORTED, "only a GEMM has kernels to choose from");

    step given = {.op = op};
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        if (op->operands[i])
            CK_TRY(place(self, i, &ir->constants[op->operands[i] - 1],
                         ir_rules_of(op->kind)->operand_names[i], &given.operands[i], err));
    CK_TRY(place(self, RESULT, result, "d", &given.result, err));
    CK_TRY(check(ir, result, err));
    if (tensor_elements(result->rank, result->shape) == 0)
        return CK_OK;

    draft_restart(&self->plan);
    self->plan.op_number = 1;
    CK_TRY(lower_step(&self->plan, &given, err));
    if (self->plan.work.step_count > 1)
        return ck_fail(err, CK_ERR_UNSUPPORTED,
                       "these strides take %u steps: describe a matrix, or one evenly spaced batch",
                       self->plan.work.step_count);
    return CK_OK;
}

ck_status problem_create(memory *home, const Wire__CreateProgram *message, problem **out,
                         ck_error *err)
{
    problem *self = calloc(1, sizeof *self);
    if (!self)
        return fail_no_host_memory(err);
    draft_init(&self->plan, &home->pool);
    const ck_status status = build(self, message, err);
    if (status == CK_OK)
        *out = self;
    else
        problem_free(self);
    return status;
}

void problem_free(problem *self)
{
    draft_free_scratch(&self->plan, draft_take_scratch(&self->plan));
    draft_destroy(&self->plan);
    if (self->ir)
        ir_program_free(self->ir);
    free(self);
}

const step *problem_step(const problem *self)
{
    return self->plan.work.step_count ? self->plan.work.steps : NULL;
}

const char *const *problem_names(const problem *self)
{
    return self->names;
}
