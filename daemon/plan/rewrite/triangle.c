#include "daemon/plan/rewrite/triangle.h"

#include "daemon/plan/rewrite/dims.h"
#include "daemon/plan/rewrite/simplify.h"
#include "proto/number.h"

#define MAX_DEPTH 6

enum { COLUMN, ROW }; /* as a map's index counts axes */

static double element(const view *matrix, int64_t row, int64_t column)
{
    const int64_t *strides = &matrix->strides[matrix->rank - 2];
    return number_load((const void *)(uintptr_t)matrix->address, matrix->type,
                       (size_t)(row * strides[0] + column * strides[1]));
}

static triangle scan(graph *g, const view *matrix)
{
    const triangle no = {VERDICT_NO};
    const uint64_t elements = tensor_elements(matrix->rank, matrix->shape);
    if (matrix->rank < 2 || !elements || tensor_elements(matrix->rank - 2, matrix->shape) != 1 ||
        !known_spend(g, elements, 0))
        return no;
    const int64_t rows = matrix->shape[matrix->rank - 2], columns = matrix->shape[matrix->rank - 1];
    const triangle found = {VERDICT_YES, element(matrix, 0, 0), element(matrix, 0, columns - 1)};
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            if (element(matrix, row, column) != (column <= row ? found.lower : found.upper))
                return no;
    /* Large integers would not survive being doubles. */
    return number_is_float(matrix->type) || fmax(fabs(found.lower), fabs(found.upper)) < 0x1p53
               ? found
               : no;
}

/* Puts in the outcome of each comparison of the row with the column. False if an index has another
 * use. */
static bool decide_comparisons(ck_map_attributes *map, bool is_lower)
{
    for (ck_map_node *at = map->nodes; at < map->nodes + map->count; at++) {
        const int arity = ck_function_arity(at->function);
        const uint8_t arguments[] = {at->a, at->b, at->c};
        int indices = 0;
        for (int i = 0; i < arity; i++)
            indices += map->nodes[arguments[i]].function == CK_FN_INDEX;
        if (!indices)
            continue;
        const bool tests_lower = at->function == CK_FN_LESS_EQUAL;
        if (indices != 2 || (!tests_lower && at->function != CK_FN_LESS) ||
            map->nodes[at->a].a != (tests_lower ? COLUMN : ROW) ||
            map->nodes[at->b].a != (tests_lower ? ROW : COLUMN))
            return false;
        *at = (ck_map_node){CK_FN_CONSTANT, CK_BOOL, .integer = tests_lower == is_lower};
    }
    for (int64_t i = 0; i + 1 < map->count; i++)
        if (map->nodes[i].function == CK_FN_INDEX)
            map->nodes[i] = (ck_map_node){CK_FN_CONSTANT, CK_BOOL};
    return map->nodes[map->count - 1].function != CK_FN_INDEX;
}

static triangle follow(graph *g, edge *mask, unsigned depth);

/* Computes one element from each side. Only one operand may be more than a number. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static triangle through_map(graph *g, const node *map, unsigned depth)
{
    const triangle no = {VERDICT_NO};
    recipe sides[2] = {map->is, map->is};
    bool has_varied = false;
    for (unsigned i = 0; i < IR_MAX_OPERANDS; i++) {
        edge *x = map->is.in[i];
        triangle own = {VERDICT_YES};
        if (!x)
            continue;
        if (known_number(simplify_unexpanded(g, x), &own.lower)) {
            own.upper = own.lower;
        } else {
            own = !has_varied && dims_end_alike(&x->shape, &map->out->shape, 2)
                      ? follow(g, x, depth + 1)
                      : no;
            has_varied = true;
        }
        for (unsigned side = 0; side < 2; side++)
            if (own.verdict != VERDICT_YES ||
                !(sides[side].in[i] = known_scalar(g, x->shape.type, side ? own.upper : own.lower)))
                return no;
    }
    triangle found = {VERDICT_YES};
    for (unsigned side = 0; side < 2; side++) {
        sides[side].op.with.map.rank = 0;
        const edge *one = decide_comparisons(&sides[side].op.with.map, !side)
                              ? simplify_add(g, &sides[side])
                              : NULL;
        if (!one || !known_number(one, side ? &found.upper : &found.lower))
            return no;
    }
    return found;
}

/* Whether a view shows the top left corner of the same matrices. */
static bool keeps_corner(const graph *g, const node *self)
{
    const ir_op *op = &self->is.op;
    if (op->kind == CK_OP_SLICE)
        return op->with.slice.step == 1 && ir_size_value(op->with.slice.start, g->symbols) == 0;
    return (op->kind == CK_OP_RESHAPE || op->kind == CK_OP_EXPAND) &&
           dims_end_alike(&self->is.in[0]->shape, &self->out->shape, 2);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static triangle follow(graph *g, edge *mask, unsigned depth)
{
    if (mask->constant) {
        if (mask->constant->triangle.verdict == VERDICT_UNSEEN)
            mask->constant->triangle = scan(g, &mask->constant->view);
        return mask->constant->triangle;
    }
    const node *from = mask->producer;
    if (!from || depth == MAX_DEPTH)
        return (triangle){VERDICT_NO};
    return from->is.op.kind == CK_OP_MAP ? through_map(g, from, depth)
           : keeps_corner(g, from)       ? follow(g, from->is.in[0], depth + 1)
                                         : (triangle){VERDICT_NO};
}

triangle triangle_of(graph *g, edge *mask)
{
    return follow(g, mask, 0);
}
