#include "daemon/plan/planner.h"

#include "daemon/fail.h"
#include "proto/ir/tensor.h"

#include <sys/param.h>
#include <utlist.h>

#define UNTIL_THE_END UINT32_MAX

_Static_assert(BATCH_MAX_RUNS <= RING_MAX_TENSORS, "each run of a batch may need a copy");

/* Scratch memory, and the number of the last op that needs the value now in it. */
typedef struct tenancy {
    uint64_t address, bytes;
    uint32_t last_use;
} tenancy;

static ck_status borrow(batch *work, uint64_t bytes, uint64_t *address, ck_error *err)
{
    planner *self = (planner *)work;
    pool_block *block = NULL;
    const ck_status status = pool_allocate(self->pool, bytes, &block, err);
    if (status != CK_OK) {
        error_prefix(err, "scratch memory");
        return status;
    }
    LL_PREPEND(self->scratch, block);
    *address = block->address;
    return CK_OK;
}

pool_block *planner_take_scratch(planner *self)
{
    pool_block *scratch = self->scratch;
    self->scratch = NULL;
    return scratch;
}

void planner_free_scratch(planner *self, pool_block *scratch)
{
    pool_block *block, *next;
    LL_FOREACH_SAFE (scratch, block, next)
        pool_free(self->pool, block);
}

void planner_init(planner *self, pool *scratch_pool)
{
    *self = (planner){.pool = scratch_pool};
}

void planner_destroy(planner *self)
{
    free(self->steps);
    free(self->views);
    free(self->tenancies);
}

static bool reserve(planner *self, size_t count)
{
    if (count <= self->capacity)
        return true;
    planner_destroy(self);
    self->steps = malloc(count * sizeof *self->steps);
    self->views = malloc(count * sizeof *self->views);
    self->tenancies = malloc(count * sizeof *self->tenancies);
    self->capacity = self->steps && self->views && self->tenancies ? count : 0;
    return self->capacity != 0;
}

static step *add_step(planner *self, const ir_op *op)
{
    step *added = &self->steps[self->work.step_count++];
    *added = (step){.op = op};
    return added;
}

static void add_copy(planner *self, const view *from, const view *to)
{
    ir_op *op = &self->copies[self->copy_count++];
    *op = (ir_op){.kind = IR_COPY, .type = to->type};
    step *copy = add_step(self, op);
    copy->operands[IR_COPY_FROM] = (operand){from, 1};
    copy->result = (operand){to, 1};
}

/* Places the result of op number `writer` densely in scratch memory: in that of a value which no op
 * needs any more, if one is large enough. */
static ck_status place_in_scratch(planner *self, const run *job, uint32_t writer, uint32_t last_use,
                                  view *out, ck_error *err)
{
    const binding *bound = NULL;
    CK_TRY(program_bind(job->program, job->sizes, &bound, err));
    const ir_shape *shape = &bound->shapes[job->program->ir->ops[writer - 1].result - 1];
    uint64_t bytes = 0;
    CK_TRY(
        tensor_dense_bytes(shape->type, shape->rank, shape->dims, "an op's result", &bytes, err));

    tenancy *home = self->tenancies, *end = home + self->tenancy_count;
    while (home < end && (home->last_use >= writer || home->bytes < bytes))
        home++;
    if (home == end) {
        CK_TRY(borrow(&self->work, bytes, &home->address, err));
        home->bytes = bytes;
        self->tenancy_count++;
    }
    home->last_use = last_use;

    const ck_tensor dense = ck_tensor_view(0, 0, shape->type, shape->rank, shape->dims);
    *out = (view){home->address, RESIDES_DEVICE, shape->type, shape->rank, {0}, {0}};
    memcpy(out->shape, dense.shape, sizeof out->shape);
    memcpy(out->strides, dense.strides, sizeof out->strides);
    return CK_OK;
}

/* `results` holds the view of each op's result so far. */
static const view *view_of(const run *job, const view *results, ck_value value)
{
    const ir_program *ir = job->program->ir;
    uint32_t index = value - 1;
    if (index < ir->input_count)
        return &job->tensors[index].view;
    index -= ir->input_count;
    if (index < ir->constant_count)
        return &job->program->constants[index].view;
    return &results[index - ir->constant_count];
}

static const run_tensor *output_of(const run *job, ck_value value)
{
    for (uint32_t i = job->first_output; i < job->count; i++)
        if (job->program->ir->outputs[i - job->first_output].value == value)
            return &job->tensors[i];
    return NULL;
}

static ck_status place_result(planner *self, const run *job, uint32_t writer, view *out,
                              ck_error *err)
{
    const ck_value value = job->program->ir->ops[writer - 1].result;
    const run_tensor *output = output_of(job, value);
    if (output && !output->staged) {
        *out = output->view;
        return CK_OK;
    }
    const uint32_t last_use =
        output ? UNTIL_THE_END : MAX(writer, job->program->last_use[value - 1]);
    return place_in_scratch(self, job, writer, last_use, out, err);
}

static void copy_staged_outputs(planner *self, const run *job, const view *results)
{
    for (uint32_t i = job->first_output; i < job->count; i++) {
        const ck_value value = job->program->ir->outputs[i - job->first_output].value;
        if (job->tensors[i].staged)
            add_copy(self, view_of(job, results, value), &job->tensors[i].view);
    }
}

static ck_status plan_one_run(planner *self, const run *job, ck_error *err)
{
    const ir_program *ir = job->program->ir;
    view *results = self->views;
    for (uint32_t op = 0; op < ir->op_count; op++) {
        CK_TRY(place_result(self, job, op + 1, &results[op], err));
        step *added = add_step(self, &ir->ops[op]);
        added->result = (operand){&results[op], 1};
        for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
            if (added->op->operands[i] != 0)
                added->operands[i] = (operand){view_of(job, results, added->op->operands[i]), 1};
    }
    copy_staged_outputs(self, job, results);
    return CK_OK;
}

static ck_status plan_by_rows(planner *self, run *const *runs, uint32_t count, ck_error *err)
{
    const ir_program *ir = runs[0]->program->ir;
    step *only = add_step(self, &ir->ops[0]);
    view *results = self->views, *parts = results + count;
    only->result = (operand){results, count};
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        const ck_value value = only->op->operands[i];
        if (value == 0)
            continue;
        const bool whole = runs[0]->program->whole_operands >> i & 1u;
        only->operands[i] = (operand){parts, whole ? 1 : count};
        for (uint32_t part = 0; part < only->operands[i].count; part++)
            *parts++ = *view_of(runs[part], results, value);
    }
    for (uint32_t part = 0; part < count; part++) {
        CK_TRY(place_result(self, runs[part], 1, &results[part], err));
        copy_staged_outputs(self, runs[part], &results[part]);
    }
    return CK_OK;
}

ck_status planner_plan(planner *self, run *const *runs, uint32_t count, ck_error *err)
{
    const ir_program *ir = runs[0]->program->ir;
    const size_t for_one_run = ir->op_count + ir->output_count;
    const size_t for_rows = (size_t)BATCH_MAX_RUNS * (IR_MAX_OPERANDS + 1);
    if (!reserve(self, MAX(for_one_run, for_rows)))
        return fail_no_host_memory(err);

    self->tenancy_count = self->copy_count = 0;
    self->work = (batch){.steps = self->steps,
                         .completions = self->completions,
                         .completion_count = count,
                         .borrow = borrow};
    for (uint32_t i = 0; i < count; i++)
        self->completions[i] = runs[i]->success;
    return count == 1 ? plan_one_run(self, runs[0], err) : plan_by_rows(self, runs, count, err);
}
