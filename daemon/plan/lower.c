#include "daemon/plan/lower.h"

#include "daemon/fail.h"
#include "daemon/plan/nest.h"
#include "proto/ir/einsum.h"

/* Axis 1 is the last. A view has size 1 on the axes that it lacks. */
static int64_t size_from_end(const view *self, uint32_t axis)
{
    return axis <= self->rank ? self->shape[self->rank - axis] : 1;
}

/* 0 where the view does not move, and so broadcasts. */
static int64_t stride_from_end(const view *self, uint32_t axis)
{
    return size_from_end(self, axis) > 1 ? self->strides[self->rank - axis] : 0;
}

/* The last two axes, broadcast to this shape. */
static view matrix_of(const view *self, int64_t rows, int64_t columns)
{
    view matrix = {self->address, self->residence, self->type, 2, {rows, columns}};
    for (uint32_t side = 0; side < 2; side++)
        if (self->rank >= 2 - side && size_from_end(self, 2 - side) == matrix.shape[side])
            matrix.strides[side] = self->strides[self->rank - 2 + side];
    return matrix;
}

/* Gives each part as many rows as the result's, and with `columns` as many of those too. */
static ck_status stretch(draft *plan, operand *given, const view *results, bool columns,
                         ck_error *err)
{
    const view *first = given->parts;
    if (given->count == 1 && first->rank == 2 && first->shape[0] == results->shape[0] &&
        first->shape[1] == results->shape[1])
        return CK_OK;
    view *parts = draft_allocate(plan, given->count * sizeof *parts);
    if (!parts)
        return fail_no_host_memory(err);
    for (uint32_t i = 0; i < given->count; i++)
        parts[i] = matrix_of(&first[i], results[i].shape[0], (columns ? results : first)->shape[1]);
    given->parts = parts;
    return CK_OK;
}

static bool is_one_shared_row(const operand *scale)
{
    for (const view *part = scale->parts; part < scale->parts + scale->count; part++)
        if (part->shape[0] != 1 || part->address != scale->parts->address ||
            part->type != scale->parts->type || part->strides[1] != scale->parts->strides[1])
            return false;
    return true;
}

static ck_status lower_matrices(draft *plan, step *given, ck_error *err)
{
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
        if (given->operands[i].count && ir_gemm_is_elementwise(i))
            CK_TRY(stretch(plan, &given->operands[i], given->result.parts, true, err));
    operand *scale = &given->operands[IR_GEMM_A_SCALE];
    if (scale->count > 1 && given->op->gemm.a_block[0] == 0 && is_one_shared_row(scale))
        scale->count = 1;
    else if (scale->count > 1)
        CK_TRY(stretch(plan, scale, given->result.parts, false, err));
    return draft_add(plan, given, err);
}

/* With nothing to multiply, a scale may have no element that a backend could read. */
static ck_status drop_scales(draft *plan, step *given, ck_error *err)
{
    ir_op *op = draft_allocate(plan, sizeof *op);
    if (!op)
        return fail_no_host_memory(err);
    *op = *given->op;
    op->operands[IR_GEMM_A_SCALE] = op->operands[IR_GEMM_B_SCALE] = 0;
    given->operands[IR_GEMM_A_SCALE] = given->operands[IR_GEMM_B_SCALE] = (operand){0};
    given->op = op;
    return CK_OK;
}

static bool has_rows(unsigned position)
{
    return position != IR_GEMM_B && position != IR_GEMM_B_SCALE && position != IR_GEMM_BIAS;
}

static const view *view_at(const step *given, unsigned position)
{
    return position == NEST_RESULT ? given->result.parts : given->operands[position].parts;
}

static void add_gemm_tensor(nest *loops, const step *given, unsigned position, bool folds)
{
    const view *own = view_at(given, position);
    const view *sized = ir_gemm_is_elementwise(position) ? given->result.parts : own;
    nest_tensor *added = &loops->tensors[loops->count++];
    added->position = position;
    added->matrix = position == IR_GEMM_BIAS
                        ? *own
                        : matrix_of(own, size_from_end(sized, 2), size_from_end(sized, 1));
    added->roles[0] = folds && has_rows(position) ? NEST_M : NEST_FIXED;
    added->roles[1] = NEST_FIXED;
    added->shrinks = position == IR_GEMM_A_SCALE && given->op->gemm.a_block[0] == 0;
}

/* A batch axis along which b stays the same is only more rows, unless a's scales have blocks of
 * rows. */
