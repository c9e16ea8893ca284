/* Whether an op can take the runs' tensors as one, and how. */
#include "daemon/plan/layout.h"
#include "daemon/plan/shape_view.h"
#include "proto/ir/rules.h"

/* The result's axes that runs are stacked along, and the matching ones of each tensor. */
typedef struct row_axes {
    uint32_t count;
    int64_t lengths[CK_MAX_RANK];
    int of[CK_MAX_RANK][STEP_TENSORS];
} row_axes;

static bool add_axis(const task *self, uint32_t axis, row_axes *rows)
{
    ir_shape shapes[IR_MAX_OPERANDS];
    const ir_shape *operands[IR_MAX_OPERANDS];
    int *along = rows->of[rows->count];
    for (unsigned i = 0; i < STEP_TENSORS; i++) {
        along[i] = i < IR_MAX_OPERANDS ? IR_NO_AXIS : (int)axis;
        if (i < IR_MAX_OPERANDS && self->tensors[i])
            shapes[i] = shape_of_view(&self->tensors[i]->at);
        if (i < IR_MAX_OPERANDS)
            operands[i] = self->tensors[i] ? &shapes[i] : NULL;
    }
    const ir_shape result = shape_of_view(&self->tensors[IR_MAX_OPERANDS]->at);
    rows->lengths[rows->count++] = result.dims[axis];
    const ir_rules *rules = ir_rules_of(self->op->kind);
    return rules->splits && rules->splits(self->op, operands, &result, axis, along);
}

/* A constant must be the same for every row. */
static bool stack_constant(const view *at, const row_axes *rows, unsigned index, stacking *out)
{
    for (uint32_t i = 0; i < rows->count; i++) {
        const int axis = rows->of[i][index];
        if (axis == IR_NO_AXIS)
            continue;
        if (at->shape[axis] != 1 && at->strides[axis] != 0)
            return false;
        if (i + 1 == rows->count)
            out->axis = (int8_t)axis;
        else
            out->shrunk |= (uint8_t)(1u << axis);
    }
    return true;
}

/* The rows must be evenly spaced, and fill the run's share, so that the next run's follow on. */
static bool stack_stored(const place *where, const row_axes *rows, unsigned index, stacking *out)
{
    int64_t spacing = where->store->elements;
    for (uint32_t i = 0; i < rows->count; i++) {
        const int axis = rows->of[i][index];
        if (axis == IR_NO_AXIS || (uint32_t)axis >= where->at.rank ||
            where->at.shape[axis] != rows->lengths[i])
            return false;
        spacing = ir_over(spacing, rows->lengths[i]);
        if (spacing == IR_UNKNOWN || (rows->lengths[i] != 1 && where->at.strides[axis] != spacing))
            return false;
        out->shrunk |= (uint8_t)(i + 1 < rows->count ? 1u << axis : 0);
        out->axis = (int8_t)axis;
    }
    out->stride = spacing;
    return spacing > 0;
}

static bool is_settled_elsewhere(const view *at, const stacking *stack)
{
    for (int axis = 0; axis < (int)at->rank; axis++)
        if (axis != stack->axis && !(stack->shrunk >> axis & 1u) &&
            (at->shape[axis] < 0 || (at->shape[axis] > 1 && at->strides[axis] < 0)))
            return false;
    return true;
}

static bool stack_along(task *self, const row_axes *rows)
{
    for (unsigned i = 0; i < STEP_TENSORS; i++) {
        const place *where = self->tensors[i];
        stacking *stack = &self->stacks[i];
        *stack = (stacking){.axis = IR_NO_AXIS};
        if (!where)
            continue;
        const bool stacks = where->kind == PLACE_STORED
                                ? stack_stored(where, rows, i, stack)
                                : stack_constant(&where->at, rows, i, stack);
        if (!stacks || !is_settled_elsewhere(&where->at, stack))
            return false;
    }
    self->rows = 1;
    for (uint32_t i = 0; i < rows->count; i++)
        self->rows = ir_times(self->rows, rows->lengths[i]);
    return true;
}

bool layout_stack(task *self)
{
    const view *result = &self->tensors[IR_MAX_OPERANDS]->at;
    row_axes rows = {0};
    for (uint32_t axis = 0; axis < result->rank; axis++)
        if (result->shape[axis] < 0 && !add_axis(self, axis, &rows))
            return false;
    if (rows.count > 0)
        return stack_along(self, &rows);
    /* All runs have one shape, so any axis may do. */
    for (uint32_t axis = 0; axis < result->rank; axis++, rows.count = 0)
        if (add_axis(self, axis, &rows) && stack_along(self, &rows))
            return true;
    return false;
}
