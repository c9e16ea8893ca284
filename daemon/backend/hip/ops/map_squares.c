/* The loops of a map whose threads turn its transposed operands round in their registers. */
#include "daemon/backend/hip/ops/map.h"

#include <sys/param.h>

#define WIDEST 8      /* elements, of a square's side */
#define MOST_MOVING 2 /* operands, whose squares fit in registers */
#define ABREAST 8     /* squares that neighbouring threads take along a row: a cache line */
#define LONGEST_STRIDE (INT64_C(1) << 26) /* so that offsets within a square are small */

/* The axis along which the tensor is dense, or 0. */
static uint32_t dense_axis(const loops *nest, uint32_t tensor, size_t element_bytes)
{
    for (uint32_t axis = 0; axis < nest->rank; axis++)
        if (nest->axes[axis].strides[tensor] == (int64_t)element_bytes)
            return axis;
    return 0;
}

/* Takes the first `count` elements of an axis as an axis of their own. */
static loops_axis split_off(loops *nest, uint32_t axis, int64_t count)
{
    loops_axis inner = nest->axes[axis];
    inner.length = count;
    loops_step_by(nest, axis, count);
    return inner;
}

/* Neighbouring threads go a little way along a row and then down, so that a wave moves whole
 * sectors of every tensor. */
static void reorder(loops *nest, uint32_t down, int64_t width, unsigned turned)
{
    loops rest = *nest;
    loops_axis *item = &nest->axes[0], *square = &nest->axes[ABI_MAP_SQUARE_AXIS];
    *item = split_off(&rest, 0, width);
    *square = split_off(&rest, down, width);
    square->length = 1;
    for (uint32_t i = 0; i < nest->tensors; i++) {
        if (!(turned >> i & 1))
            continue;
        const int64_t between_columns = item->strides[i];
        item->strides[i] = square->strides[i];
        square->strides[i] = between_columns;
    }
    const int64_t squares = rest.axes[0].length;
    nest->axes[2] = split_off(&rest, 0, MIN(squares & -squares, ABREAST));
    nest->axes[3] = rest.axes[down];
    nest->rank = 4;
    for (uint32_t axis = 0; axis < rest.rank; axis++)
        if (axis != down)
            nest->axes[nest->rank++] = rest.axes[axis];
}

unsigned map_cut_squares(loops *nest, const abi_map_form *form)
{
    unsigned turned = 0, moving = 0;
    uint32_t down = 0;
    size_t widest = ck_type_size(form->result);
    for (const abi_map_node *node = form->nodes; node < form->nodes + form->count; node++) {
        if (node->function != CK_FN_OPERAND || !nest->axes[0].strides[node->a])
            continue;
        const uint32_t axis = dense_axis(nest, node->a, ck_type_size(node->type));
        if (axis && down && axis != down)
            return 0;
        down = MAX(down, axis);
        moving |= 1u << node->a;
        turned |= (unsigned)(axis != 0) << node->a;
        widest = MAX(widest, ck_type_size(node->type));
    }
    const int64_t width = ABI_CHUNK_BYTES / (int64_t)widest;
    bool suits = turned && width <= WIDEST && __builtin_popcount(moving) <= MOST_MOVING &&
                 nest->rank + 3 <= CK_MAX_RANK && nest->axes[0].length % width == 0 &&
                 nest->axes[down].length % width == 0;
    for (uint32_t i = 0; i < nest->tensors; i++)
        suits &= MAX(nest->axes[0].strides[i], nest->axes[down].strides[i]) <= LONGEST_STRIDE;
    if (!suits)
        return 0;
    reorder(nest, down, width, turned);
    return turned;
}
