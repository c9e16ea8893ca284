/* Pooling: see ops/image.h. */
#include "proto/error.h"
#include "proto/ir/image.h"
#include "proto/ir/product.h"

static ck_status settle(ir_op *op, const ir_shape *const *operands, ck_error *err)
{
    ck_pool_attributes *pool = &op->with.pool;
    uint32_t axes;
    CK_TRY(ir_image_axes(operands[0], &axes, err));
    CK_TRY(ir_check_choice(pool->kind, CK_POOL_AVERAGE, "kind of pooling", err));
    CK_TRY(ir_image_settle(pool->window, axes, 0, IR_MAX_SIDE, "window", err));
    CK_TRY(ir_image_settle_sweeps(pool->stride, pool->dilation, pool->pad_before, pool->pad_after,
                                  axes, err));
    for (uint32_t i = 0; i < axes; i++) {
        if (pool->window[i] > 0)
            continue;
        if (pool->dilation[i] != 1 || pool->pad_before[i] || pool->pad_after[i])
            return ck_fail(err, CK_ERR_INVALID,
                           "window[%u] is the whole axis, so it takes no padding or dilation", i);
        pool->stride[i] = 1;
    }
    pool->rounds_up = pool->rounds_up != 0;
    pool->counts_padding = pool->counts_padding && pool->kind == CK_POOL_AVERAGE;
    return CK_OK;
}

static ck_status infer(const ir_op *op, const ir_shape *const *operands, ir_shape *result,
                       int64_t *depth, ck_error *err)
{
    const ck_pool_attributes *pool = &op->with.pool;
    const ir_shape *x = operands[0];
    CK_TRY(ir_image_filtered(op, x, result, err));
    ir_shape window = {.rank = x->rank - IR_IMAGE_SPACE};
    for (uint32_t i = 0, axis = IR_IMAGE_SPACE; axis < x->rank; i++, axis++) {
        window.dims[i] = pool->window[i] ? pool->window[i] : x->dims[axis];
        const ir_sweep sweep = {window.dims[i], pool->stride[i], pool->dilation[i],
                                pool->pad_before[i], pool->pad_after[i]};
        result->dims[axis] = 1;
        if (pool->window[i])
            CK_TRY(ir_image_places(&sweep, x->dims[axis], pool->rounds_up, axis,
                                   &result->dims[axis], err));
    }
    return ir_image_depth(&window, "the window", IR_MAX_POOLED, depth, err);
}

const ir_rules ir_pool_rules = {
    .name = "pool",
    .operand_names = {"x"},
    .operand_count = 1,
    .required_count = 1,
    .word_count = sizeof(ck_pool_attributes) / sizeof(int64_t),
    .defaults.pool = {.stride = {1, 1, 1}, .dilation = {1, 1, 1}},
    .settle = settle,
    .infer = infer,
    .splits = ir_image_splits,
};
