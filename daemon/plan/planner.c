/* A short program's ops work on the runs' own tensors. assemble.c plans the others. */
#include "daemon/plan/planner.h"

#include "daemon/fail.h"
#include "daemon/plan/assemble.h"
#include "daemon/plan/lower.h"
#include "daemon/plan/shape_view.h"
#include "proto/ir/tensor.h"

#include <sys/param.h>

#define UNTIL_THE_END UINT32_MAX

/* The runs of one batch, and where their values are. */
typedef struct cast {
    const program *program;
    run *const *runs;
    uint32_t count;
    view *results; /* value by value, and run by run within each */
} cast;

void planner_init(planner *self, pool *scratch_pool)
{
    draft_init(&self->draft, scratch_pool);
}

void planner_destroy(planner *self)
{
    draft_destroy(&self->draft);
}

static const view *view_of(const cast *all, uint32_t part, ck_value value)
{
    const ir_program *ir = all->program->ir;
    size_t index = value - 1;
    if (index < ir->input_count)
        return &all->runs[part]->tensors[index].view;
    index -= ir->input_count;
    if (index < ir->constant_count)
        return &all->program->constants[index].view;
    return &all->results[(index - ir->constant_count) * all->count + part];
}

static const run_tensor *output_of(const run *job, ck_value value)
{
    const uint32_t number = job->program->output_tensor[value - 1];
    return number ? &job->tensors[number - 1] : NULL;
}

static ck_status place_in_scratch(draft *plan, const run *job, ck_value value, uint32_t last_use,
                                  view *out, ck_error *err)
{
    const binding *bound = NULL;
    CK_TRY(program_bind(job->program, job->sizes, &bound, err));
    const ir_shape *shape = &bound->shapes[value - 1];
    uint64_t bytes = 0;
    CK_TRY(
        tensor_dense_bytes(shape->type, shape->rank, shape->dims, "an op's result", &bytes, err));

    shape_dense(shape, NULL, out);
    return draft_place(plan, bytes, last_use, &out->address, err);
}

static ck_status place_result(draft *plan, const run *job, ck_value value, view *out, ck_error *err)
{
    const run_tensor *output = output_of(job, value);
    if (output && !output->staged) {
        *out = output->view;
        return CK_OK;
    }
    const uint32_t last_use =
        output ? UNTIL_THE_END : MAX(plan->op_number, job->program->last_use[value - 1]);
    return place_in_scratch(plan, job, value, last_use, out, err);
}

static ck_status find_operand(draft *plan, const cast *all, const ir_op *op, unsigned index,
                              operand *out, ck_error *err)
{
    if (all->count == 1 || (op->kind == IR_GEMM && ir_op_takes_whole(op, index))) {
        *out = (operand){view_of(all, 0, op->operands[index]), 1};
        return CK_OK;
    }
    view *parts = draft_allocate(plan, all->count * sizeof *parts);
    if (!parts)
        return fail_no_host_memory(err);
    for (uint32_t part = 0; part < all->count; part++)
        parts[part] = *view_of(all, part, op->operands[index]);
    *out = (operand){parts, all->count};
    return CK_OK;
}

static ck_status plan_op(draft *plan, const cast *all, uint32_t index, ck_error *err)
{
    const ir_op *op = &all->program->ir->ops[index];
    plan->op_number = index + 1;
    step given = {.op = op};
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        if (op->operands[i] != 0)
            CK_TRY(find_operand(plan, all, op, i, &given.operands[i], err));
    for (unsigned i = 0; i < ir_op_result_count(op); i++) {
        view *parts = (view *)view_of(all, 0, op->result + i);
        given.results[i] = (operand){parts, all->count};
        for (uint32_t part = 0; part < all->count; part++) {
            if (op->kind == CK_OP_APPEND)
                parts[part] = *view_of(all, part, op->operands[CK_APPEND_CACHE]);
            else
                CK_TRY(place_result(plan, all->runs[part], op->result + i, &parts[part], err));
        }
    }
    CK_TRY(assemble_faults(plan, op, all->runs, all->count, &given.faults, err));
    return lower_step(plan, &given, err);
}

static ck_status copy_staged_outputs(draft *plan, const cast *all, uint32_t part, ck_error *err)
{
    const run *job = all->runs[part];
    for (uint32_t i = job->first_output; i < job->count; i++) {
        const ck_value value = job->program->ir->outputs[i - job->first_output].value;
        if (job->tensors[i].staged)
            CK_TRY(draft_add_copy(plan, view_of(all, part, value), &job->tensors[i].view, err));
    }
    return CK_OK;
}

static bool works_in_place(const run *job)
{
    for (uint32_t input = 0; input < job->first_output; input++) {
        if (job->program->writes_input[input])
            return true;
        for (uint32_t output = job->first_output; output < job->count; output++)
            if (span_overlaps(job->tensors[input].span, job->tensors[output].span))
                return true;
    }
    return false;
}

ck_status planner_plan(planner *self, run *const *runs, uint32_t count, ck_error *err)
{
    draft *plan = &self->draft;
    draft_restart(plan);
    plan->work.completions = self->completions;
    plan->work.completion_count = count;
    for (uint32_t i = 0; i < count; i++)
        self->completions[i] = runs[i]->success;

    const program *code = runs[0]->program;
    plan->work.reproducible = code->ir->reproducible;
    plan->work.is_repeatable = true;
    for (uint32_t i = 0; i < count; i++)
        plan->work.is_repeatable &= !works_in_place(runs[i]);
    if (code->is_laid_out)
        return assemble_batch(plan, self, runs, count, err);

    const uint32_t op_count = code->ir->op_count;
    const size_t results = code->ir->value_count - code->ir->input_count - code->ir->constant_count;
    const cast all = {code, runs, count, draft_allocate(plan, sizeof(view) * results * count)};
    if (!all.results)
        return fail_no_host_memory(err);
    for (uint32_t op = 0; op < op_count; op++)
        CK_TRY(plan_op(plan, &all, op, err));
    for (uint32_t part = 0; part < count; part++)
        CK_TRY(copy_staged_outputs(plan, &all, part, err));
    return CK_OK;
}
