#include "daemon/plan/assemble.h"

#include "daemon/fail.h"
#include "daemon/plan/archive.h"
#include "daemon/plan/lower.h"
#include "daemon/plan/shape_view.h"
#include "proto/ir/rules.h"

typedef struct assembly {
    draft *to;
    run *const *runs;
    uint32_t count;
    const layout *plan;
    const packing *packed;
    uint64_t *addresses; /* of the stores that are not fixed; 0 until their first task */
    view *derived;       /* place by place, and run by run within each */
} assembly;

ck_status assemble_faults(draft *to, const ir_op *op, run *const *runs, uint32_t count,
                          const completion **out, ck_error *err)
{
    if (!program_op_can_fault(op))
        return CK_OK;
    completion *faults = draft_allocate(to, count * sizeof *faults);
    if (!faults)
        return fail_no_host_memory(err);
    for (uint32_t i = 0; i < count; i++)
        faults[i] =
            (completion){runs[i]->fault_address, 1 + (uint64_t)(op - runs[i]->program->ir->ops)};
    *out = faults;
    return CK_OK;
}

static view evaluated(const view *symbolic, const run *job)
{
    view made = *symbolic;
    for (uint32_t axis = 0; axis < made.rank; axis++) {
        made.shape[axis] = layout_evaluate(made.shape[axis], job->sizes);
        made.strides[axis] = layout_evaluate(made.strides[axis], job->sizes);
    }
    return made;
}

static uint64_t share_bytes(const store *kept, const run *job)
{
    return (uint64_t)layout_evaluate(kept->elements, job->sizes) * ck_type_size(kept->type);
}

static ck_status locate(assembly *self, const store *kept, uint64_t *address, ck_error *err)
{
    const size_t index = (size_t)(kept - self->plan->stores);
    if (kept->is_fixed) {
        *address = self->packed->address + self->packed->offsets[index];
        return CK_OK;
    }
    if (!self->addresses[index]) {
        uint64_t bytes = 0;
        for (uint32_t i = 0; i < self->count; i++)
            bytes += share_bytes(kept, self->runs[i]);
        CK_TRY(draft_place(self->to, bytes, kept->last + 1, &self->addresses[index], err));
    }
    *address = self->addresses[index];
    return CK_OK;
}

static bool is_symbolic(const view *at)
{
    for (uint32_t axis = 0; axis < at->rank; axis++)
        if (at->shape[axis] < 0 || at->strides[axis] < 0)
            return true;
    return false;
}

static ck_status find_parts(assembly *self, const place *where, operand *out, ck_error *err)
{
    if (where->kind == PLACE_SETTLED && !is_symbolic(&where->at)) {
        *out = (operand){&where->at, 1};
        return CK_OK;
    }
    if (where->kind == PLACE_DERIVED) {
        *out = (operand){self->derived + (size_t)where->index * self->count, self->count};
        return CK_OK;
    }
    view *parts = draft_allocate(self->to, self->count * sizeof *parts);
    if (!parts)
        return fail_no_host_memory(err);
    uint64_t address = 0;
    if (where->store)
        CK_TRY(locate(self, where->store, &address, err));
    for (uint32_t i = 0; i < self->count; i++) {
        const run *job = self->runs[i];
        parts[i] = where->kind == PLACE_GIVEN ? job->tensors[where->index].view
                                              : evaluated(&where->at, job);
        parts[i].address += address;
        address += where->store ? share_bytes(where->store, job) : 0;
    }
    *out = (operand){parts, self->count};
    return CK_OK;
}

static ck_status derive(assembly *self, const task *each, ck_error *err)
{
    const place *result = each->tensors[IR_MAX_OPERANDS];
    operand from;
    CK_TRY(find_parts(self, each->tensors[0], &from, err));
    for (uint32_t i = 0; i < self->count; i++) {
        const ir_op bound = ir_op_bound(each->op, self->runs[i]->sizes);
        const view sized = evaluated(&result->at, self->runs[i]);
        const ir_shape shape = shape_of_view(&sized);
        if (!shape_view_of(&bound, operand_part(&from, i), &shape,
                           &self->derived[(size_t)result->index * self->count + i]))
            return ck_fail(err, CK_ERR_INVALID,
                           "op %u (reshape): a cache is used where it lies, and its strides do "
                           "not allow the shape %s",
                           each->op->origin, ir_format(&shape).text);
    }
    return CK_OK;
}

static ck_status add_by_parts(assembly *self, const task *each, ck_error *err)
{
    if (shape_op_is_view(each->op->kind))
        return derive(self, each, err);
    step given = {each->op};
    for (unsigned i = 0; i < STEP_TENSORS; i++)
        if (each->tensors[i])
            CK_TRY(find_parts(self, each->tensors[i], step_tensor(&given, i), err));
    CK_TRY(assemble_faults(self->to, each->op, self->runs, self->count, &given.faults, err));
    return lower_parts(self->to, &given, err);
}

static ck_status add_tasks(assembly *self, stretch *next, ck_error *err)
{
    const layout *plan = self->plan;
    self->addresses = draft_allocate(self->to, plan->store_count * sizeof *self->addresses);
    self->derived = draft_allocate(self->to, sizeof(view) * plan->derived_count * self->count);
    if (!self->addresses || !self->derived)
        return fail_no_host_memory(err);
    memset(self->addresses, 0, plan->store_count * sizeof *self->addresses);
    for (uint32_t i = 0; i < plan->task_count; i++) {
        const task *each = &plan->tasks[i];
        self->to->op_number = i + 1;
        if (!each->is_fixed) {
            CK_TRY(add_by_parts(self, each, err));
        } else if (next) {
            CK_TRY(draft_add(self->to, &(step){.routine = &next->routine}, err));
            i = next++->end_task - 1;
        } else {
            CK_TRY(packing_lower(self->packed, plan, each, self->to, err));
        }
    }
    return CK_OK;
}

ck_status assemble_batch(draft *to, const void *planner, run *const *runs, uint32_t count,
                         ck_error *err)
{
    assembly self = {to, runs, count};
    packing *kept = NULL, passing;
    CK_TRY(archive_find(planner, runs, count, &self.plan, &kept, err));
    self.packed = kept ? kept : &passing;
    if (kept)
        return add_tasks(&self, kept->stretches, err);

    const bucket sizes = bucket_of(self.plan, runs, count);
    ck_status status = packing_make(self.plan, &sizes, &passing, err);
    if (status == CK_OK)
        status = to->work.borrow(&to->work, passing.bytes, &passing.address, err);
    if (status == CK_OK)
        status = add_tasks(&self, NULL, err);
    packing_destroy(&passing);
    return status;
}
