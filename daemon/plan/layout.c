#include "daemon/plan/layout.h"

#include "daemon/fail.h"
#include "daemon/plan/shape_view.h"
#include "proto/ir/rules.h"

#include <stdlib.h>
#include <sys/param.h>

#define TYPICAL_SIZE 8 /* for a symbol, where only the order of strides matters */
#define MOST_VIEWS 4   /* between a result and an output that it is written to */

static const ir_op copy_op = {.kind = IR_COPY};

typedef struct architect {
    layout *plan;
    const program *code;
    const run *example;
    const int64_t *sizes;
    ir_shape *shapes;
    const place **values; /* value v's is at v - 1 */
} architect;

int64_t layout_evaluate(int64_t size, const int64_t *sizes)
{
    int64_t value = ir_factor(size);
    unsigned index = 0;
    for (uint32_t powers = ir_powers(size); powers; powers >>= IR_EXPONENT_BITS, index++)
        for (unsigned i = ir_exponent(powers, 0); i > 0; i--)
            /* Only the strides of an empty tensor can overflow. */
            if (__builtin_mul_overflow(value, sizes ? sizes[index] : TYPICAL_SIZE, &value))
                return 0;
    return value;
}

static place *add_place(architect *self, place made)
{
    place *added = &self->plan->places[self->plan->place_count++];
    *added = made;
    return added;
}

static const place *add_store(architect *self, const ir_shape *shape, const uint8_t *order)
{
    store *added = &self->plan->stores[self->plan->store_count++];
    place *whole = add_place(self, (place){PLACE_STORED, .store = added});
    *added = (store){shape->type, shape_dense(shape, order, &whole->at), UINT32_MAX};
    return whole;
}

static bool has_space(layout *plan, uint32_t powers)
{
    for (uint32_t i = 0; i < plan->space_count; i++)
        if (plan->spaces[i] == powers)
            return true;
    if (plan->space_count == LAYOUT_MAX_SPACES)
        return false;
    plan->spaces[plan->space_count++] = powers;
    return true;
}

static bool can_fix(layout *plan, task *added)
{
    for (unsigned i = 0; i < STEP_TENSORS; i++)
        if (added->tensors[i] && added->tensors[i]->kind > PLACE_STORED)
            return false;
    /* Rows past the last run hold anything, which such an op would take for a fault. */
    if (program_op_can_fault(added->op))
        return false;
    return (plan->style != LAYOUT_STACKED || layout_stack(added)) &&
           has_space(plan, ir_powers(added->rows));
}

static void add_task(architect *self, task made)
{
    layout *plan = self->plan;
    made.is_fixed = can_fix(plan, &made);
    for (unsigned i = 0; i < STEP_TENSORS; i++) {
        store *touched = made.tensors[i] ? made.tensors[i]->store : NULL;
        if (!touched)
            continue;
        touched->first = MIN(touched->first, plan->task_count);
        touched->last = plan->task_count;
        touched->is_fixed |= made.is_fixed;
    }
    plan->tasks[plan->task_count++] = made;
}

static const place *add_copy(architect *self, const place *from, const place *to)
{
    add_task(self, (task){&copy_op, {[IR_COPY_FROM] = from, [IR_MAX_OPERANDS] = to}});
    return to;
}

static const place *given(architect *self, uint32_t index, const ir_shape *shape)
{
    if (self->plan->style == LAYOUT_PINNED)
        return add_place(self, (place){PLACE_SETTLED, .at = self->example->tensors[index].view});
    place *added = add_place(self, (place){PLACE_GIVEN, index});
    shape_dense(shape, NULL, &added->at);
    return added;
}

static void place_inputs(architect *self)
{
    const ir_program *ir = self->code->ir;
    for (uint32_t i = 0; i < ir->input_count; i++) {
        self->values[i] = given(self, i, &self->shapes[i]);
        if (self->values[i]->kind == PLACE_GIVEN && !self->code->stays_put[i])
            self->values[i] =
                add_copy(self, self->values[i], add_store(self, &self->shapes[i], NULL));
    }
    for (uint32_t i = 0; i < ir->constant_count; i++)
        self->values[ir->input_count + i] =
            add_place(self, (place){PLACE_SETTLED, .at = self->code->constants[i].view});
}

static void plan_view(architect *self, const ir_op *op)
{
    const ir_op bound = ir_op_bound(op, self->sizes);
    const ir_shape *shape = &self->shapes[op->result - 1];
    const place *from = self->values[op->operands[0] - 1];
    place made = *from;
    bool known = from->kind <= PLACE_STORED && shape_view_of(&bound, &from->at, shape, &made.at);
    /* A client's cache must stay where it is, even if that fails the runs whose strides do not
     * suit.
     */
    if (!known && op->kind == CK_OP_RESHAPE && !self->code->writes_input[op->result - 1]) {
        from = add_copy(self, from, add_store(self, &self->shapes[op->operands[0] - 1], NULL));
        made = *from;
        known = shape_view_of(&bound, &from->at, shape, &made.at);
    }
    if (!known) {
        made = (place){PLACE_DERIVED, self->plan->derived_count++, from->store};
        shape_dense(shape, NULL, &made.at);
    }
    const place *to = self->values[op->result - 1] = add_place(self, made);
    if (!known)
        add_task(self, (task){op, {from, [IR_MAX_OPERANDS] = to}});
}

