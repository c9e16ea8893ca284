/* Scans along an axis, and adjacent differences. */
#include "daemon/backend/cpu/fold.h"
#include "daemon/fail.h"

#include <stdlib.h>

static void find_heads(const step *work, bool *heads, int64_t length)
{
    const operand *offsets = &work->operands[CK_SCAN_OFFSETS],
                  *keys = &work->operands[CK_SCAN_KEYS];
    for (int64_t i = 0; keys->count && i < length; i++)
        heads[i] = fold_starts_run(keys->parts, i);
    for (int64_t i = 0; offsets->count && i < offsets->parts->shape[0]; i++) {
        const int64_t offset = fold_load(offsets->parts, i * offsets->parts->strides[0]).whole;
        if (offset >= 0 && offset < length)
            heads[offset] = true;
    }
}

ck_status cpu_scan(const step *work, ck_error *err)
{
    const ck_scan_attributes *with = &work->op->with.scan;
    const view *x = work->operands[CK_SCAN_X].parts, *result = work->result.parts;
    if (view_is_empty(result))
        return CK_OK;
    const uint32_t others = ~(1u << with->axis);
    const int64_t length = x->shape[with->axis];
    bool *heads = calloc((size_t)length, sizeof *heads);
    if (!heads)
        return fail_no_host_memory(err);
    find_heads(work, heads, length);
    const folder fresh = fold_start(with->fold, x->type);
    for (int64_t row = 0; row < fold_count(x, others); row++) {
        const int64_t from = fold_offset(x, others, row), to = fold_offset(result, others, row);
        folder total = fresh;
        for (int64_t i = 0; i < length; i++) {
            const folder before = heads[i] ? fresh : total;
            total = before;
            fold_take(&total, fold_load(x, from + i * x->strides[with->axis]));
            fold_finish(with->is_exclusive ? &before : &total, result,
                        to + i * result->strides[with->axis]);
        }
    }
    free(heads);
    return CK_OK;
}

ck_status cpu_difference(const step *work, ck_error *err)
{
    (void)err;
    const view *x = work->operands[0].parts, *result = work->result.parts;
    const int64_t axis = work->op->with.difference.axis;
    const uint32_t others = ~(1u << axis);
    for (int64_t row = 0; !view_is_empty(x) && row < fold_count(x, others); row++) {
        const int64_t from = fold_offset(x, others, row), to = fold_offset(result, others, row);
        fold_value before = {0};
        for (int64_t i = 0; i < x->shape[axis]; i++) {
            const fold_value next = fold_load(x, from + i * x->strides[axis]);
            fold_store(result, to + i * result->strides[axis],
                       (fold_value){next.real - before.real,
                                    (int64_t)((uint64_t)next.whole - (uint64_t)before.whole)});
            before = next;
        }
    }
    return CK_OK;
}