static ck_status lower_batch(draft *plan, const step *given, ck_error *err)
{
    const view *d = given->result.parts, *scale = view_at(given, IR_GEMM_A_SCALE);
    const bool folds = !scale || ir_gemm_scales_by_row(&given->op->gemm, size_from_end(d, 2),
                                                       size_from_end(scale, 2));
    nest loops;
    nest_init(&loops, given->op);
    add_gemm_tensor(&loops, given, IR_GEMM_A, folds);
    add_gemm_tensor(&loops, given, IR_GEMM_B, folds);
    add_gemm_tensor(&loops, given, NEST_RESULT, folds);
    for (unsigned i = IR_GEMM_C; i < IR_MAX_OPERANDS; i++)
        if (given->operands[i].count)
            add_gemm_tensor(&loops, given, i, folds);

    for (uint32_t place = folds ? 2 : 3; place <= d->rank; place++) {
        nest_axis axis = {size_from_end(d, place)};
        bool rows = folds;
        for (uint32_t i = 0; i < loops.count; i++) {
            const unsigned position = loops.tensors[i].position;
            if ((place > 2 || has_rows(position)) && !view_is_empty(view_at(given, position)))
                axis.strides[i] = stride_from_end(view_at(given, position), place);
            rows &= has_rows(position) || axis.strides[i] == 0;
        }
        nest_add_axis(&loops, rows ? NEST_M : NEST_BATCH, &axis);
    }
    return nest_lower(&loops, plan, err);
}

/* Takes a label off every axis that has it. Several of one tensor are a diagonal. */
static nest_axis take_label(ir_labels *labels, uint8_t label, const view *const *views)
{
    nest_axis axis = {1};
    for (unsigned term = 0; term < IR_EINSUM_TERMS; term++) {
        for (uint32_t i = 0; i < labels->ranks[term]; i++) {
            if (labels->of[term][i] != label)
                continue;
            labels->of[term][i] = 0;
            if (views[term]->shape[i] == 1)
                continue;
            axis.size = views[term]->shape[i];
            axis.strides[term] += view_is_empty(views[term]) ? 0 : views[term]->strides[i];
        }
    }
    return axis;
}

static nest_role role_of(const nest_axis *axis)
{
    return !axis->strides[NEST_D]   ? NEST_K
           : !axis->strides[NEST_B] ? NEST_M
           : !axis->strides[NEST_A] ? NEST_N
                                    : NEST_BATCH;
}

static ck_status lower_einsum(draft *plan, const step *given, ck_error *err)
{
    static const struct {
        unsigned position;
        nest_role rows, columns;
    } terms[] = {
        {IR_GEMM_A, NEST_M, NEST_K}, {IR_GEMM_B, NEST_K, NEST_N}, {NEST_RESULT, NEST_M, NEST_N}};
    const view *views[] = {view_at(given, IR_EINSUM_A), view_at(given, IR_EINSUM_B),
                           given->result.parts};
    ir_labels labels;
    CK_TRY(ir_einsum_label(&given->op->einsum, views[0]->rank, views[1]->rank, &labels, err));
    ir_op *gemm = draft_allocate(plan, sizeof *gemm);
    if (!gemm)
        return fail_no_host_memory(err);
    *gemm = *given->op;
    gemm->kind = IR_GEMM;
    gemm->gemm = (ir_gemm){.alpha = 1, .precision = given->op->einsum.precision};

    nest loops;
    nest_init(&loops, gemm);
    for (unsigned i = 0; i < IR_EINSUM_TERMS; i++)
        loops.tensors[loops.count++] =
            (nest_tensor){terms[i].position,
                          {views[i]->address, views[i]->residence, views[i]->type, 2, {1, 1}},
                          {terms[i].rows, terms[i].columns}};

    /* The result has elements, so an operand is empty only if the sum is. */
    const bool sums_nothing = view_is_empty(views[NEST_A]) || view_is_empty(views[NEST_B]);
    for (unsigned term = IR_EINSUM_A; term <= IR_EINSUM_B; term++) {
        for (uint32_t i = 0; i < labels.ranks[term]; i++) {
            if (labels.of[term][i] == 0)
                continue;
            const nest_axis axis = take_label(&labels, labels.of[term][i], views);
            if (!sums_nothing || role_of(&axis) != NEST_K)
                nest_add_axis(&loops, role_of(&axis), &axis);
        }
    }
    if (sums_nothing)
        nest_add_axis(&loops, NEST_K, &(nest_axis){0});
    return nest_lower(&loops, plan, err);
}

ck_status lower_step(draft *plan, step *given, ck_error *err)
{
    const ir_kind kind = given->op->kind;
    const view *result = given->result.parts;
    if (kind != IR_GEMM && kind != IR_EINSUM)
        return draft_add(plan, given, err);
    if (kind == IR_GEMM && size_from_end(view_at(given, IR_GEMM_A), 1) == 0)
        CK_TRY(drop_scales(plan, given, err));
    if (kind == IR_GEMM && result->rank == 2)
        return lower_matrices(plan, given, err);
    if (view_is_empty(result))
        return draft_add_copy(plan, result, result, err); /* a batch needs a step */
    return kind == IR_GEMM ? lower_batch(plan, given, err) : lower_einsum(plan, given, err);
}

ck_status lower_parts(draft *plan, step *given, ck_error *err)
{
    if (given->op->kind != IR_GEMM && given->op->kind != IR_EINSUM)
        return draft_add(plan, given, err);
    for (uint32_t i = 0; i < given->result.count; i++) {
        step part = step_parts(given, i, 1);
        CK_TRY(lower_step(plan, &part, err));
    }
    return CK_OK;
}