/* An operand with as many distinct elements as the result, whose order of axes the result keeps. */
static const view *leading_operand(const architect *self, const ir_op *op, const ir_shape *result)
{
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        const place *where = op->operands[i] ? self->values[op->operands[i] - 1] : NULL;
        bool leads =
            where && where->at.rank == result->rank && where->at.residence != RESIDES_CONSTANT;
        for (uint32_t axis = 0; leads && axis < result->rank; axis++)
            leads =
                result->dims[axis] == 1 || (where->at.shape[axis] != 1 && where->at.strides[axis]);
        if (leads)
            return &where->at;
    }
    return NULL;
}

static void choose_order(const architect *self, const ir_op *op, const ir_shape *result,
                         uint8_t order[CK_MAX_RANK])
{
    const ir_kind kind = op->kind;
    const bool channels_last = kind == CK_OP_CONV || kind == CK_OP_POOL || kind == CK_OP_RESIZE;
    for (uint32_t i = 0; i < result->rank; i++)
        order[i] = (uint8_t)(!channels_last || i == 0 ? i : i + 1 == result->rank ? 1 : i + 1);
    if (kind == CK_OP_ATTENTION) /* so that the heads of one token lie side by side */
        memcpy(order, (const uint8_t[]){0, 2, 1, 3}, 4);

    const bool follows = kind == CK_OP_MAP || kind == CK_OP_NORM || kind == CK_OP_SOFTMAX ||
                         kind == CK_OP_PAD || kind == CK_OP_CONCAT || kind == CK_OP_ROPE;
    const view *leader = follows ? leading_operand(self, op, result) : NULL;
    for (uint32_t i = 0; leader && i < result->rank; i++) {
        for (uint32_t j = i + 1; j < result->rank; j++) {
            const uint8_t outer = order[i], inner = order[j];
            if (result->dims[outer] != 1 && result->dims[inner] != 1 &&
                layout_evaluate(leader->strides[outer], NULL) <
                    layout_evaluate(leader->strides[inner], NULL)) {
                order[i] = inner;
                order[j] = outer;
            }
        }
    }
    /* With the symbols outermost, each part of a concat starts at a number. */
    for (uint32_t i = 1; kind == CK_OP_CONCAT && i < result->rank; i++) {
        for (uint32_t j = i; j > 0 && result->dims[order[j]] < 0 && result->dims[order[j - 1]] >= 0;
             j--) {
            const uint8_t outer = order[j];
            order[j] = order[j - 1];
            order[j - 1] = outer;
        }
    }
}

/* Whether two views of one shape lay their elements out alike. */
static bool lie_alike(const view *one, const view *other)
{
    for (uint32_t axis = 0; axis < one->rank; axis++)
        if (one->shape[axis] != 1 && one->strides[axis] != other->strides[axis])
            return false;
    return !view_is_empty(one);
}

/* Takes `at` from the view of `root` to that of `value`, if permutes and reshapes lead there. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool follow_views(const architect *self, ck_value root, ck_value value, int most, view *at)
{
    const uint32_t producer = self->code->producer[value - 1];
    if (value == root || !producer || !most)
        return value == root;
    const ir_op *op = &self->code->ir->ops[producer - 1];
    if ((op->kind != CK_OP_PERMUTE && op->kind != CK_OP_RESHAPE) ||
        !follow_views(self, root, op->operands[0], most - 1, at))
        return false;
    const ir_op bound = ir_op_bound(op, self->sizes);
    return shape_view_of(&bound, at, &self->shapes[value - 1], at);
}

/* An output on the device that is only another view of this result, and lies as the result would.
 */
static const view *output_like(const architect *self, ck_value value, const view *dense)
{
    const ir_program *ir = self->code->ir;
    for (uint32_t i = 0; self->plan->style == LAYOUT_PINNED && i < ir->output_count; i++) {
        const run_tensor *output = &self->example->tensors[ir->input_count + i];
        view at = *dense;
        if (!output->staged && output->view.residence == RESIDES_DEVICE &&
            follow_views(self, value, ir->outputs[i].value, MOST_VIEWS, &at) &&
            lie_alike(&at, &output->view))
            return &output->view;
    }
    return NULL;
}

static const place *place_result(architect *self, const ir_op *op, ck_value value)
{
    const ir_shape *shape = &self->shapes[value - 1];
    const uint32_t tensor = self->code->output_tensor[value - 1];
    if (self->plan->style == LAYOUT_PINNED && tensor && !self->example->tensors[tensor - 1].staged)
        return given(self, tensor - 1, shape);
    uint8_t order[CK_MAX_RANK];
    view dense;
    choose_order(self, op, shape, order);
    shape_dense(shape, order, &dense);
    const view *output = output_like(self, value, &dense);
    if (!output)
        return add_store(self, shape, order);
    dense.address = output->address;
    return add_place(self, (place){PLACE_SETTLED, .at = dense});
}

