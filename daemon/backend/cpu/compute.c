/* From a step to the function that computes each of its parts. */
#include "daemon/backend/cpu/cpu.h"
#include "daemon/backend/cpu/ops.h"
#include "proto/error.h"

#include <stdatomic.h>

static cpu_op *const ops[IR_KINDS] = {
    [IR_COPY] = cpu_copy_step,
    [IR_GEMM] = cpu_gemm,
    /* ops/rows.h */
    [CK_OP_MAP] = cpu_map_step,
    [CK_OP_SOFTMAX] = cpu_rows,
    [CK_OP_NORM] = cpu_rows,
    [CK_OP_GATHER] = cpu_gather_or_pad,
    [CK_OP_PAD] = cpu_gather_or_pad,
    /* ops/image.h */
    [CK_OP_CONV] = cpu_conv,
    [CK_OP_POOL] = cpu_pool,
    [CK_OP_RESIZE] = cpu_resize,
    /* ops/attention.h */
    [CK_OP_ATTENTION] = cpu_attention,
    [CK_OP_ROPE] = cpu_rope,
    [CK_OP_APPEND] = cpu_append,
    /* ops/scan.h */
    [CK_OP_REDUCE] = cpu_reduce,
    [CK_OP_SEGMENTED_REDUCE] = cpu_segmented_reduce,
    [CK_OP_REDUCE_BY_KEY] = cpu_reduce_by_key,
    [CK_OP_SCAN] = cpu_scan,
    [CK_OP_SELECT] = cpu_select,
    [CK_OP_UNIQUE] = cpu_unique,
    [CK_OP_HISTOGRAM] = cpu_histogram,
    [CK_OP_DIFFERENCE] = cpu_difference,
    /* ops/order.h */
    [CK_OP_SORT] = cpu_sort,
    [CK_OP_MERGE] = cpu_merge,
    [CK_OP_TOP_K] = cpu_top_k,
    [CK_OP_NTH] = cpu_top_k,
    [CK_OP_SEARCH] = cpu_search,
};

void cpu_fault(const step *work)
{
    uint64_t sound = 0;
    if (work->faults)
        atomic_compare_exchange_strong((_Atomic uint64_t *)cpu_pointer(work->faults->address),
                                       &sound, work->faults->value);
}

static void keep_part(operand *all, uint32_t part)
{
    if (all->count > 1)
        *all = (operand){&all->parts[part], 1};
}

static ck_status compute_parts(const step *work, ck_error *err)
{
    const ir_kind kind = work->op->kind;
    if (kind >= IR_KINDS || !ops[kind])
        return ck_fail(err, CK_ERR_UNSUPPORTED, "the cpu backend has no op %u", kind);
    if (kind == IR_GEMM)
        return ops[kind](work, err);
    for (uint32_t part = 0; part < work->result.count; part++) {
        step one = *work;
        for (unsigned i = 0; i < IR_MAX_OPERANDS; i++)
            keep_part(&one.operands[i], part);
        for (unsigned i = 0; i < CK_MAX_RESULTS; i++)
            keep_part(&one.results[i], part);
        one.faults = work->faults ? &work->faults[part] : NULL;
        if (step_has_result(&one))
            CK_TRY(ops[kind](&one, err));
    }
    return CK_OK;
}

ck_status cpu_compute(const step *work, ck_error *err)
{
    if (!work->routine)
        return compute_parts(work, err);
    for (uint32_t i = 0; i < work->routine->step_count; i++)
        CK_TRY(compute_parts(&work->routine->steps[i], err));
    return CK_OK;
}
