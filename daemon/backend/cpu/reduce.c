/* Reductions: over axes, over segments, and over runs of equal keys. */
#include "daemon/backend/cpu/fold.h"

#include <sys/param.h>

static void reduce_one(const step *work, int64_t index)
{
    const view *x = work->operands[CK_REDUCE_X].parts, *result = work->result.parts;
    const uint32_t axes = (uint32_t)work->op->with.reduce.axes;
    const uint32_t last = axes ? 1u << (31 - __builtin_clz(axes)) : 0;
    const int64_t first = fold_offset(x, ~axes, index), length = fold_count(x, last),
                  stride = fold_offset(x, last, length > 1),
                  lines = length ? fold_count(x, axes & ~last) : 0;
    folder total = fold_start(work->op->with.reduce.fold, x->type);
    for (int64_t row = 0; row < lines; row++) {
        const int64_t start = first + fold_offset(x, axes & ~last, row);
        for (int64_t i = 0; i < length; i++)
            fold_take(&total, fold_load(x, start + i * stride));
    }
    fold_finish(&total, result, fold_offset(result, ~0u, index));
}

ck_status cpu_reduce(const step *work, ck_error *err)
{
    (void)err;
    for (int64_t i = 0, count = fold_count(work->result.parts, ~0u); i < count; i++)
        reduce_one(work, i);
    return CK_OK;
}

static int64_t bounded_offset(const view *offsets, int64_t index, int64_t least, int64_t most)
{
    const int64_t stated = fold_load(offsets, index * offsets->strides[0]).whole;
    return MIN(MAX(stated, least), most);
}

ck_status cpu_segmented_reduce(const step *work, ck_error *err)
{
    (void)err;
    const view *x = work->operands[CK_REDUCE_X].parts, *result = work->result.parts;
    const view *offsets = work->operands[CK_REDUCE_OFFSETS].parts;
    const uint32_t others = ~1u;
    int64_t end = bounded_offset(offsets, 0, 0, x->shape[0]);
    for (int64_t segment = 0; segment < result->shape[0]; segment++) {
        const int64_t begin = end;
        end = bounded_offset(offsets, segment + 1, begin, x->shape[0]);
        for (int64_t column = 0; column < fold_count(x, others); column++) {
            const int64_t first = fold_offset(x, others, column);
            folder total = fold_start(work->op->with.reduce.fold, x->type);
            for (int64_t i = begin; i < end; i++)
                fold_take(&total, fold_load(x, first + i * x->strides[0]));
            fold_finish(&total, result,
                        segment * result->strides[0] + fold_offset(result, others, column));
        }
    }
    return CK_OK;
}

ck_status cpu_reduce_by_key(const step *work, ck_error *err)
{
    (void)err;
    const view *x = work->operands[CK_REDUCE_X].parts, *keys = work->operands[CK_REDUCE_KEYS].parts;
    const view *totals = work->results[0].parts, *firsts = work->results[1].parts;
    int64_t runs = 0;
    for (int64_t i = 0; i < x->shape[0]; runs++) {
        fold_copy(firsts, runs, keys, i);
        folder total = fold_start(work->op->with.reduce.fold, x->type);
        do
            fold_take(&total, fold_load(x, i++ * x->strides[0]));
        while (i < x->shape[0] && !fold_starts_run(keys, i));
        fold_finish(&total, totals, runs * totals->strides[0]);
    }
    fold_zero_rest(totals, runs);
    fold_zero_rest(firsts, runs);
    fold_store_count(work->results[2].parts, runs);
    return CK_OK;
}