static void plan_concat(architect *self, const ir_op *op)
{
    const place *whole = self->values[op->result - 1] = place_result(self, op, op->result);
    ir_op cut = {.kind = CK_OP_SLICE, .with.slice = {op->with.concat.axis, .step = 1}};
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        if (!op->operands[i])
            continue;
        const ir_shape *shape = &self->shapes[op->operands[i] - 1];
        place part = *whole;

        shape_view_of(&cut, &whole->at, shape, &part.at);
        add_copy(self, self->values[op->operands[i] - 1], add_place(self, part));
        cut.with.slice.start += shape->dims[cut.with.slice.axis];
    }
}

static void plan_op(architect *self, const ir_op *op)
{
    task made = {op};
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        made.tensors[i] = op->operands[i] ? self->values[op->operands[i] - 1] : NULL;
    for (unsigned i = 0; i < ir_op_result_count(op); i++)
        made.tensors[IR_MAX_OPERANDS + i] = self->values[op->result + i - 1] =
            op->kind == CK_OP_APPEND ? made.tensors[CK_APPEND_CACHE]
                                     : place_result(self, op, op->result + i);
    add_task(self, made);
}

static bool has_dense_rows(const view *at)
{
    uint32_t axis = at->rank;
    while (axis > 0 && at->shape[axis - 1] == 1)
        axis--;
    return axis == 0 || at->strides[axis - 1] == 1;
}

static bool is_in_place(const place *from, const view *output)
{
    return from->kind == PLACE_SETTLED && from->at.address == output->address &&
           from->at.residence == output->residence && lie_alike(&from->at, output);
}

/* Outputs are written last, so they may overlap any input. What crosses the bus goes in whole rows.
 */
static void place_outputs(architect *self)
{
    const ir_program *ir = self->code->ir;
    for (uint32_t i = 0; i < ir->output_count; i++) {
        const ck_value value = ir->outputs[i].value;
        const place *from = self->values[value - 1];
        const bool is_written = self->plan->style == LAYOUT_PINNED &&
                                !self->example->tensors[ir->input_count + i].staged;
        const ir_kind kind = ir->ops[self->code->producer[value - 1] - 1].kind;
        if (!is_written && (!from->store || !has_dense_rows(&from->at)))
            self->values[value - 1] =
                add_copy(self, from, add_store(self, &self->shapes[value - 1], NULL));
        else if (!from->store && (shape_op_is_view(kind) || kind == CK_OP_APPEND) &&
                 !is_in_place(from, &self->example->tensors[ir->input_count + i].view))
            /* It may be a view of an input that another output is about to overwrite. */
            add_copy(self, from, given(self, ir->input_count + i, &self->shapes[value - 1]));
    }
    for (uint32_t i = 0; i < ir->output_count; i++) {
        const ck_value value = ir->outputs[i].value;
        const place *from = self->values[value - 1];
        if (from->store)
            add_copy(self, from, given(self, ir->input_count + i, &self->shapes[value - 1]));
    }
}

static ck_status plan_all(architect *self, ck_error *err)
{
    const ir_program *ir = self->code->ir;
    layout *plan = self->plan;
    size_t tasks = ir->input_count + 2 * (size_t)(ir->op_count + ir->output_count);
    for (const ir_op *op = ir->ops; op < ir->ops + ir->op_count; op++)
        tasks += op->kind == CK_OP_CONCAT ? IR_MAX_OPERANDS : 0;
    plan->tasks = malloc(tasks * sizeof *plan->tasks);
    plan->stores = malloc((ir->value_count + ir->output_count) * sizeof *plan->stores);
    plan->places = malloc((ir->value_count + tasks) * sizeof *plan->places);
    if (!self->shapes || !self->values || !plan->tasks || !plan->stores || !plan->places)
        return fail_no_host_memory(err);
    uint64_t cost = 0;
    CK_TRY(ir_infer(ir, self->sizes, self->shapes, &cost, err));

    place_inputs(self);
    for (const ir_op *op = ir->ops; op < ir->ops + ir->op_count; op++)
        (shape_op_is_view(op->kind) ? plan_view
         : op->kind == CK_OP_CONCAT ? plan_concat
                                    : plan_op)(self, op);
    place_outputs(self);
    return CK_OK;
}

ck_status layout_make(const program *code, layout_style style, const int64_t *sizes,
                      const run *example, layout *out, ck_error *err)
{
    *out = (layout){style};
    architect self = {out,
                      code,
                      example,
                      sizes,
                      malloc(code->ir->value_count * sizeof *self.shapes),
                      (const place **)calloc(code->ir->value_count, sizeof *self.values)};
    const ck_status status = plan_all(&self, err);
    free(self.shapes);
    free((void *)self.values);
    return status;
}

void layout_destroy(layout *self)
{
    free(self->tasks);
    free(self->stores);
    free(self->places);
}
